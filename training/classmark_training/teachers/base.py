"""The input of every teacher: the labelled rows, the pool, and their features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classmark.labels import LabelSet
from classmark_training.teachers.views import Views


@dataclass(frozen=True)
class Lesson:
    views: Views
    labels: LabelSet
    groups: NDArray[np.uint64]  # For every row of the views.
    labelled: NDArray[np.int64]
    nodes: NDArray[np.int64]
    weights: NDArray[np.float64]
    unlabelled: NDArray[np.int64]
    seed: int = 0
    representative: bool = True  # Whether the labelled rows' shares are a sample's.

    def targets(self) -> NDArray[np.float32]:
        """Labelled rows x leaves. A parent's label is spread evenly over its leaves."""
        under = self.labels.leaves_under[self.nodes]
        return np.asarray(under / under.sum(axis=1, keepdims=True), np.float32)

    def shares(self) -> NDArray[np.float64]:
        """Each leaf's share of the labelled rows, smoothed."""
        counts = self.targets().sum(axis=0, dtype=np.float64) + 0.5
        return np.asarray(counts / counts.sum())
