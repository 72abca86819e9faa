"""Counts texts a batch at a time, in fixed memory, and turns the count into shares."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.drift import log_odds_moved
from classmark.errors import InputError
from classmark.kernels.review import UNFAMILIAR
from classmark.kernels.tallies import WORDS
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.model import Model
from classmark.replies import Replies
from classmark.review import Limits
from classmark.shares.moments import MAX_LABELS, Floats, nodes_at, stored, votes
from classmark.shares.solver import adjust

Method = Literal["adjusted", "count", "hopkins-king"]
Ends = tuple[Floats, Floats, Floats]

_BUCKETS = 128
# About 2% of ordinary texts are unfamiliar. Past both of these, a set is of another kind.
_FOREIGN_SHARE, _FOREIGN_TEXTS = 0.1, 5
_replies_for = lru_cache(4)(Replies)  # Each group of a sheet has a count of its own.


class Share(BaseModel, frozen=True):
    estimate: float | None = Field(description="Null when no text got a label.")
    low: float | None = Field(None, description="The 95% interval. Null unless `corrected`.")
    high: float | None = None


class Estimate(BaseModel, frozen=True):
    level: int
    method: Method
    corrected: bool = Field(description="Whether the classifier's errors are allowed for.")
    reason: str | None = Field(description="Why they are not.")
    texts: int
    blank: int = Field(description="Texts without a word. They are no part of the shares.")
    no_label: int = Field(description="Texts with nothing known. They widen the intervals.")
    unfamiliar: int = Field(0, description="Texts unlike those that the model learnt from.")
    labelled_in_training: int = Field(0, description="Texts counted as people labelled them.")
    unmeasured: list[str] = Field(description="Labels whose errors no row has measured.")
    proportions: dict[str, Share]


class Count:
    """Running totals for a set of texts, from which shares are estimated."""

    def __init__(self, labels: LabelSet, arrays: Arrays, level: int) -> None:
        self.labels = labels
        self.level = level
        self.nodes = nodes_at(labels, level)
        self._arrays = arrays
        self.moments = stored(arrays, level, len(self.nodes))
        self._limits, self._replies = Limits(arrays, labels).rule(), _replies_for(labels)
        self.texts = self.blank = self.unfamiliar = 0
        self.votes, self.winners = np.zeros(len(self.nodes)), np.zeros(len(self.nodes), np.int64)
        self._sketch = np.zeros((len(self.nodes), _BUCKETS), np.int32)

    @classmethod
    def of(cls, model: Model, level: int = 1) -> Self:
        if not model.task.one_label:
            raise InputError(
                f"{model.name} does not give one label a text, so its labels have no shares that "
                "sum to 1. Run `classmark predict`, and average its columns."
            )
        return cls(model.label_set, model.arrays, level)

    def fresh(self) -> "Count":
        """An empty count of the same kind."""
        return Count(self.labels, self._arrays, self.level)

    def add(self, scores: Scores, texts: Sequence[str]) -> None:
        self.texts += len(texts)
        self.blank += int(((scores.tallies[:, WORDS] == 0) & ~scores.known).sum())
        verdicts = self._replies.decide(scores, self._limits).verdicts
        self.unfamiliar += int((verdicts == UNFAMILIAR).sum())
        probabilities = scores.probabilities[scores.known].take(self.nodes, axis=1)
        winners = probabilities.argmax(axis=1)
        if self.moments:
            self.votes += votes(probabilities, self.moments.usual).sum(axis=0)
        self.winners += np.bincount(winners, minlength=len(self.nodes))
        # Copies of a text have the same scores, so they fall in one bucket with one sign.
        hashes = probabilities.view(np.uint32).sum(axis=1, dtype=np.uint64)
        for _ in range(2):
            hashes = (hashes ^ hashes >> 29) * np.uint64(0x9E3779B97F4A7C15) >> 16
        np.add.at(self._sketch, (winners, (hashes >> 1) % _BUCKETS), np.where(hashes & 1, 1, -1))

    @property
    def labelled(self) -> int:
        return int(self.winners.sum())

    @property
    def repeats(self) -> Floats:
        """Allows for copies of a text, which err together, by a sketch (Alon et al. 1996)."""
        squares = (self._sketch.astype(np.float64) ** 2).sum(axis=1)
        return np.asarray(np.maximum(squares / np.maximum(self.winners, 1), 1))

    def estimate(self) -> Estimate:
        """Corrected shares, or else plain counts and the reason."""
        if len(self.nodes) > MAX_LABELS:
            return self.plain(f"These are plain counts: corrections stop at {MAX_LABELS} labels.")
        if self.unfamiliar > max(_FOREIGN_TEXTS, _FOREIGN_SHARE * self.labelled):
            return self.plain(
                f"These are plain counts, and may be far off: {self.unfamiliar:,} of the texts are "
                "unlike those on which this version's errors were measured. "
                "Code a random sample of them, and run `classmark calibrate`."
            )
        if not self.moments or not (n := self.labelled):
            return self.plain(
                "These are plain counts: this version's errors at this level have not been "
                "measured on a random sample. Code one, and run `classmark calibrate`."
            )
        moved = log_odds_moved(self._arrays)
        limits = adjust(self.moments, self.votes / n, self.winners / n, n, self.repeats, moved)
        return self.corrected("adjusted", limits, self.moments.rows)

    def plain(self, reason: str) -> Estimate:
        """The share of texts that got each label."""
        total = self.labelled
        found = [Share(estimate=n / total if total else None) for n in self.winners]
        reason = reason if total else "No text got a label, so there is nothing to count."
        return self._estimate("count", reason, found, [])

    def corrected(self, method: Method, limits: Ends, rows: Floats) -> Estimate:
        """`limits` are for the texts that got a label. `rows` measured each label's errors."""
        shares, low, high = limits
        # A label without rows may be missed altogether: allow what the rule of three does.
        low = np.where(rows > 0, low, 0)
        high = np.where(rows > 0, high, np.minimum(high + 3 / rows.sum(), 1))
        # The texts with no label may all belong to one label, or none of them.
        seen = self.labelled / (self.texts - self.blank)
        table = np.c_[shares, low * seen, high * seen + (1 - seen)].tolist()
        found = [Share(estimate=share, low=least, high=most) for share, least, most in table]
        return self._estimate(method, None, found, self.nodes[rows == 0].tolist())

    def _estimate(
        self, method: Method, reason: str | None, found: Sequence[Share], unmeasured: Sequence[int]
    ) -> Estimate:
        ids = self.labels.ids
        return Estimate(
            level=self.level,
            method=method,
            corrected=reason is None,
            reason=reason,
            texts=self.texts,
            blank=self.blank,
            no_label=self.texts - self.blank - self.labelled,
            unfamiliar=self.unfamiliar,
            unmeasured=[ids[node] for node in unmeasured],
            proportions={ids[node]: share for node, share in zip(self.nodes, found, strict=True)},
        )
