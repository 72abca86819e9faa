"""Measures agreement between coders, from a table of texts x coders.

Its cells number the labels from 0, and a missing value is -1. `weights` say how often each row
counts, which is all that the bootstrap changes. A statistic that is undefined is NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from math import isnan, nan

import numpy as np
from numpy.typing import NDArray

MISSING = -1
RESAMPLES = 2000
Table = NDArray[np.int64]
Statistic = Callable[[Table, NDArray[np.int64]], float]


@dataclass(frozen=True)
class Measure:
    """A statistic and its 95% interval, which is None if all resamples give the same value."""

    estimate: float | None
    low: float | None = None
    high: float | None = None


def pairable(table: Table) -> Table:
    """Keeps the rows that at least two coders labelled. The statistics accept only such rows."""
    return table.compress((table != MISSING).sum(axis=1) >= 2, axis=0)


def _pairs(table: Table) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Counts, for each row, the pairs of coders who labelled it and the pairs who agree."""
    present = table != MISSING
    coders = present.sum(axis=1)
    pairs = combinations(range(table.shape[1]), 2)
    same = [present[:, a] & (table[:, a] == table[:, b]) for a, b in pairs]
    return coders * (coders - 1) // 2, np.sum(same, axis=0)


def raw_agreement(table: Table, weights: NDArray[np.int64]) -> float:
    pairs, agreeing = _pairs(table)
    return float(weights @ agreeing / (weights @ pairs))


def cohens_kappa(table: Table, weights: NDArray[np.int64]) -> float:
    first, second = (np.bincount(own, weights, table.max() + 1) for own in table.T)
    chance = float(first @ second / weights.sum() ** 2)
    return (raw_agreement(table, weights) - chance) / (1 - chance) if chance < 1 else nan


def krippendorffs_alpha(table: Table, weights: NDArray[np.int64]) -> float:
    """Nominal alpha: 1 - observed / expected disagreement. Of m values, a pair weighs 1/(m - 1)."""
    rows, coders = np.nonzero(table != MISSING)
    totals = np.bincount(table[rows, coders], weights[rows])
    pairs, agreeing = _pairs(table)
    observed = weights @ (2 * (pairs - agreeing) / (np.bincount(rows) - 1))
    expected = (totals.sum() ** 2 - totals @ totals) / (totals.sum() - 1)
    return float(1 - observed / expected) if expected else nan


def measure(statistic: Statistic, table: Table, seed: int) -> Measure:
    """Computes a statistic with a 95% percentile bootstrap interval over the rows."""
    if not len(table):
        return Measure(None)
    patterns, counts = np.unique(table, axis=0, return_counts=True)
    if isnan(estimate := statistic(patterns, counts)):
        return Measure(None)
    rng = np.random.default_rng(seed)
    shares = counts / len(table)
    values = [statistic(patterns, rng.multinomial(len(table), shares)) for _ in range(RESAMPLES)]
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    # If every resample is equal, as with full agreement, an interval of zero width would mislead.
    return Measure(estimate, low, high) if high - low > 1e-9 else Measure(estimate)
