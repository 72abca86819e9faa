"""Feature matrices with a row for every text, labelled or not. None uses the labels."""

from collections.abc import Callable, Hashable, Sequence
from threading import RLock
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark_training.data.dataset import Dataset
from classmark_training.features.corpus import featurise
from classmark_training.features.weighting import ngram_matrix
from classmark_training.features.word_vectors import WordVectors, english
from classmark_training.numerics.linalg import unit

_MIN_COVERAGE = 0.5

Made = TypeVar("Made")
Embed = Callable[[Sequence[str]], NDArray[np.float32]]


class Views:
    """Computes each matrix on first use, and shares it among all folds and teachers."""

    def __init__(
        self,
        dataset: Dataset,
        embed: Embed | None = None,
        open_table: Callable[[], WordVectors] = english,
    ) -> None:
        self._dataset, self._embed, self._open_table = dataset, embed, open_table
        self._made: dict[Hashable, Any] = {}
        self._lock = RLock()

    def shared(self, key: Hashable, make: Callable[[], Made]) -> Made:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            made: Made = self._made[key]
        return made

    @property
    def ngrams(self) -> csr_array:
        return self.shared("ngrams", lambda: ngram_matrix(self._dataset.corpus))

    @property
    def columns(self) -> list[csr_array]:
        """The n-grams of each text column on its own."""
        texts = zip(*self._dataset.views, strict=True)
        if len(self._dataset.views[0]) == 1:
            return [self.ngrams]
        return self.shared("columns", lambda: [ngram_matrix(featurise(own)) for own in texts])

    @property
    def word_vectors(self) -> WordVectors | None:
        """The table of word vectors, or None if it lacks most of the texts' words."""

        def suitable() -> WordVectors | None:
            table = self._open_table()
            return table if table.coverage(self._dataset.corpus) >= _MIN_COVERAGE else None

        return self.shared("word vectors", suitable)

    @property
    def word_sums(self) -> NDArray[np.float32] | None:
        """The sum of each text's word vectors at length 1, or None without a suitable table."""
        table, corpus = self.word_vectors, self._dataset.corpus
        if not table:
            return None
        return self.shared("word sums", lambda: unit(table.of(corpus).sums(corpus.terms)))

    @property
    def embeddings(self) -> NDArray[np.float32] | None:
        """Rows of length 1, or None without an encoder."""
        embed = self._embed
        return self.shared("embeddings", lambda: embed(self._dataset.texts)) if embed else None
