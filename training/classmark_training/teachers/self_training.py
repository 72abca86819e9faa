"""Self-training: a classifier labels the pool's surest rows, and is fitted again with them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.kernels.tallies import all_known
from classmark.kinds.base import Scores
from classmark_training.features.near_duplicates import fold_of
from classmark_training.learners.examples import build_problem
from classmark_training.metrics.calibration import calibrated, usual
from classmark_training.numerics.solver import solve
from classmark_training.teachers.base import Lesson

# The share of the pool that each round may label.
_SCHEDULE = (0.1, 0.25, 0.5, 0.8)
# A row's best label must be this many times as probable as its second.
_LEAST_ODDS = 1.5
_CHECK_FOLDS = 3


def classify(
    view: csr_array, lesson: Lesson, taught: NDArray[np.float32] | None = None
) -> NDArray[np.float32]:
    """Every row's leaf probabilities, by an SVM on the labelled rows and those `taught`."""
    rows, nodes, weights = lesson.labelled, lesson.nodes, lesson.weights
    if taught is not None:
        kept = np.flatnonzero(taught.any(axis=1))
        rows = np.concatenate([rows, lesson.unlabelled[kept]])
        nodes = np.concatenate([nodes, lesson.labels.leaves[taught[kept].argmax(axis=1)]])
        weights = np.concatenate([weights, np.full(len(kept), 0.2)])
    found, bias = solve(
        view[rows], build_problem(lesson.labels, nodes, weights), lesson.seed, tolerance=0.1
    )
    margins = Scores(view @ found + bias, all_known(np.ones(view.shape[0])))
    sharpness = usual(lesson.labels)
    return calibrated(margins, lesson.labels, sharpness).probabilities[:, lesson.labels.leaves]


def surest(
    probabilities: NDArray[np.float32], shares: NDArray[np.float64], part: float
) -> NDArray[np.float32]:
    """Keeps up to `part` of the rows, the surest of each label in proportion to its share."""
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    odds = first / np.maximum(second, 1e-9)
    best = probabilities.argmax(axis=1)
    taught = np.zeros_like(probabilities)
    for leaf, share in enumerate(shares):
        rows = np.flatnonzero((best == leaf) & (odds >= _LEAST_ODDS))
        rows = rows[
            np.argsort(-odds[rows], kind="stable")[: int(np.ceil(part * share * len(best)))]
        ]
        taught[rows] = probabilities[rows]
    return taught


def self_training(lesson: Lesson) -> NDArray[np.float32]:
    """Stops as soon as k-fold error on the labelled rows rises.

    Each fold runs its own rounds, so that no held-out label reaches its check through the pool.
    """
    view = lesson.views.ngrams
    shares = lesson.shares()
    targets = lesson.targets()
    folds = fold_of(lesson.groups[lesson.labelled] >> np.uint64(8)) % _CHECK_FOLDS
    checks = [folds == fold for fold in np.unique(folds)] if len(np.unique(folds)) > 1 else []
    chains = [lesson] + [
        replace(
            lesson,
            labelled=lesson.labelled[~held],
            nodes=lesson.nodes[~held],
            weights=lesson.weights[~held],
        )
        for held in checks
    ]

    def errors(found: list[NDArray[np.float32]]) -> int:
        guesses = (
            p[lesson.labelled[held]].argmax(axis=1)
            for p, held in zip(found[1:], checks, strict=True)
        )
        return sum(
            int((targets[held, best] == 0).sum())
            for best, held in zip(guesses, checks, strict=True)
        )

    found = [classify(view, chain) for chain in chains]
    accepted = np.zeros((len(lesson.unlabelled), len(shares)), np.float32)
    for part in _SCHEDULE:
        taught = [surest(p[lesson.unlabelled], shares, part) for p in found]
        again = [classify(view, *pair) for pair in zip(chains, taught, strict=True)]
        if errors(again) > errors(found):
            break
        found, accepted = again, taught[0]
    return accepted
