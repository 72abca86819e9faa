"""How well predictions match the labels that people gave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support

from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.manifest import Evaluation, LabelScores, LevelScores
from classmark_training.calibration import best_leaves

BINS = 15
NO_LABEL = ""
Path = tuple[str, ...]


@dataclass(frozen=True)
class Outcomes:
    """Each row's label beside the prediction at the same level. No label counts as wrong."""

    truth: NDArray[np.str_]
    guess: NDArray[np.str_]
    confidence: NDArray[np.float64]

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.truth == self.guess)


def full_paths(paths: Sequence[Path], labels: LabelSet) -> list[Path]:
    """Paths from the top. A label that the model lacks keeps the path that its row gave it."""
    known = {
        label: tuple(labels.ids[n] for n in path)
        for label, path in zip(labels.ids, labels.paths, strict=True)
    }
    return [known.get(path[-1], path) for path in paths]


def outcomes(scores: Scores, paths: Sequence[Path], labels: LabelSet) -> Outcomes:
    leaves = best_leaves(scores, labels).tolist()
    nodes = [labels.paths[leaf][: len(path)][-1] for leaf, path in zip(leaves, paths, strict=True)]
    return Outcomes(
        np.array([path[-1] for path in paths]),
        np.where(scores.known, np.array(labels.ids)[nodes], NO_LABEL),
        scores.probabilities[np.arange(len(nodes)), nodes].astype(np.float64),
    )


def agreement(scores: Scores, nodes: NDArray[np.int64], labels: LabelSet) -> NDArray[np.bool_]:
    """Whether each text's predicted path holds its node."""
    paths = labels.path_table[best_leaves(scores, labels)]
    return np.asarray((paths == nodes[:, None]).any(axis=1) & scores.known)


def calibration_error(found: Outcomes) -> float:
    """Expected calibration error over 15 equal bins, among the rows that got a label."""
    answered = found.guess != NO_LABEL
    confidence = found.confidence[answered]
    bins = np.minimum(confidence * BINS, BINS - 1).astype(np.int64)
    gaps = np.bincount(bins, confidence - found.right[answered])
    return float(np.abs(gaps).sum() / max(1, len(confidence)))


def _per_label(found: Outcomes) -> dict[str, LabelScores]:
    names, codes = np.unique(np.concatenate([found.truth, found.guess]), return_inverse=True)
    wanted = np.flatnonzero(names != NO_LABEL)
    truth, guess = np.split(codes, 2)
    columns = precision_recall_fscore_support(truth, guess, labels=wanted, zero_division=0)
    return {
        str(name): LabelScores(precision=precision, recall=recall, f1=f1, support=support)
        for name, precision, recall, f1, support in zip(names[wanted], *columns, strict=True)
    }


def _level(found: Outcomes) -> LevelScores:
    f1 = np.mean([scores.f1 for scores in _per_label(found).values()])
    return LevelScores(n=len(found.truth), accuracy=found.right.mean(), macro_f1=f1)


def evaluate(scores: Scores, paths: Sequence[Path], labels: LabelSet) -> Evaluation:
    paths = full_paths(paths, labels)
    levels = []
    for depth in range(1, max(map(len, paths)) + 1):
        rows = np.flatnonzero([len(path) >= depth for path in paths])
        levels.append(_level(outcomes(scores.take(rows), [paths[r][:depth] for r in rows], labels)))
    found = outcomes(scores, paths, labels)
    return Evaluation(
        **_level(found).model_dump(),
        ece=calibration_error(found),
        no_label=int((~scores.known).sum()),
        levels=levels,
        per_label=_per_label(found),
    )
