"""The base of kinds whose replies hold more than a label. They read each batch once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import eq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact
from classmark.kinds.base import Attributions, Scores
from classmark.labels import LabelSet

Columns = dict[str, Sequence[Any]]
Additions = list[dict[str, Any]]


class Reading(ABC):
    """One batch, as a kind has read it."""

    scores: Scores

    @abstractmethod
    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        """As `Kind.attribute`."""

    def extras(self) -> Additions | None:
        """What each prediction also holds. It may replace the usual fields."""
        return None

    def details(self, nodes: NDArray[np.int64]) -> Additions | None:
        """What each explanation also holds."""
        return None

    def columns(self, usual: Columns) -> Columns:
        """What a coded sheet gains. A blank text gives the same names as any other."""
        return usual

    def answers(self) -> list[str] | None:
        """Each text's answer as feedback would store it. None if that is just its label."""
        return None

    def agrees(self, answers: Sequence[str]) -> NDArray[np.bool_] | None:
        """Whether each text gets the answer that feedback stored. None if those are labels."""
        own = self.answers()
        return None if own is None else np.array(list(map(eq, own, answers)), np.bool_)


class Reader(ABC):
    @classmethod
    def load(cls: Any, artifact: Artifact, labels: LabelSet) -> "Reader":
        """Most need nothing but their arrays and labels."""
        made: Reader = cls(artifact.arrays, labels)
        return made

    @abstractmethod
    def read(self, texts: Sequence[str]) -> Reading: ...

    def spell(self, text: str, answer: Any) -> str:
        """Checks an answer that feedback gives for a text, and returns it as it is stored.

        It is a label, a sheet's cell, or the value of the request's field named after the task.
        What is stored is a label, a JSON list of labels, or a JSON object whose keys are labels.
        """
        return str(answer)

    def score(self, texts: Sequence[str]) -> Scores:
        return self.read(texts).scores

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self.score(texts).probabilities

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        return self.read(texts).attribute(nodes, most)


def strongest(
    owners: NDArray[np.int64],
    spans: NDArray[np.int64],
    weights: NDArray[np.floating],
    biases: NDArray[np.floating],
    most: int,
) -> Attributions:
    """Keeps each text's `most` strongest spans. The others add up to its rest."""
    order = np.lexsort((-np.abs(weights), owners))
    order = order[weights[order] != 0]
    owners, weights = owners[order], weights[order].astype(np.float64)
    shown = np.arange(len(owners)) - np.searchsorted(owners, owners) < most
    rest = np.bincount(owners[~shown], weights[~shown], len(biases))
    return Attributions(
        np.bincount(owners[shown], minlength=len(biases)).cumsum(),
        np.ascontiguousarray(spans[order[shown]], np.int64),
        weights[shown],
        np.column_stack((biases, rest)).astype(np.float64),
    )
