"""Each label's share of a text's votes: ridge regression on the shares, then a softmax."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import rel_entr

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.manifest import Evaluation
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark_training.metrics.calibration import calibrated
from classmark_training.metrics.classification import without_untested
from classmark_training.numerics.solver import Problem
from classmark_training.tasks.base import Assessment, Rows, targets_of
from classmark_training.tasks.label import OneLabel


def _divergence(targets: NDArray[np.floating], predicted: NDArray[np.floating]) -> float:
    """The mean of KL(votes || prediction), in nats."""
    return float(
        rel_entr(targets, np.maximum(predicted, 1e-9)).sum(dtype=np.float64) / max(1, len(targets))
    )


class Distribution(OneLabel):
    def problem(self, rows: Rows, labels: LabelSet) -> Problem:
        goals = 2 * (targets_of(rows, labels.ids) - 1 / len(labels))
        return Problem(np.ones(goals.shape, np.int8), np.ones(len(rows)), goals=goals, exact=True)

    def soft_accuracy(self, margins: Scores, rows: Rows, labels: LabelSet) -> NDArray[np.float64]:
        errors = margins.probabilities / 2 + 1 / len(labels) - targets_of(rows, labels.ids)
        return np.asarray(1 - (errors**2).sum(axis=1) / 2, np.float64)

    def calibration(self, margins: Scores, rows: Rows, labels: LabelSet) -> dict[str, NDArray[Any]]:
        targets = targets_of(rows, labels.ids)

        def loss(sharpness: float) -> float:
            found = calibrated(margins, labels, np.array([sharpness, 0, 0])).probabilities
            return len(rows) * _divergence(targets, found) + 0.1 * (sharpness - 1) ** 2

        best = minimize_scalar(loss, bounds=(-3, 4), options={"xatol": 1e-2}).x
        return {"calibration": np.array([[best, 0, 0]], np.float32)}

    def evaluate(self, scores: Scores, rows: Rows, arrays: Arrays, labels: LabelSet) -> Evaluation:
        """Accuracy and F1 are those of the label with the most votes."""
        targets = targets_of(rows, labels.ids)
        divergences = {
            "kl": _divergence(targets, scores.probabilities),
            "kl_of_mean": _divergence(targets, targets.mean(axis=0)),
        }
        return super().evaluate(scores, rows, arrays, labels).model_copy(update=divergences)

    def assess(self, margins: Scores, rows: Rows, arrays: Arrays, labels: LabelSet) -> Assessment:
        scores = self.calibrated(margins, arrays, labels)
        return Assessment(without_untested(self.evaluate(scores, rows, arrays, labels)), {})
