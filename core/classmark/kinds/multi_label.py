"""A linear model that gives a text any number of labels: each has a probability and a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked
from classmark.kernels.tallies import CONFIDENCE, MILLION
from classmark.kinds.base import Additions, Attributions, Columns, Reading, Scores
from classmark.kinds.linear import Linear
from classmark.kinds.reader import Reader
from classmark.label_sets import encode
from classmark.labels import LabelSet


class SigmoidCalibration:
    """probability = sigmoid(slope * score + intercept)."""

    def __init__(self, arrays: Arrays, width: int) -> None:
        links = checked(arrays, "links", np.float32, 3, width)
        self._slopes, self._intercepts, self._thresholds = links
        self._never_empty = checked(arrays, "never_empty", np.bool_, 1).item()

    def calibrated(self, margins: Scores) -> Scores:
        """The set's confidence is the probability that each label is rightly in it or out."""
        logits = self._slopes * margins.probabilities + self._intercepts
        scores = Scores(0.5 + 0.5 * np.tanh(0.5 * logits), margins.tallies.copy())
        right = np.where(self.chosen(scores), scores.probabilities, 1 - scores.probabilities)
        scores.tallies[:, CONFIDENCE] = np.rint(MILLION * right.prod(axis=1)).clip(1)
        return scores

    def chosen(self, scores: Scores) -> NDArray[np.bool_]:
        """Texts x labels. If every training text had a label, so does every text."""
        probabilities = scores.probabilities
        chosen = probabilities >= self._thresholds
        if self._never_empty:
            empty = np.flatnonzero(~chosen.any(axis=1))
            chosen[empty, probabilities[empty].argmax(axis=1)] = True
        return np.asarray(chosen & scores.known[:, None])


class MultiLabel(Reader):
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        self.linear = Linear(arrays, labels)
        self.ids = labels.ids
        self.links = SigmoidCalibration(arrays, len(labels))
        self.chosen = self.links.chosen

    def margins(self, texts: Sequence[str]) -> Scores:
        return self.linear.margins(texts)

    def read(self, texts: Sequence[str]) -> Reading:
        return _Sets(self, texts, self.links.calibrated(self.linear.margins(texts)))

    def spell(self, text: str, answer: Any) -> str:
        return encode([answer] if isinstance(answer, str) else answer)


@dataclass
class _Sets(Reading):
    kind: MultiLabel
    texts: Sequence[str]
    scores: Scores

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        return self.kind.linear.attribute(self.texts, nodes, most)

    @cached_property
    def _chosen(self) -> NDArray[np.bool_]:
        return self.kind.links.chosen(self.scores)

    def _labels(self) -> list[list[str]]:
        return [[self.kind.ids[node] for node in own] for own in self.scores.ranked(self._chosen)]

    def extras(self) -> Additions:
        return [{"labels": labels} for labels in self._labels()]

    def columns(self, usual: Columns) -> Columns:
        joined = list(map(";".join, self._labels()))
        return {**usual, "predicted_labels": joined}

    def answers(self) -> list[str]:
        return list(map(encode, self._labels()))
