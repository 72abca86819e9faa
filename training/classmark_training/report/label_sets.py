"""Labelled rows with a multi-label model's predictions. Each label of a row is one decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.multi_label import SigmoidCalibration
from classmark.model import Model
from classmark_training.data.rows import Row
from classmark_training.metrics.classification import NO_LABEL, Outcomes
from classmark_training.report.scored import Scored
from classmark_training.tasks.base import targets_of


@dataclass(frozen=True)
class ScoredSets(Scored):
    @cached_property
    def given(self) -> NDArray[np.bool_]:
        """Rows x labels: whether the row carries the label."""
        return targets_of(self.rows, self.model.label_set.ids) > 0

    @cached_property
    def chosen(self) -> NDArray[np.bool_]:
        """Rows x labels: whether the model gives the label."""
        return SigmoidCalibration(self.model.arrays, len(self.model.label_set)).chosen(self.scores)

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        sizes = np.array([len(row.targets) for row in self.rows])  # With labels the model lacks.
        same = (self.given == self.chosen).all(axis=1)
        return np.asarray(same & (self.given.sum(axis=1) == sizes))

    @cached_property
    def outcomes(self) -> Outcomes:
        """One outcome for each label that the model gave to a row."""
        guess = np.array(self.model.label_set.ids)[np.nonzero(self.chosen)[1]]
        truth = np.where(self.given[self.chosen], guess, NO_LABEL)
        return Outcomes(truth, guess, self.scores.probabilities[self.chosen].astype(np.float64))

    def concerns(self, node: int) -> NDArray[np.bool_]:
        return np.asarray(self.given[:, node] | self.chosen[:, node])


def scored_rows(model: Model, rows: Sequence[Row]) -> Scored:
    return (ScoredSets if model.task.multi_label else Scored)(model, rows)
