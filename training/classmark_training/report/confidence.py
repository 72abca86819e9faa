"""Computes the reliability diagram and the precision-coverage curve."""

from dataclasses import dataclass

import numpy as np

from classmark_training.metrics.classification import Outcomes, bins_of
from classmark_training.report.scored import Rate, rate, spread

_POINTS = 200
_THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Bin:
    probability: float
    right: Rate


@dataclass(frozen=True)
class Cut:
    threshold: float
    coverage: float
    right: Rate


def reliability(found: Outcomes) -> list[Bin]:
    confidence, right = found.answered
    bins = bins_of(confidence)
    return [Bin(confidence[bins == at].mean(), rate(right[bins == at])) for at in np.unique(bins)]


def cuts(found: Outcomes, thresholds: tuple[float, ...] = _THRESHOLDS) -> list[Cut]:
    confidence, right = found.answered
    rates = {threshold: rate(right[confidence >= threshold]) for threshold in thresholds}
    return [Cut(at, kept.n / len(found.truth), kept) for at, kept in rates.items() if kept.n]


def coverage_curve(found: Outcomes) -> list[Cut]:
    """Returns precision and coverage at up to `_POINTS` thresholds. Tied rows stay together."""
    ordered = np.sort(found.answered[0])
    return cuts(found, tuple(ordered[spread(np.arange(len(ordered)), _POINTS)].tolist()))
