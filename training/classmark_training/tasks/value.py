"""A number for each text. The model's one label is the name of that number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.manifest import RegressionScores
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark_training.numerics.solver import Problem
from classmark_training.tasks.base import Rows, Trainer


def _values(rows: Rows) -> NDArray[np.float64]:
    return np.array([row.targets[0][1] for row in rows], np.float64)


def errors(margins: Scores, rows: Rows) -> RegressionScores:
    truth, guess = _values(rows), margins.probabilities[:, 0].astype(np.float64)
    varies = truth.std() > 0 and guess.std() > 0
    return RegressionScores(
        n=len(rows),
        correlation=np.corrcoef(truth, guess)[0, 1] if varies else None,
        rmse=np.sqrt(((truth - guess) ** 2).mean()),
        rmse_of_mean=truth.std(),
    )


class Value(Trainer):
    def problem(self, rows: Rows, labels: LabelSet) -> Problem:
        goals = _values(rows)[:, None]
        return Problem(np.ones(goals.shape, np.int8), np.ones(len(rows)), goals=goals, exact=True)

    def soft_accuracy(self, margins: Scores, rows: Rows, labels: LabelSet) -> NDArray[np.float64]:
        """1 for an exact value, and a half for one that is off by the values' own spread."""
        truth = _values(rows)
        squares = (margins.probabilities[:, 0] - truth) ** 2 / (truth.var() or 1.0)
        return np.asarray(1 / (1 + squares), np.float64)

    def calibration(self, margins: Scores, rows: Rows, labels: LabelSet) -> dict[str, NDArray[Any]]:
        return {"error": np.array([errors(margins, rows).rmse if rows else 0.0])}

    def calibrated(self, margins: Scores, arrays: Arrays, labels: LabelSet) -> Scores:
        return margins

    def evaluate(
        self, scores: Scores, rows: Rows, arrays: Arrays, labels: LabelSet
    ) -> RegressionScores:
        return errors(scores, rows)
