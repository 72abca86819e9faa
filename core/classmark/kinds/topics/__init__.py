"""LDA: a text is a mixture of topics. They are its labels, or a linear head's features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked, featuriser_of
from classmark.errors import ArtifactError
from classmark.kernels.tree import calibrate
from classmark.kinds.base import Attributions, Reading, Scores, tree_of
from classmark.kinds.reader import Reader, strongest
from classmark.kinds.tokens import Index
from classmark.kinds.topics.mixtures import LEAST_PRIOR, combine, credit, infer
from classmark.kinds.topics.terms import terms_of
from classmark.labels import LabelSet

LEFT_OUT = "left_out"


class Topics(Reader):
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        keys = checked(arrays, "keys", np.uint64, None)
        # Words that training left out, which must not fall back on a word with other accents.
        left_out = checked(arrays, LEFT_OUT, np.uint64, None) if LEFT_OUT in arrays else keys[:0]
        self.index = Index(np.concatenate([keys, left_out]))
        self.featuriser = featuriser_of(arrays)
        self.tree = None
        width = None if "head" in arrays else len(labels)
        self.topics = checked(arrays, "topics", np.float32, len(keys), width)
        self.prior = checked(arrays, "prior", np.float64, 1).item()
        if self.prior < LEAST_PRIOR or not self.topics.size:
            raise ArtifactError("prior.npy or topics.npy is damaged. Train the model again.")
        if width:
            self.head, self.bias = np.eye(width, dtype=np.float32), np.zeros(width, np.float32)
            return
        self.head = checked(arrays, "head", np.float32, len(labels), self.topics.shape[1])
        self.bias = checked(arrays, "bias", np.float32, len(labels))
        self.tree = tree_of(arrays, labels)

    def read(self, texts: Sequence[str]) -> "Mixing":
        return Mixing(self, texts)


class Mixing(Reading):
    def __init__(self, model: Topics, texts: Sequence[str]) -> None:
        self._model = model
        self._terms = terms_of(texts, model.featuriser)
        self._rows = rows = model.index.word_rows(self._terms.keys, model.featuriser)
        rows[rows >= len(model.topics)] = -1
        # A classifier must not be outvoted by one repeated word.
        counts, self._beliefs, self._portions = infer(
            self._terms.starts, rows, model.topics, model.prior, model.tree is not None
        )
        self._totals = counts.sum(axis=1, keepdims=True)
        self.mixtures = counts / self._totals
        tallies = self._tallies()
        if model.tree is None:
            self.scores = Scores(self.mixtures.astype(np.float32), tallies)
            return
        self.margins = Scores(combine(self.mixtures, model.head, model.bias), tallies)
        shares = calibrate(self.margins.probabilities, self.margins.tallies, model.tree)
        self.scores = Scores(shares, tallies)

    def _tallies(self) -> NDArray[np.int32]:
        """A pair stands between its two characters, and makes both of them known."""
        found = self._rows >= 0
        pairs = np.flatnonzero(found & ~self._terms.content)
        found[pairs - 1] = found[pairs + 1] = True
        return self._terms.tallies(found)

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        """A topic's count is the prior plus each word's share, and the score is linear in it."""
        model, known = self._model, self._rows >= 0
        owners, rows = self._terms.owners[known], self._rows[known]
        worth = model.head[nodes] / self._totals
        weights = credit(owners, rows, model.topics, self._beliefs, worth) * self._portions[known]
        biases = model.bias[nodes] + model.prior * worth.sum(axis=1)
        return strongest(owners, self._terms.spans[known], weights, biases, most)
