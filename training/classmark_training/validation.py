"""Cross-validation over near-duplicate groups, and the search for a tuning."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from classmark import cpus
from classmark.kinds.base import Scores
from classmark.kinds.linear import Linear
from classmark.labels import LabelSet
from classmark_training.datasets import Dataset
from classmark_training.linear import Examples, Tuning, fit, sign_table
from classmark_training.options import TrainOptions

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")

# Folds are run until they have held out this many rows: to compare tunings, and to report scores.
ROWS_TO_TUNE, ROWS_TO_SCORE = 6000, 50_000
_COST_STEP = 2.5
_ALTERNATIVES = {"focus": (0.0, 0.55), "grams": (0.25, 0.75), "pairs": (0.7, 1.6)}


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """On threads, which share the corpus: the kernels release the GIL."""
    return list(Parallel(cpus.available(), prefer="threads")(delayed(function)(x) for x in items))


@dataclass(frozen=True)
class Fold:
    examples: Examples
    held_out: NDArray[np.int64]


@dataclass(frozen=True)
class HeldOut:
    """Scores, before calibration, of labelled rows by models that never saw them."""

    rows: NDArray[np.int64]
    margins: Scores


@dataclass(frozen=True)
class CrossValidation:
    dataset: Dataset
    options: TrainOptions
    folds: Sequence[Fold]
    _done: dict[tuple[Tuning, int], Scores] = field(default_factory=dict)

    def run(self, tuning: Tuning, enough: int) -> HeldOut:
        sizes = np.cumsum([len(fold.held_out) for fold in self.folds])
        numbers = range(min(len(self.folds), int(np.searchsorted(sizes, enough)) + 1))
        parts = in_parallel(lambda number: self._margins(tuning, number), numbers)
        rows = np.concatenate([self.folds[number].held_out for number in numbers])
        return HeldOut(rows, Scores(*map(np.concatenate, zip(*parts, strict=True))))

    def _margins(self, tuning: Tuning, number: int) -> Scores:
        """Scores come from the exported arrays and the serving kernel, not from the fit."""
        if (tuning, number) not in self._done:
            fold = self.folds[number]
            model = Linear(fit(fold.examples, tuning, self.options), self.dataset.labels)
            self._done[tuning, number] = model.margins(
                [self.dataset.texts[r] for r in fold.held_out]
            )
        return self._done[tuning, number]

    def merit(self, tuning: Tuning) -> float:
        held = self.run(tuning, ROWS_TO_TUNE)
        return soft_accuracy(
            held.margins.probabilities, self.dataset.nodes[held.rows], self.dataset.labels
        )

    def tune(self) -> Tuning:
        """Walks the cost up or down while that helps, then tries each other setting in turn."""
        best = Tuning()
        for factor in (_COST_STEP, 1 / _COST_STEP):
            for _ in range(3):
                nearby = replace(best, cost=round(best.cost * factor, 4))
                if self.merit(nearby) <= self.merit(best):
                    break
                best = nearby
        for name, values in _ALTERNATIVES.items():
            best = max(
                [best, *(replace(best, **{name: value}) for value in values)], key=self.merit
            )
        return best


def soft_accuracy(
    margins: NDArray[np.float32], nodes: NDArray[np.int64], labels: LabelSet
) -> float:
    """Accuracy in which a narrow win or loss counts as about half. It is far less noisy."""
    signs = sign_table(labels)[nodes]
    chances = np.ones(len(nodes))
    for _, first, end, _ in labels.groups:
        rows = np.flatnonzero(signs[:, first])
        if len(rows):
            block, own = margins[rows, first:end], signs[rows, first:end] > 0
            leads = block[own] - np.where(own, -np.inf, block).max(axis=1)
            chances[rows] *= 0.5 + 0.5 * np.tanh(leads / (0.2 * np.abs(leads).mean() + 1e-9))
    return float(chances.mean())
