"""The terms of some feedback, as a model without rows knows them, and how easily each moves."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array

from classmark.kernels.linear import NORM, Table
from classmark.kinds.tokens import Index
from classmark_training.features.corpus import TOKEN, featurise
from classmark_training.features.weighting import normalise
from classmark_training.numerics.solver import Problem, solve

Floats = NDArray[np.floating]
_COST = 300.0


class FeedbackTerms:
    """Its arrays have a row for each term of the texts, but for `moments`, which is the model's."""

    def __init__(self, texts: list[str], table: Table, moments: Floats) -> None:
        self.corpus = corpus = featurise(texts, table.featuriser)
        self.rows = Index(table.keys).word_rows(corpus.keys, table.featuriser)
        self.known = table.keys[self.rows] == corpus.keys
        found, is_word = self.rows >= 0, corpus.kinds == TOKEN
        self.wordless = corpus.terms @ (found & is_word) == 0  # For each text.
        # An unknown word starts as it is scored today: as a known one with other accents, or else
        # as the sum of its known n-grams.
        spelt = diags_array(~found * 1.0) @ corpus.parts @ diags_array(self.known * 1.0)
        self._start = diags_array(found * 1.0) + spelt
        self.norms = self.current(table.factors[:, NORM]).astype(np.float32)
        self.norms[(self.norms == 0) & is_word] = np.median(table.factors[:, NORM])
        self.features = normalise(corpus.terms, self.norms)
        self._typical = np.mean(self.features.data**2) + 1e-12
        # A term that the model lacks is taken to be as rare as the rarest that it has.
        used = moments[moments[:, 0] > 0]
        rare = np.quantile(used, 0.1, axis=0) if len(used) else np.zeros(2)
        self.moments = np.where(moments > 0, moments, rare)
        self.own_moments = np.where(self.known[:, None], self.moments[self.rows], rare)

    def current(self, values: Floats) -> Floats:
        """Turns values for the model's rows into those that these terms have now."""
        return np.asarray(self._start @ values[self.rows])

    def stiffness(self, moments: Floats, floor: float) -> Floats:
        return np.asarray(self._typical + moments[:, 1] / floor)

    def give(self, floor: float) -> Floats:
        """How easily each term moves. Words carry over to other texts best, so they move most."""
        ease = np.where(self.corpus.kinds == TOKEN, 1, 0.5)
        return np.asarray(ease / np.sqrt(self.stiffness(self.own_moments, floor)))

    def least_change(self, signs: NDArray[np.int8], goals: Floats, floor: float) -> Floats:
        """Returns the change in weights that moves each score by its goal, in its sign's way."""
        give = self.give(floor)
        problem = Problem(signs, np.full(len(signs), _COST), goals=goals, intercept=False)
        solved = solve(self.features @ diags_array(give), problem, tolerance=0.005)[0]
        return np.asarray(solved * give[:, None])


def variances(moments: Floats) -> Floats:
    return np.asarray(np.maximum(moments[:, 1] - moments[:, 0] ** 2, 0))


def mean_square(change: Floats, moments: Floats) -> Floats:
    """The mean square of each column's change in score, over the training texts."""
    return np.asarray((moments[:, 0] @ change) ** 2 + variances(moments) @ change**2)
