"""A dictionary as a model: each category's share of a text's words, and a rule.

score for the positive label = the words that the positive category matches - 1/2
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Artifact, checked
from classmark.errors import ArtifactError
from classmark.kernels.characters import pack
from classmark.kernels.lexicon import (
    LITERAL,
    PHRASES,
    ROW,
    SINGLES,
    START,
    STOP,
    TEXT,
    WORDS,
    Entries,
    search,
)
from classmark.kernels.linear import index_keys
from classmark.kinds.base import Attributions, Scores
from classmark.labels import LabelSet

_BIAS = -0.5


class Lexicon:
    def __init__(self, artifact: Artifact, labels: LabelSet) -> None:
        chosen, keys = artifact.manifest.chosen, checked(artifact.arrays, "keys", np.uint64, None)
        if not len(keys):
            raise ArtifactError("keys.npy is damaged: it is empty.")
        self._entries, self._names = Entries(index_keys(keys), keys), chosen["categories"]
        self._members = checked(artifact.arrays, "members", np.bool_, len(keys), len(self._names))
        self._positive = self._members[:, self._names.index(chosen["positive"])]
        self._node = labels.node(chosen["label"])

    @classmethod
    def load(cls, artifact: Artifact, labels: LabelSet) -> Self:
        return cls(artifact, labels)

    def _search(self, texts: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        found, words = search(*pack(texts), self._entries, SINGLES | PHRASES | LITERAL)
        return found, words

    def score(self, texts: Sequence[str]) -> Scores:
        found, words = self._search(texts)
        probabilities = np.zeros((len(texts), 2), np.float32)
        probabilities[found[self._positive[found[:, ROW]], TEXT], self._node] = 1
        probabilities[:, 1 - self._node] = 1 - probabilities[:, self._node]
        probabilities[words == 0] = 0.5
        unlisted = words - np.bincount(found[:, TEXT], found[:, WORDS], len(texts))
        return Scores(probabilities, np.column_stack((words, unlisted, words)).astype(np.int32))

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self.score(texts).probabilities

    def extras(self, texts: Sequence[str]) -> list[dict[str, Any]]:
        """What each reply also holds: every category's share of the text's words, from 0 to 1."""
        found, words = self._search(texts)
        matches, categories = np.nonzero(self._members[found[:, ROW]])
        counts = np.zeros((len(texts), len(self._names)))
        np.add.at(counts, (found[matches, TEXT], categories), found[matches, WORDS])
        shares = (counts / words.clip(1)[:, None]).round(6).tolist()
        return [{"categories": dict(zip(self._names, row, strict=True))} for row in shares]

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        found, signs = self._search(texts)[0], np.where(nodes == self._node, 1.0, -1.0)
        found = found[self._positive[found[:, ROW]]]
        found = found[np.lexsort((-found[:, WORDS], found[:, TEXT]))]
        owners = found[:, TEXT]
        weights = signs[owners] * found[:, WORDS]
        shown = np.arange(len(found)) - np.searchsorted(owners, owners) < most
        rest = np.bincount(owners[~shown], weights[~shown], len(texts))
        return Attributions(
            np.bincount(owners[shown], minlength=len(texts)).cumsum(),
            np.ascontiguousarray(found[shown, START : STOP + 1]),
            weights[shown],
            np.column_stack((_BIAS * signs, rest)),
        )
