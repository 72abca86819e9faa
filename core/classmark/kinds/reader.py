"""Helps to write a kind that scores, explains and adds to its replies in one pass."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.base import Attributions, Kind, Reading, Scores


class Reader(Kind):
    """Derives `score`, `margins` and `attribute` from `read`. Callers see only a `Kind`."""

    @abstractmethod
    def read(self, texts: Sequence[str]) -> Reading: ...

    def score(self, texts: Sequence[str]) -> Scores:
        return self.read(texts).scores

    def margins(self, texts: Sequence[str]) -> Scores:
        reading = self.read(texts)
        return reading.margins or reading.scores

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        return self.read(texts).attribute(nodes, most)


def strongest(
    owners: NDArray[np.int64],
    spans: NDArray[np.int64],
    weights: NDArray[np.floating],
    biases: NDArray[np.floating],
    most: int,
) -> Attributions:
    """Keeps each text's `most` strongest spans. The others add up to its rest."""
    order = np.lexsort((-np.abs(weights), owners))
    order = order[weights[order] != 0]
    owners, weights = owners[order], weights[order].astype(np.float64)
    shown = np.arange(len(owners)) - np.searchsorted(owners, owners) < most
    rest = np.bincount(owners[~shown], weights[~shown], len(biases))
    return Attributions(
        np.bincount(owners[shown], minlength=len(biases)).cumsum(),
        np.ascontiguousarray(spans[order[shown]], np.int64),
        weights[shown],
        np.column_stack((biases, rest)).astype(np.float64),
    )
