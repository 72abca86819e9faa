"""Labelled rows with a model's predictions, computed once for all parts of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from classmark.errors import InputError
from classmark.intervals import wilson
from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_training.data.rows import Row
from classmark_training.metrics.calibration import best_leaves
from classmark_training.metrics.classification import Outcomes, Path, full_paths, outcomes

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Rate:
    share: float
    n: int
    low: float
    high: float


def rate(hits: NDArray[np.bool_]) -> Rate:
    share = float(hits.sum() / max(1, len(hits)))
    return Rate(share, len(hits), *wilson(share, len(hits)))


def spread(rows: Rows, most: int) -> Rows:
    """Picks at most `most` evenly spaced rows, since the file may be sorted."""
    return rows[np.linspace(0, len(rows), min(most, len(rows)), endpoint=False, dtype=np.int64)]


@dataclass(frozen=True)
class Scored:
    model: Model
    rows: Sequence[Row]

    def __post_init__(self) -> None:
        if not self.rows:
            raise InputError("There are no labelled rows to report on. Check --label-column.")

    @cached_property
    def texts(self) -> list[str]:
        return [row.text for row in self.rows]

    @cached_property
    def paths(self) -> list[Path]:
        return full_paths([row.path for row in self.rows], self.model.label_set)

    @cached_property
    def scores(self) -> Scores:
        return self.model.kind.score(self.texts)

    @cached_property
    def outcomes(self) -> Outcomes:
        return outcomes(self.scores, self.paths, self.model.label_set)

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        """Whether each row's whole answer is right."""
        return self.outcomes.right

    @cached_property
    def nodes(self) -> Rows:
        index = self.model.label_set.index
        return np.array([index.get(path[-1], -1) for path in self.paths], np.int64)

    def concerns(self, node: int) -> NDArray[np.bool_]:
        """Whether each row carries a label, or was given it."""
        guessed, given = self._steps
        level = self.model.label_set.depths[node] - 1
        return np.asarray((guessed[:, level] == node) | (given[:, level] == node))

    @cached_property
    def _steps(self) -> tuple[Rows, Rows]:
        """Rows x levels: the nodes on the predicted path, and on the given one."""
        labels = self.model.label_set
        guessed = labels.path_table[best_leaves(self.scores, labels)]
        return guessed, np.where(self.nodes[:, None] >= 0, labels.path_table[self.nodes], -1)

    def name(self, label: str) -> str:
        labels = self.model.label_set
        return labels.names[labels.index[label]] if label in labels.index else label
