"""Chooses a field's value on a page.

A span's score is the sum of its features' weights, and "no value" scores 0. A softmax over those
gives probabilities, and a value's is the sum over its mentions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.extractor.pages.features import Table, Weights
from classmark.kinds.extractor.pages.page import Ints
from classmark.kinds.extractor.pages.view import Found, View

LONGEST_VALUE = 250  # tokens


class Stage(NamedTuple):
    """One field's scorer. If `leans`, it also uses the latest value chosen for each other field."""

    field: int
    longest: int
    leans: bool
    weights: Weights


class Choice(NamedTuple):
    view: View
    spans: Ints  # The shortlist.
    features: Found
    scores: NDArray[np.float64]
    best: int
    confidence: float
    present: bool

    @property
    def span(self) -> Ints:
        return np.asarray(self.spans[self.best])

    @property
    def value(self) -> str | None:
        return self.view.table.page.value(*self.span) if self.present else None


def choose(view: View, stage: Stage) -> Choice:
    """Chooses the most probable value. The page must have at least one token."""
    spans = view.shortlist(stage.weights, stage.longest)
    found = view.features(spans)
    scores = np.bincount(found.owners, stage.weights[found.slots], len(spans)).astype(np.float64)
    top = max(scores.max(), 0.0)
    odds, nothing = np.exp(scores - top), np.exp(-top)
    values = view.values(spans)
    pooled = ((values[:, None] == values) * odds).sum(axis=1)
    best = int(np.lexsort((-scores, -pooled))[0])
    confidence = float(pooled[best] / (odds.sum() + nothing))
    return Choice(view, spans, found, scores, best, confidence, bool(pooled[best] > nothing))


def view_for(field: int, leans: bool, table: Table, chosen: dict[int, Choice]) -> View:
    others = {at: own.span for at, own in chosen.items() if at != field and own.present}
    return View(table, others if leans else {})


def extract(table: Table, stages: Sequence[Stage]) -> dict[int, Choice]:
    """Runs the stages in order, and returns each field's choice. A page with no text has none."""
    chosen: dict[int, Choice] = {}
    for stage in stages if len(table.page) else ():
        chosen[stage.field] = choose(view_for(stage.field, stage.leans, table, chosen), stage)
    return chosen
