"""Estimates accuracy from the randomly drawn rows, and how it grows with more labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from numpy.typing import NDArray

from classmark.intervals import wilson
from classmark.labels import Label
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.fitting.cross_validation import CrossValidation, Recipe
from classmark_training.fitting.model_selection import choose
from classmark_training.metrics.calibration import calibrated, usual
from classmark_training.metrics.classification import agreement
from classmark_training.options import TrainOptions
from classmark_training.teachers.views import Views

log = logging.getLogger(__name__)

MARGIN = 0.05
ROWS_FOR_CURVE = 50
_SHARES = (0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Expected:
    accuracy: float | None
    low: float | None
    high: float | None
    n: int
    more_random_rows: int
    rows_to_draw: int
    assumed_random: bool = False  # The rows came with their labels, and were not drawn here.

    def lines(self) -> list[str]:
        if self.accuracy is None:
            first = "No expected accuracy yet: it takes labelled random rows"
        else:
            rows = "rows, if they are a random sample" if self.assumed_random else "random rows"
            first = (
                f"Expected accuracy {self.accuracy:.1%} (95% interval {self.low:.1%} to "
                f"{self.high:.1%}), from {self.n:,} {rows}"
            )
        if not self.more_random_rows:
            return [f"{first}.", *([] if self.assumed_random else ["No more random rows needed."])]
        more = f"For ±{100 * MARGIN:g} points, label about {self.more_random_rows:,} more"
        how = "classmark suggest --random"
        if self.rows_to_draw < self.more_random_rows:
            how = f"this data has {self.rows_to_draw:,} left to draw"
        return [f"{first}.", f"{more} random rows ({how})."]


@dataclass(frozen=True)
class Point:
    labels: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class Audit:
    expected: Expected
    curve: list[Point] = field(default_factory=list)


def _close_enough(share: float, n: int) -> bool:
    low, high = wilson(share, n)
    return high - low <= 2 * MARGIN


def expected(rows: Sequence[Row], accuracy: float | None = None, n: int = 0) -> Expected:
    """Adds an interval to `accuracy`, measured on `n` rows, and counts the rows still needed."""
    usable = [row for row in rows if row.text.strip()]
    origins = [row.origin for row in usable if row.path]
    drawn = origins.count("random")
    low, high = wilson(accuracy or 0, n)
    # Plan with the interval's midpoint: it is nearer 0.5, so a lucky few rows lower the need less.
    needed = next(size for size in count(1) if _close_enough((low + high) / 2, size))
    more, left = max(1, needed - drawn), len(usable) - drawn
    if accuracy is None:
        return Expected(None, None, None, 0, more, left)
    if _close_enough(accuracy, n) or (not drawn and len(origins) == len(usable)):
        more = 0
    return Expected(accuracy, low, high, n, more, left, assumed_random=not drawn)


@dataclass(frozen=True, kw_only=True)
class _Reduced(CrossValidation):
    """Cross-validation on the same folds, with the `hidden` rows left out of all training."""

    whole: CrossValidation
    hidden: NDArray[np.int64]

    @property
    def views(self) -> Views:
        return self.whole.views

    def hidden_with(self, held_out: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.concatenate([held_out, self.hidden])


def _right(validation: CrossValidation, recipe: Recipe) -> NDArray[np.bool_]:
    held, dataset = validation.run(recipe), validation.dataset
    scores = calibrated(held.margins, dataset.labels, usual(dataset.labels))
    right = agreement(scores, dataset.nodes[held.rows], dataset.labels)
    return right[np.isin(held.rows, dataset.sample)]


def learning_curve(validation: CrossValidation, recipe: Recipe) -> list[Point]:
    """Cross-validates with a growing part of the labels, always scoring all the random rows."""
    dataset, options = validation.dataset, validation.options
    points = []
    groups = dataset.corpus.groups[: len(dataset.labelled)]
    shuffled = np.random.default_rng(options.seed).permutation(np.unique(groups))
    for share in _SHARES:
        kept = np.isin(groups, shuffled[: round(share * len(shuffled))])
        sizes = [int(kept.sum() - kept[fold].sum()) for fold in validation.folds]
        if min(sizes) < 2:
            continue
        reduced = _Reduced(dataset, options, whole=validation, hidden=np.flatnonzero(~kept))
        right = _right(validation if kept.all() else reduced, recipe)
        accuracy = float(right.mean())
        points.append(Point(round(np.mean(sizes)), accuracy, *wilson(accuracy, len(right))))
    return points


def audit(
    rows: Sequence[Row], codebook: Mapping[str, Label] | None, options: TrainOptions, curve: bool
) -> Audit:
    """Estimates the accuracy of the model that `train` would make from these rows."""
    paths = {row.path for row in rows if row.path and row.text.strip()}
    if len(paths - {path[:depth] for path in paths for depth in range(len(path))}) < 2:
        return Audit(expected(rows))
    validation = CrossValidation(assemble(rows, codebook), options)
    if not len(validation.dataset.sample) or not validation.folds:
        return Audit(expected(rows))
    recipe, _ = choose(validation)
    right = _right(validation, recipe)
    estimate = expected(rows, float(right.mean()), len(right)) if len(right) else expected(rows)
    if not curve or len(right) < ROWS_FOR_CURVE:
        return Audit(estimate)
    log.info("Working out the learning curve")
    return Audit(estimate, learning_curve(validation, recipe))
