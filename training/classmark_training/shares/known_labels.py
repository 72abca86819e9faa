"""Estimates shares where some of the texts were labelled for training.

The model is right about those, so a correction for its errors would overshoot. They count as they
were labelled, and only the others are estimated.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from classmark.kinds.base import Scores
from classmark.model import Model
from classmark.shares import Count, Estimate
from classmark.shares.counting import Share
from classmark_training.data.rows import Row


class Census(Count):
    """A count that takes the label of each text in `places` as known."""

    def __init__(self, model: Model, level: int, places: Mapping[str, int]) -> None:
        super().__init__(model.label_set, model.arrays, level)
        self._model = model
        self._places = places
        self._coded = np.zeros(len(self.nodes), np.int64)

    def fresh(self) -> "Census":
        return Census(self._model, self.level, self._places)

    def add(self, scores: Scores, texts: Sequence[str]) -> None:
        places = np.array([self._places.get(text, -1) for text in texts], np.int64)
        self._coded += np.bincount(places[places >= 0], minlength=len(self.nodes))
        others = np.flatnonzero(places < 0)
        super().add(scores.take(others), [texts[at] for at in others.tolist()])

    def estimate(self) -> Estimate:
        rest = super().estimate()
        coded = int(self._coded.sum())
        if not coded:
            return rest
        others = self.texts - self.blank
        shares = {}
        for (label, share), count in zip(rest.proportions.items(), self._coded, strict=True):
            ends = {end: x or 0 for end, x in share if x is not None or not others}
            mixed = {end: (count + others * x) / (coded + others) for end, x in ends.items()}
            shares[label] = Share(**{"estimate": count / coded, **mixed})
        exact = {} if others else {"method": "adjusted", "corrected": True, "reason": None}
        counts = {"texts": rest.texts + coded, "labelled_in_training": coded}
        return rest.model_copy(update={"proportions": shares, **counts, **exact})


def census(model: Model, rows: Sequence[Row], level: int) -> Count:
    """An empty count that knows the labels of the model's training `rows`."""
    count = Count.of(model, level)
    labels = model.label_set
    nodes = count.nodes.tolist()
    # A row whose label stops above this level says nothing about it.
    steps = zip(labels.ids, labels.path_table[:, :level].max(axis=1).tolist(), strict=True)
    places = {label: nodes.index(step) for label, step in steps if step in nodes}
    known = {row.text: places[row.path[-1]] for row in rows if row.path and row.path[-1] in places}
    return Census(model, level, known) if known else count
