"""A dictionary as a model: each category's share of a text's words, and a rule.

score for the positive label = the words that the positive category matches - 1/2
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact, checked, featuriser_of
from classmark.errors import ArtifactError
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
from classmark.kernels.tallies import tallies_of
from classmark.kernels.text.characters import pack
from classmark.kinds.base import Additions, Attributions, Columns, Reading, Scores
from classmark.kinds.reader import Reader, strongest
from classmark.labels import LabelSet

_BIAS = -0.5


class Lexicon(Reader):
    def __init__(self, artifact: Artifact, labels: LabelSet) -> None:
        chosen = artifact.manifest.chosen
        keys = checked(artifact.arrays, "keys", np.uint64, None)
        if not len(keys):
            raise ArtifactError("keys.npy is damaged: it is empty.")
        self._entries = Entries(index_keys(keys), keys)
        self._featuriser = featuriser_of(artifact.arrays)
        self.names: list[str] = chosen.get("categories", [])
        if not (
            isinstance(self.names, list)
            and all(isinstance(name, str) for name in self.names)
            and chosen.get("positive") in self.names
            and chosen.get("label") in labels.ids
            and len(labels) == len(labels.leaves) == 2
        ):
            raise ArtifactError("The manifest is damaged: its rule does not fit its labels.")
        self.members = checked(artifact.arrays, "members", np.bool_, len(keys), len(self.names))
        self.positive = self.members[:, self.names.index(chosen["positive"])]
        self.node = labels.node(chosen["label"])

    @classmethod
    def load(cls, artifact: Artifact, labels: LabelSet) -> Self:
        return cls(artifact, labels)

    def read(self, texts: Sequence[str]) -> Reading:
        mode = SINGLES | PHRASES | LITERAL
        return _Matches(self, *search(*pack(texts), self._entries, mode, self._featuriser))


class _Matches(Reading):
    def __init__(self, kind: Lexicon, found: NDArray[np.int64], words: NDArray[np.int32]) -> None:
        self._kind, self._found, self._words = kind, found, words
        self._positive = found[kind.positive[found[:, ROW]]]
        probabilities = np.zeros((len(words), 2), np.float32)
        probabilities[self._positive[:, TEXT], kind.node] = 1
        probabilities[:, 1 - kind.node] = 1 - probabilities[:, kind.node]
        probabilities[words == 0] = 0.5
        unlisted = words - np.bincount(found[:, TEXT], found[:, WORDS], len(words))
        tallies = tallies_of(words, unlisted, words)
        self.scores = Scores(probabilities, tallies)

    def _shares(self) -> NDArray[np.float64]:
        """Every category's share of each text's words, from 0 to 1."""
        found, members = self._found, self._kind.members
        # Each entry once a text: a long text's matches times the categories could fill memory.
        pairs, inverse = np.unique(
            found[:, TEXT] * len(members) + found[:, ROW], return_inverse=True
        )
        texts, rows = np.divmod(pairs, len(members))
        words = np.bincount(inverse, found[:, WORDS])
        matches, categories = np.nonzero(members[rows])
        counts = np.zeros((len(self._words), members.shape[1]))
        np.add.at(counts, (texts[matches], categories), words[matches])
        return np.asarray((counts / self._words.clip(1)[:, None]).round(6))

    def extras(self) -> Additions:
        rows = self._shares().tolist()
        names = self._kind.names
        return [{"categories": dict(zip(names, row, strict=True))} for row in rows]

    def columns(self, usual: Columns) -> Columns:
        columns = zip(self._kind.names, self._shares().T.tolist(), strict=True)
        return usual | {f"share_{name}": shares for name, shares in columns}

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        found = self._positive
        signs = np.where(nodes == self._kind.node, 1.0, -1.0)
        weights = signs[found[:, TEXT]] * found[:, WORDS]
        return strongest(found[:, TEXT], found[:, START : STOP + 1], weights, _BIAS * signs, most)
