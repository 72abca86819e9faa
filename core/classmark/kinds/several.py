"""A linear model that gives a text any number of labels: each has a probability and a threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Arrays, checked
from classmark.kinds.base import Scores
from classmark.kinds.linear import Linear
from classmark.labels import LabelSet
from classmark.replies import USUAL


class Links:
    """probability = sigmoid(slope * score + intercept)."""

    def __init__(self, arrays: Arrays, width: int) -> None:
        links = checked(arrays, "links", np.float32, 3, width)
        self._slopes, self._intercepts, self._thresholds = links
        self._never_empty = checked(arrays, "never_empty", np.bool_, 1).item()

    def calibrated(self, margins: Scores) -> Scores:
        logits = self._slopes * margins.probabilities + self._intercepts
        return Scores(0.5 + 0.5 * np.tanh(0.5 * logits), margins.tallies)

    def chosen(self, scores: Scores) -> NDArray[np.bool_]:
        """Texts x labels. If every training text had a label, so does every text."""
        probabilities = scores.probabilities
        chosen = probabilities >= self._thresholds
        if self._never_empty:
            empty = np.flatnonzero(~chosen.any(axis=1))
            chosen[empty, probabilities[empty].argmax(axis=1)] = True
        return np.asarray(chosen & scores.known[:, None])


class Several:
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        self._linear, self._ids = Linear(arrays, labels), labels.ids
        self.links = Links(arrays, len(labels))
        self.margins, self.attribute = self._linear.margins, self._linear.attribute

    def score(self, texts: Sequence[str]) -> Scores:
        return self.links.calibrated(self.margins(texts))

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self.score(texts).probabilities

    def decisions(self, scores: Scores) -> list[dict[str, Any]]:
        """Each text's labels, most probable first. It is for review if the set is in doubt."""
        chosen, probabilities = self.links.chosen(scores), scores.probabilities
        sure = np.where(chosen, probabilities, 1 - probabilities).prod(axis=1) >= USUAL.threshold
        found: list[dict[str, Any]] = [
            {"labels": [], "review": doubt} for doubt in (~(sure & scores.known)).tolist()
        ]
        texts, nodes = chosen.nonzero()
        order = np.argsort(-probabilities[texts, nodes], kind="stable")
        for text, node in zip(texts[order].tolist(), nodes[order].tolist(), strict=True):
            found[text]["labels"].append(self._ids[node])
        return found
