"""Any number of labels a text: each against the rest, with its own threshold."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.manifest import Delivered, Evaluation, Reviewed
from classmark.kinds.base import Scores
from classmark.kinds.multi_label import SigmoidCalibration
from classmark.labels import LabelSet
from classmark.replies import Replies
from classmark.review import Limits, ReviewRule
from classmark_training.data.dataset import strays_among
from classmark_training.metrics.classification import (
    binned_error,
    delivered_by,
    evaluation_of,
    label_scores,
    without_untested,
)
from classmark_training.metrics.promise import fit_precision
from classmark_training.metrics.review import counted
from classmark_training.numerics.solver import Problem
from classmark_training.tasks.base import Assessment, Rows, targets_of

_BOOST, _USUAL_SLOPE = 4.0, 4.0
_LOWEST_THRESHOLD = 0.15
_FOLDS = 5


class MultiLabelTask:
    def problem(self, rows: Rows, labels: LabelSet) -> Problem:
        targets = targets_of(rows, labels.ids)
        boosts = np.clip(0.5 / (targets.mean(axis=0) + 1e-9), 1, _BOOST)
        return Problem((2 * targets - 1).astype(np.int8), np.ones(len(rows)), boosts)

    def soft_accuracy(self, margins: Scores, rows: Rows, labels: LabelSet) -> NDArray[np.float64]:
        """The F1 of each row's set of labels."""
        chosen = expit(10 * margins.probabilities + 2)
        targets = targets_of(rows, labels.ids)
        shared, both = (chosen * targets).sum(axis=1), (chosen + targets).sum(axis=1)
        return np.asarray((2 * shared + 0.1) / (both + 0.1) * margins.known, np.float64)

    def calibration(self, margins: Scores, rows: Rows, labels: LabelSet) -> dict[str, NDArray[Any]]:
        """The threshold that maximises a label's F1 is half of that F1 (Lipton et al. 2014)."""
        targets = targets_of(rows, labels.ids)
        slope, intercepts = _fit_sigmoids(margins.probabilities, targets)
        ranked = np.take_along_axis(targets, np.argsort(-margins.probabilities, axis=0), axis=0)
        sizes = np.arange(1, len(rows) + 1)[:, None] + targets.sum(axis=0)
        best = (2 * ranked.cumsum(axis=0) / sizes).max(axis=0, initial=0)
        links = [np.full(len(labels), slope), intercepts, np.maximum(best / 2, _LOWEST_THRESHOLD)]
        return {
            "links": np.array(links, np.float32),
            "never_empty": np.array([targets.any(axis=1).all()]),
        }

    def calibrated(self, margins: Scores, arrays: Arrays, labels: LabelSet) -> Scores:
        return SigmoidCalibration(arrays, len(labels)).calibrated(margins)

    def evaluate(self, scores: Scores, rows: Rows, arrays: Arrays, labels: LabelSet) -> Evaluation:
        chosen = SigmoidCalibration(arrays, len(labels)).chosen(scores)
        return _evaluate(scores, chosen, rows, labels)

    def assess(self, margins: Scores, rows: Rows, arrays: Arrays, labels: LabelSet) -> Assessment:
        """Each label has its own threshold, so each fold is scored with those of the others."""
        scores = Scores(margins.probabilities.copy(), margins.tallies.copy())
        chosen = np.zeros(scores.probabilities.shape, np.bool_)
        folds = np.random.default_rng(0).permutation(len(rows)) % _FOLDS
        for fold in np.unique(folds):
            own, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            fitted = self.calibration(
                margins.take(others), list(compress(rows, folds != fold)), labels
            )
            links = SigmoidCalibration(fitted, len(labels))
            scores.probabilities[own], scores.tallies[own] = links.calibrated(margins.take(own))
            chosen[own] = links.chosen(scores.take(own))
        right = _is_right(chosen, rows, labels)
        limits, inside = Limits(arrays, labels), ~strays_among(rows, labels.index)
        kept = scores.take(np.flatnonzero(inside)), chosen[inside], list(compress(rows, inside))
        review = reviewed_sets(scores, chosen, rows, labels, limits.rule())
        return Assessment(
            without_untested(_evaluate(*kept, labels)).model_copy(update={"review": review}),
            fit_precision(scores, lambda _: right, labels, limits),
        )


def _given(chosen: NDArray[np.bool_], labels: LabelSet) -> list[list[str]]:
    return [[labels.ids[node] for node in np.flatnonzero(own)] for own in chosen]


def _is_right(chosen: NDArray[np.bool_], rows: Rows, labels: LabelSet) -> NDArray[np.bool_]:
    """A row is right when its whole set is."""
    pairs = zip(_given(chosen, labels), rows, strict=True)
    return np.array([set(own) == dict(row.targets).keys() for own, row in pairs], np.bool_)


def reviewed_sets(
    scores: Scores, chosen: NDArray[np.bool_], rows: Rows, labels: LabelSet, rule: ReviewRule
) -> Reviewed:
    right, stray = _is_right(chosen, rows, labels), strays_among(rows, labels.index)
    return counted(Replies(labels).decide(scores, rule), right, stray)


def delivered_sets(
    scores: Scores, chosen: NDArray[np.bool_], rows: Rows, labels: LabelSet, rule: ReviewRule
) -> Delivered:
    """Measures a review rule's coverage, and how often the sets that it decides are right."""
    answers = zip(_given(chosen, labels), _is_right(chosen, rows, labels).tolist(), strict=True)
    decided = ~Replies(labels).decide(scores, rule).review
    return delivered_by(list(compress(answers, decided)), len(rows))


def _evaluate(scores: Scores, own: NDArray[np.bool_], rows: Rows, labels: LabelSet) -> Evaluation:
    """Labels that the model lacks count as missed."""
    lacking = sorted({label for row in rows for label, _ in row.targets} - labels.index.keys())
    truth = targets_of(rows, [*labels.ids, *lacking]) > 0
    chosen = np.pad(own, [(0, 0), (0, len(lacking))])
    counts = np.column_stack([x.sum(axis=0) for x in (truth & chosen, chosen, truth)])
    tallies = zip([*labels.ids, *lacking], counts.tolist(), strict=True)
    per_label = {label: label_scores(*tally) for label, tally in tallies if any(tally)}
    return evaluation_of(
        (truth == chosen).all(axis=1),
        per_label,
        micro_f1=label_scores(*counts.sum(axis=0).tolist()).f1,
        ece=binned_error(scores.probabilities[own], truth[:, : len(labels)][own]),
        no_label=int((~scores.known).sum()),
        levels=[],
    )


def _fit_sigmoids(
    margins: NDArray[np.float32], targets: NDArray[np.float32]
) -> tuple[float, NDArray[np.float64]]:
    """Platt's scaling with one slope. Each label's intercept is shrunk toward the common one."""

    def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        slope, common, own = values[0], values[1], values[2:]
        logits, excess = slope * margins + common + own, values - start
        errors = expit(logits) - targets
        gradient = np.concatenate([[(errors * margins).sum(), errors.sum()], errors.sum(axis=0)])
        total = (np.logaddexp(0, logits) - targets * logits).sum() + excess @ excess / 2
        return float(total), gradient + excess

    start = np.concatenate([[_USUAL_SLOPE], np.zeros(1 + margins.shape[1])])
    bounds = [(0.1, None)] + [(None, None)] * (len(start) - 1)
    found = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 60}).x
    return found[0], found[1] + found[2:]
