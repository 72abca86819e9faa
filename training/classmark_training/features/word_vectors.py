"""Fixed word vectors, whose sum over a text is close to a sentence encoder's vector for it.

The sum joins the n-grams as features. Since it is linear, each word's part of the score can be
added to that word's weights when the model is exported, so serving needs no vectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import IO, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.kinds.tokens import Index, tokenise
from classmark_training.features.corpus import TOKEN, Corpus, featurise

ENGLISH = files("classmark_models") / "word_vectors.npz"
_LEVELS = 7  # A stored number is a whole one from -7 to 7, times its row's scale.


@dataclass(frozen=True, eq=False)
class WordVectors:
    words: Sequence[str]  # Commonest first. Each is one token.
    vectors: NDArray[np.float32]

    @classmethod
    def read(cls, file: IO[bytes]) -> Self:
        with np.load(file) as stored:
            words = stored["words"].tobytes().decode().split("\n")
            packed = stored["units"]
            units = np.hstack([packed >> 4, packed & 15]).astype(np.float32) - _LEVELS
            return cls(words, units * stored["scales"][:, None])

    def write(self, file: IO[bytes]) -> None:
        """Stores each number in four bits."""
        scales = np.maximum(2.7 * self.vectors.std(axis=1), 1e-9) / _LEVELS
        units = np.rint(self.vectors / scales[:, None]).clip(-_LEVELS, _LEVELS) + _LEVELS
        high, low = np.hsplit(units.astype(np.uint8), 2)
        words = np.frombuffer("\n".join(self.words).encode(), np.uint8)
        np.savez_compressed(file, words=words, units=high << 4 | low, scales=scales)

    @cached_property
    def index(self) -> Index:
        return Index(tokenise(self.words).keys)

    @cached_property
    def corpus(self) -> Corpus:
        """Each word as a text."""
        return featurise(self.words)

    def of(self, corpus: Corpus) -> "VectorFeatures":
        """Finds the corpus's words in the table."""
        ranks = self.index.rows(corpus.keys)
        features = np.flatnonzero(ranks >= 0)
        features = features[np.argsort(ranks[features])]
        return VectorFeatures(features, ranks[features], self.vectors[ranks[features]])

    def coverage(self, corpus: Corpus) -> float:
        """The share of the corpus's words, counted each time they occur, that have a vector."""
        uses = corpus.terms.sum(axis=0) * (corpus.kinds == TOKEN)
        return float(uses[self.index.rows(corpus.keys) >= 0].sum() / max(uses.sum(), 1))


@dataclass(frozen=True)
class VectorFeatures:
    """The words of a corpus that have a vector, in the table's order."""

    features: NDArray[np.int64]
    ranks: NDArray[np.int64]  # Their places in the table.
    vectors: NDArray[np.float32]

    def among_first(self, count: int) -> "VectorFeatures":
        end = np.searchsorted(self.ranks, count)
        return VectorFeatures(self.features[:end], self.ranks[:end], self.vectors[:end])

    def without(self, dropped: NDArray[np.bool_]) -> "VectorFeatures":
        return VectorFeatures(self.features[~dropped], self.ranks[~dropped], self.vectors[~dropped])

    @cached_property
    def norms(self) -> NDArray[np.float32]:
        return np.asarray(np.vecdot(self.vectors, self.vectors))

    def sums(self, terms: csr_array) -> NDArray[np.float32]:
        return np.asarray(terms[:, self.features] @ self.vectors)


NO_VECTORS = VectorFeatures(
    np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0), np.float32)
)


@cache
def english() -> WordVectors:
    """The table that ships with classmark, which was made from the default encoder."""
    with ENGLISH.open("rb") as file:
        return WordVectors.read(file)
