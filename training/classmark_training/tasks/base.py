"""The interface of a task's trainer."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.manifest import Evaluation, RegressionScores
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark_training.data.rows import Row
from classmark_training.numerics.solver import Problem

Rows = Sequence[Row]


class Assessment(NamedTuple):
    scores: Evaluation | RegressionScores
    arrays: dict[str, NDArray[Any]]  # The promises and share corrections.


class Trainer(Protocol):
    """Fits and scores one task. `margins` are scores before calibration, and `scores` after it."""

    def problem(self, rows: Rows, labels: LabelSet) -> Problem | None:
        """Returns the solver's targets, or None to fit each row's one label."""

    def soft_accuracy(self, margins: Scores, rows: Rows, labels: LabelSet) -> NDArray[np.float64]:
        """Scores each row from 0 to 1. It is smooth, and so less noisy than accuracy."""

    def calibration(
        self, margins: Scores, rows: Rows, labels: LabelSet
    ) -> dict[str, NDArray[Any]]: ...

    def calibrated(self, margins: Scores, arrays: Arrays, labels: LabelSet) -> Scores: ...

    def evaluate(
        self, scores: Scores, rows: Rows, arrays: Arrays, labels: LabelSet
    ) -> Evaluation | RegressionScores: ...

    def assess(self, margins: Scores, rows: Rows, arrays: Arrays, labels: LabelSet) -> Assessment:
        """Scores the sample that calibration was fitted to, and works out what it can promise."""
        scores = self.calibrated(margins, arrays, labels)
        return Assessment(self.evaluate(scores, rows, arrays, labels), {})


def nodes_of(rows: Rows, labels: LabelSet) -> NDArray[np.int64]:
    return np.array([labels.index[row.path[-1]] for row in rows], np.int64)


def targets_of(rows: Rows, ids: Sequence[str]) -> NDArray[np.float32]:
    """Rows x labels. A label outside `ids` is left out."""
    index = {label: at for at, label in enumerate(ids)}
    targets = np.zeros((len(rows), len(ids)), np.float32)
    for at, row in enumerate(rows):
        for label, share in row.targets:
            if label in index:
                targets[at, index[label]] = share
    return targets
