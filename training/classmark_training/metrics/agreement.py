"""Agreement beyond chance. A table has a row for each text and a column for each coder.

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
    """With its 95% interval, if the resamples vary."""

    estimate: float | None
    low: float | None = None
    high: float | None = None


def pairable(table: Table) -> Table:
    """The rows that at least two coders labelled. The statistics take no others."""
    return table.compress((table != MISSING).sum(axis=1) >= 2, axis=0)


def _pairs(table: Table) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each row, the pairs of coders who labelled it, and those of them who agree."""
    present = table != MISSING
    coders = present.sum(axis=1)
    pairs = combinations(range(table.shape[1]), 2)
    same = [present[:, a] & (table[:, a] == table[:, b]) for a, b in pairs]
    return coders * (coders - 1) // 2, np.sum(same, axis=0)


def raw_agreement(table: Table, weights: NDArray[np.int64]) -> float:
    pairs, agreeing = _pairs(table)
    return float(weights @ agreeing / (weights @ pairs))


def cohens_kappa(table: Table, weights: NDArray[np.int64]) -> float:
    """Of two coders: (observed - chance) / (1 - chance), with each coder's own shares."""
    first, second = (np.bincount(own, weights, table.max() + 1) for own in table.T)
    chance = float(first @ second / weights.sum() ** 2)
    return (raw_agreement(table, weights) - chance) / (1 - chance) if chance < 1 else nan


def krippendorffs_alpha(table: Table, weights: NDArray[np.int64]) -> float:
    """Nominal: 1 - observed / expected disagreement. A row of m values has pairs of 1 / (m - 1)."""
    rows, coders = np.nonzero(table != MISSING)
    totals = np.bincount(table[rows, coders], weights[rows])
    pairs, agreeing = _pairs(table)
    observed = weights @ (2 * (pairs - agreeing) / (np.bincount(rows) - 1))
    expected = (totals.sum() ** 2 - totals @ totals) / (totals.sum() - 1)
    return float(1 - observed / expected) if expected else nan


def measure(statistic: Statistic, table: Table, seed: int) -> Measure:
    """The interval holds the middle 95% of the statistic over resamples of the rows."""
    if not len(table):
        return Measure(None)
    patterns, counts = np.unique(table, axis=0, return_counts=True)
    if isnan(estimate := statistic(patterns, counts)):
        return Measure(None)
    rng, shares = np.random.default_rng(seed), counts / len(table)
    values = [statistic(patterns, rng.multinomial(len(table), shares)) for _ in range(RESAMPLES)]
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    # Where no resample differs, as with full agreement, the bootstrap says nothing.
    return Measure(estimate, low, high) if high - low > 1e-9 else Measure(estimate)
