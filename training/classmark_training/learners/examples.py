"""What a learner is given: labelled rows, their targets for the solver, and a tuning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.labels import LabelSet
from classmark_training.features.corpus import Corpus
from classmark_training.features.lexicon_features import with_categories
from classmark_training.features.weighting import (
    GRAMS,
    PAIRS,
    Vocabulary,
    by_kind,
    choose_vocabulary,
    specificity,
)
from classmark_training.features.word_vectors import NO_VECTORS, VectorFeatures, WordVectors
from classmark_training.numerics.solver import Problem
from classmark_training.options import Categories, Loss

# Multiplies the cost of a label's own rows, which many siblings' rows would otherwise outweigh.
_BOOST = 4.0
# The logistic loss is flatter than the squared hinge, so it needs this multiple of the cost.
_LOGISTIC_COST = 30


@dataclass(frozen=True)
class Tuning:
    """The hyperparameters that cross-validation chooses."""

    cost: float = 0.5
    focus: float = 0.3  # Each feature is scaled by its specificity to this power.
    pairs: float = PAIRS  # The weight of a word pair, relative to a word.
    grams: float = GRAMS  # The weight of a character n-gram, relative to a word.
    vectors: float = 1.2  # The weight of a word's vector, relative to its n-grams.
    embedding: float = 1.0  # The weight of the encoder's vector, relative to all the n-grams.
    rarity: float = 0.0  # Each label's bias gains this much times its `rarities`.
    sure_lead: float | None = None  # The accurate tier skips the encoder for a lead this large.
    rough: bool = False  # For a search: it stops sooner, and leaves out what tells familiar texts.

    @property
    def by_kind(self) -> NDArray[np.float64]:
        return by_kind(self.pairs, self.grams)


def _no_rows() -> NDArray[np.int64]:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Examples:
    """Labelled rows of a corpus. Caches the work that is the same for every tuning."""

    corpus: Corpus
    labels: LabelSet
    rows: NDArray[np.int64]
    nodes: NDArray[np.int64]
    weights: NDArray[np.float64]
    exempt: NDArray[np.bool_]  # Rows whose features are kept even if no other row has them.
    embeddings: NDArray[np.float32] | None = None  # Of the whole corpus, for the accurate tier.
    # Replaces the targets built from `nodes`, for rows with several labels or a value.
    problem: Problem | None = None
    goals: NDArray[np.floating] | None = None  # Soft targets from a teacher; see `Problem.goals`.
    # The corpus's unlabelled rows, for a learner that uses them itself.
    pool: NDArray[np.int64] = field(default_factory=_no_rows)
    views: Sequence[tuple[str, ...]] = ()  # The text columns of each of the corpus's rows.
    word_vectors: WordVectors | None = None
    taught: int = 0  # This many of the rows, the last, were labelled by a teacher.
    # Rows of the corpus that fit no label: the user's examples, then made-up everyday texts.
    strays: NDArray[np.int64] = field(default_factory=_no_rows)
    exempt_strays: NDArray[np.int64] = field(default_factory=_no_rows)
    background: NDArray[np.int64] = field(default_factory=_no_rows)
    open_domain: bool = False  # Whether any text in its language is in scope, however new.
    closed: bool = False  # Whether the model will score no texts but the corpus's, as in a fold.
    _extended: dict[Categories, "Examples"] = field(default_factory=dict, init=False)

    def with_lexicon(self, lexicon: Categories) -> "Examples":
        if lexicon and lexicon not in self._extended:
            self._extended[lexicon] = replace(self, corpus=with_categories(self.corpus, lexicon))
        return self._extended.get(lexicon, self)

    def with_all_words(self) -> "Examples":
        """Adds each word that has a vector to the corpus, so that it gets weights too."""
        if self.closed or not self.word_vectors:
            return self
        return replace(self, corpus=self.corpus.plus(self.word_vectors.corpus))

    @cached_property
    def vector_features(self) -> VectorFeatures:
        return self.word_vectors.of(self.corpus) if self.word_vectors else NO_VECTORS

    @cached_property
    def terms(self) -> csr_array:
        return self.corpus.terms[self.rows]

    @cached_property
    def _with_strays(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The rows and nodes that choose the features. The strays count as one more label."""
        nodes = np.pad(self.nodes, (0, len(self.strays)), constant_values=len(self.labels))
        return np.concatenate([self.rows, self.strays]), nodes

    @cached_property
    def vocabulary(self) -> Vocabulary:
        exempt = np.concatenate([self.exempt, np.isin(self.strays, self.exempt_strays)])
        return choose_vocabulary(self.corpus, *self._with_strays, exempt)

    @cached_property
    def specificity(self) -> NDArray[np.float32]:
        rows, nodes = self._with_strays
        return specificity(self.vocabulary, self.corpus.terms[rows], nodes)


def rarities(labels: LabelSet) -> NDArray[np.float32]:
    """Returns the mean log count of each label and its siblings, less its own."""
    logs = np.log([label.rows + 1 for label in labels.nodes])
    for _, first, end, _ in labels.groups:
        logs[first:end] -= logs[first:end].mean()
    return np.asarray(-logs, np.float32)


def sign_table(labels: LabelSet) -> NDArray[np.int8]:
    """Returns each label's targets: +1 on its path, -1 for the path's siblings, and 0 elsewhere.

    So a row labelled with a parent says nothing about which child it is.
    """
    table = np.zeros((len(labels), len(labels)), np.int8)
    for _, first, end, depth in labels.groups:
        steps = labels.path_table[:, depth]
        under = np.flatnonzero((first <= steps) & (steps < end) & (end - first > 1))
        table[under, first:end] = -1
        table[under, steps[under]] = 1
    return table


def build_problem(
    labels: LabelSet, nodes: NDArray[np.int64], costs: NDArray[np.floating], loss: Loss = "svm"
) -> Problem:
    siblings = labels.groups[:, 2] - labels.groups[:, 1]
    boosts = np.repeat(np.where(siblings > 2, _BOOST, 1.0), siblings)
    scale = _LOGISTIC_COST if loss == "logistic" else 1
    return Problem(sign_table(labels)[nodes], costs * scale, boosts, loss=loss)


def problem_of(examples: Examples, cost: float, loss: Loss = "svm") -> Problem:
    problem = build_problem(examples.labels, examples.nodes, examples.weights * cost, loss)
    if examples.problem:
        return replace(examples.problem, costs=problem.costs, loss=loss)
    return replace(problem, goals=examples.goals)
