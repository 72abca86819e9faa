"""What every model kind provides."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked
from classmark.kernels.tree import Tree
from classmark.labels import LabelSet


class Scores(NamedTuple):
    """Kernels read these unchecked: keep to the types, in C order."""

    probabilities: NDArray[np.float32]  # texts x nodes
    tallies: NDArray[np.int32]  # texts x (words, unknown words, words to go on)

    @property
    def known(self) -> NDArray[np.bool_]:
        """Which texts have anything to go on."""
        return self.tallies[:, 2] > 0

    def take(self, rows: NDArray[np.int64]) -> "Scores":
        return Scores(self.probabilities[rows], self.tallies[rows])


class Attributions(NamedTuple):
    ends: NDArray[np.int64]  # Where each text's spans end.
    spans: NDArray[np.int64]  # spans x (start, end), in code points
    weights: NDArray[np.float64]
    totals: NDArray[np.float64]  # texts x (bias, rest), then an encoder's part of rest, if any


class Kind(Protocol):
    def score(self, texts: Sequence[str]) -> Scores: ...

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Those of `score`, alone."""

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        """Splits each text's score for its node among at most `most` spans, strongest first."""


def lead(probabilities: NDArray[np.floating]) -> NDArray[np.floating]:
    """How far each row's best label is ahead of its second, or of nothing."""
    best_two = np.partition(np.pad(probabilities, ((0, 0), (1, 0))), -2, axis=1)[:, -2:]
    return np.asarray(best_two[:, 1] - best_two[:, 0])


def tree_of(arrays: Arrays, labels: LabelSet) -> Tree:
    """What turns a model's scores into probabilities."""
    calibration = checked(arrays, "calibration", np.float32, labels.depth, 3)
    return Tree(labels.groups, labels.leaves, calibration)
