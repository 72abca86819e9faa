"""The interface of every model kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from operator import eq
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, Artifact, checked
from classmark.kernels.tallies import EVIDENCE
from classmark.kernels.tree import CALIBRATION_TERMS, Tree
from classmark.labels import LabelSet

if TYPE_CHECKING:
    from classmark.encoder import Encoder

Columns = dict[str, Sequence[Any]]
Additions = list[dict[str, Any]]


class Scores(NamedTuple):
    """A batch's scores. Kernels read them unchecked, so keep to these types, in C order."""

    probabilities: NDArray[np.float32]  # texts x nodes
    tallies: NDArray[np.int32]  # texts x the columns of `classmark.kernels.tallies`

    @property
    def known(self) -> NDArray[np.bool_]:
        """Whether the model knows any word of each text."""
        return self.tallies[:, EVIDENCE] > 0

    def ranked(self, chosen: NDArray[np.bool_]) -> list[list[int]]:
        """Returns each text's `chosen` nodes, most probable first."""
        found: list[list[int]] = [[] for _ in self.tallies]
        texts, nodes = chosen.nonzero()
        order = np.argsort(-self.probabilities[texts, nodes], kind="stable")
        for text, node in zip(texts[order].tolist(), nodes[order].tolist(), strict=True):
            found[text].append(node)
        return found

    @classmethod
    def joined(cls, parts: Iterable["Scores"]) -> "Scores":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: NDArray[np.int64]) -> "Scores":
        return Scores(self.probabilities[rows], self.tallies[rows])


class Attributions(NamedTuple):
    ends: NDArray[np.int64]  # Where each text's spans end.
    spans: NDArray[np.int64]  # spans x (start, end), in code points
    weights: NDArray[np.float64]
    totals: NDArray[np.float64]  # texts x (bias, rest), then an encoder's part of rest, if any

    def with_rows(self, rows: NDArray[np.int64], other: "Attributions") -> "Attributions":
        """Returns a copy in which the texts at `rows` have `other`'s attributions."""
        owners = np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))
        kept = ~np.isin(owners, rows)
        owners = np.concatenate([owners[kept], np.repeat(rows, np.diff(other.ends, prepend=0))])
        order = np.argsort(owners, kind="stable")
        totals = self.totals.copy()
        totals[rows] = other.totals
        return Attributions(
            np.bincount(owners, minlength=len(self.ends)).cumsum(),
            np.concatenate([self.spans[kept], other.spans])[order],
            np.concatenate([self.weights[kept], other.weights])[order],
            totals,
        )


class Reading(ABC):
    """A scored batch, with whatever else its kind adds to replies and sheets."""

    scores: Scores
    margins: Scores | None = None  # The scores before calibration, if the kind has any.

    @abstractmethod
    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        """As `Kind.attribute`."""

    def extras(self) -> Additions | None:
        """Returns more fields for each prediction. They may replace the usual ones."""
        return None

    def details(self, nodes: NDArray[np.int64]) -> Additions | None:
        """Returns more fields for each explanation."""
        return None

    def columns(self, usual: Columns) -> Columns:
        """Returns the columns to add to a sheet. Their names must not depend on the texts."""
        return usual

    def answers(self) -> list[str] | None:
        """Returns each text's answer as feedback would store it, or None if that is its label."""
        return None

    def agrees(self, answers: Sequence[str]) -> NDArray[np.bool_] | None:
        """Returns whether each text gets its stored answer, or None if those are labels."""
        own = self.answers()
        return None if own is None else np.array(list(map(eq, own, answers)), np.bool_)


class Kind(ABC):
    """Scores and explains texts. A subclass is constructed from `(arrays, labels)`."""

    encoder: "Encoder | None" = None
    slow = False  # Whether a text takes milliseconds to score.
    threads: int | None = None  # The most that a batch may use. By default, every processor.
    # If a text may get several labels: a function that says which it gets, as texts x labels.
    chosen: Callable[[Scores], NDArray[np.bool_]] | None = None

    @classmethod
    def load(cls: Any, artifact: Artifact, labels: LabelSet) -> "Kind":
        """Opens an artifact. Override it if the kind needs more than arrays and labels."""
        made: Kind = cls(artifact.arrays, labels)
        return made

    @abstractmethod
    def score(self, texts: Sequence[str]) -> Scores:
        """Returns calibrated probabilities."""

    @abstractmethod
    def margins(self, texts: Sequence[str]) -> Scores:
        """Returns the scores before calibration, or those of `score` if the kind has none."""

    @abstractmethod
    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        """Splits each text's score for its node among at most `most` spans, strongest first."""

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self.score(texts).probabilities

    def read(self, texts: Sequence[str]) -> Reading:
        return _PlainReading(self, texts)

    def spell(self, text: str, answer: Any) -> str:
        """Checks a label, a sheet's cell or a request's answer, and returns its stored form."""
        return str(answer)


class _PlainReading(Reading):
    def __init__(self, kind: Kind, texts: Sequence[str]) -> None:
        self._kind, self._texts = kind, texts
        self.scores = kind.score(texts)

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        return self._kind.attribute(self._texts, nodes, most)


def lead(probabilities: NDArray[np.floating]) -> NDArray[np.floating]:
    """Returns each row's highest probability less its second highest, or less 0."""
    best_two = np.partition(np.pad(probabilities, ((0, 0), (1, 0))), -2, axis=1)[:, -2:]
    return np.asarray(best_two[:, 1] - best_two[:, 0])


def tree_of(arrays: Arrays, labels: LabelSet) -> Tree:
    """Returns the label tree and calibration that turn margins into probabilities."""
    calibration = widened(arrays, "calibration", labels.depth, 3, CALIBRATION_TERMS)
    return Tree(labels.groups, labels.leaves, calibration)


def widened(arrays: Arrays, name: str, rows: int, fewest: int, columns: int) -> NDArray[np.float32]:
    """Returns a checked matrix. One that has only its `fewest` columns gets zeros for the rest."""
    if name in arrays and arrays[name].shape[1:] == (fewest,):
        narrow = checked(arrays, name, np.float32, rows, fewest)
        arrays = {name: np.pad(narrow, [(0, 0), (0, columns - fewest)])}
    return checked(arrays, name, np.float32, rows, columns)
