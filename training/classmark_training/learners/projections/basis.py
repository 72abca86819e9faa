"""The leading singular directions of the n-grams. Every projection starts from these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import TruncatedSVD

from classmark.errors import InputError
from classmark.kinds.linear import Projector
from classmark_training.features.corpus import Corpus
from classmark_training.features.weighting import Weighting, choose_vocabulary, specificity, weigh
from classmark_training.learners.examples import Tuning
from classmark_training.learners.linear import export

Dense = NDArray[np.float64]
MAX_FEATURES = 60_000
_DEFAULT_TUNING = Tuning()


@dataclass(frozen=True)
class Basis:
    corpus: Corpus
    weighting: Weighting
    svd: TruncatedSVD
    coordinates: Dense  # Of the rows that it was fitted on.

    @classmethod
    def fit(
        cls,
        corpus: Corpus,
        rows: NDArray[np.int64],
        exempt: NDArray[np.bool_],
        size: int,
        seed: int,
        nodes: NDArray[np.int64] | None = None,
    ) -> Self:
        """Fits the SVD. Given the first rows' `nodes`, it weights features by their specificity."""
        every = choose_vocabulary(corpus, rows, np.zeros(len(rows), np.int64), exempt)
        # Keep every feature of an exempt row, such as a correction, however rare.
        wanted = (corpus.terms[rows[exempt]] @ every.parts).sum(axis=0) > 0
        wanted[:MAX_FEATURES] = True
        vocabulary = every.only(np.flatnonzero(wanted))
        if len(vocabulary.features) < 2:
            raise InputError("The texts share no words, so there is nothing to project.")
        emphasis = _DEFAULT_TUNING.by_kind[corpus.kinds[vocabulary.features]]
        if nodes is not None:
            labelled = corpus.terms[rows[: len(nodes)]]
            emphasis = emphasis * specificity(vocabulary, labelled, nodes) ** _DEFAULT_TUNING.focus
        weighting = weigh(vocabulary, len(rows), emphasis)
        matrix = weighting.matrix(corpus.terms[rows])
        svd = TruncatedSVD(min(size, *matrix.shape), n_iter=2, random_state=seed)
        with np.errstate(invalid="ignore", divide="ignore"):  # Texts that are all the same.
            coordinates = svd.fit_transform(matrix)
        return cls(corpus, weighting, svd, coordinates.astype(np.float64))

    def table(self, weights: NDArray[np.floating], bias: Dense) -> dict[str, NDArray[Any]]:
        """Exports weights (features x columns), unrounded to keep a projection exact."""
        features = self.weighting.features
        rows = self.weighting.parts[features] @ weights.astype(np.float32)
        keys, norms = self.corpus.keys[features], self.weighting.norms[features]
        return export(keys, rows, norms, bias, rounded=False)

    def place(self, texts: Sequence[str]) -> Dense:
        """Projects new texts to the basis's coordinates."""
        size = len(self.svd.components_)
        projector = Projector(self.table(self.svd.components_.T, np.zeros(size)), size)
        return projector.project(texts).probabilities.astype(np.float64)
