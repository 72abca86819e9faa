"""Fits the linear model, and exports it as the arrays that are served."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.kernels.lanes import padded
from classmark.kinds.accurate import FAST, SURE_LEAD
from classmark.kinds.linear import UNTRAINED
from classmark.labels import LabelSet
from classmark_training.features.corpus import CATEGORY, TOKEN, Corpus, featurise
from classmark_training.features.lexicon_features import entry_rows, with_categories
from classmark_training.features.weighting import (
    Vocabulary,
    Weighting,
    choose_vocabulary,
    normalise,
    specificity,
    weigh,
)
from classmark_training.features.word_vectors import NO_VECTORS, VectorFeatures, WordVectors
from classmark_training.numerics.linalg import Dense
from classmark_training.numerics.solver import Problem, solve
from classmark_training.options import Categories, Loss, TrainOptions

# Multiplies the cost of a label's own rows, which many siblings' rows would otherwise outweigh.
_BOOST = 4.0
# The logistic loss is flatter than the squared hinge, so it needs this multiple of the cost.
_LOGISTIC_COST = 30
# The weight of a dictionary's category, relative to a word.
_CATEGORY_WEIGHT = 5.0
# Scores are then within about 0.03 of the exact solution's.
_TOLERANCE = 0.05
# Without --max-features, a model keeps about this many bytes of weights.
_MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Tuning:
    """The hyperparameters that cross-validation chooses."""

    cost: float = 0.5
    focus: float = 0.3  # Each feature is scaled by its specificity to this power.
    pairs: float = 1.1  # The weight of a word pair, relative to a word.
    grams: float = 0.45  # The weight of a character n-gram, relative to a word.
    vectors: float = 1.2  # The weight of a word's vector, relative to its n-grams.
    embedding: float = 1.0  # The weight of the encoder's vector, relative to all the n-grams.
    sure_lead: float | None = None  # The accurate tier skips the encoder for a lead this large.

    @property
    def by_kind(self) -> NDArray[np.float64]:
        return np.array([1, self.pairs, 0.7 * self.pairs, self.grams, _CATEGORY_WEIGHT])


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
    pool: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    views: Sequence[tuple[str, ...]] = ()  # The text columns of each of the corpus's rows.
    word_vectors: WordVectors | None = None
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
        return replace(self, corpus=featurise([*self.corpus.texts, *self.word_vectors.words]))

    @cached_property
    def vector_features(self) -> VectorFeatures:
        return self.word_vectors.of(self.corpus) if self.word_vectors else NO_VECTORS

    @cached_property
    def terms(self) -> csr_array:
        return self.corpus.terms[self.rows]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return choose_vocabulary(self.corpus, self.rows, self.nodes, self.exempt)

    @cached_property
    def specificity(self) -> NDArray[np.float32]:
        return specificity(self.vocabulary, self.terms, self.nodes)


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


def fit(examples: Examples, tuning: Tuning, options: TrainOptions) -> dict[str, NDArray[Any]]:
    """Fits the model and returns its arrays, not yet calibrated."""
    examples = examples.with_all_words() if tuning.vectors else examples
    examples = examples.with_lexicon(options.lexicon)
    if examples.embeddings is None:
        return _fit_table(examples, tuning, options)
    arrays = _fit_table(examples, tuning, options, examples.embeddings[examples.rows])
    if tuning.sure_lead is not None:
        fast = _fit_table(examples, tuning, options)
        arrays |= {FAST + name: array for name, array in fast.items()}
        arrays[SURE_LEAD] = np.array([tuning.sure_lead], np.float32)
    return arrays


def _fit_table(
    examples: Examples, tuning: Tuning, options: TrainOptions, embeddings: Dense | None = None
) -> dict[str, NDArray[Any]]:
    """Fits one table of weights, together with those for the rows' `embeddings` if given."""
    corpus = examples.corpus
    embeddings = np.empty((len(examples.rows), 0), np.float32) if embeddings is None else embeddings
    centre = embeddings.mean(axis=0)
    more = tuning.embedding * (embeddings - centre)
    weighting, solved, bias = _solve_within_size(examples, tuning, options, more)
    weights, of_embeddings = np.split(solved, [len(solved) - len(centre)])
    is_category = corpus.kinds[weighting.features] == CATEGORY
    trained = weighting.features[~is_category]
    untrained = weighting.words.features[weighting.untrained]
    if options.lexicon:  # Training knows a word whose category it saw.
        listed = weighting.parts[untrained] @ is_category.astype(np.float32) > 0
        trained, untrained = np.concatenate([trained, untrained[listed]]), untrained[~listed]
    features = np.concatenate([untrained, trained])
    table = [corpus.keys[features], weighting.rows(features, weights), weighting.norms[features]]
    if options.lexicon:
        entries = entry_rows(options.lexicon, weighting, weights[: len(weighting.features)])
        table = list(map(np.concatenate, zip(table, entries, strict=True)))
    of_embeddings = tuning.embedding * of_embeddings
    arrays = export(table[0], table[1], table[2], bias - centre @ of_embeddings)
    if len(centre):
        arrays["encoder_weights"] = of_embeddings
    arrays["calibration"] = np.zeros((examples.labels.depth, 3), np.float32)
    arrays[UNTRAINED] = np.array([len(untrained)], np.int64)
    if not options.keep_rows:
        # Those of an untrained word would show that one text had it.
        moments = _moments(weighting, examples.terms)[trained]
        arrays["moments"] = np.pad(
            moments, ((len(untrained), len(table[0]) - len(features)), (0, 0))
        )
    return arrays


def _solve_within_size(
    examples: Examples, tuning: Tuning, options: TrainOptions, more: Dense
) -> tuple[Weighting, Dense, Dense]:
    """Returns the weighting, the weights and the bias. With too many features, it prunes them.

    The weights are those of the n-grams, then of the word vectors, then of `more` features.
    """
    corpus, vocabulary = examples.corpus, examples.vocabulary
    by_kind = tuning.by_kind[corpus.kinds[vocabulary.features]]
    emphasis = by_kind * examples.specificity**tuning.focus
    problem = problem_of(examples, tuning.cost, options.loss)
    most = options.max_features or _MAX_BYTES // (padded(len(examples.labels)) + 24)
    words = NO_VECTORS
    if tuning.vectors and examples.word_vectors:
        room = min(len(examples.word_vectors.words), most // 3)
        words = examples.vector_features.among_first(room)
        most -= room
    while True:
        weighting = weigh(vocabulary, len(examples.rows), emphasis)
        weighting = weighting.with_words(words, tuning.vectors, examples.terms, corpus.kinds)
        matrix, sums = weighting.training_matrices(examples.terms)
        weights, bias = solve(matrix, problem, options.seed, _TOLERANCE, np.hstack([sums, more]))
        count = matrix.shape[1]
        if count <= most:
            return weighting, weights, bias
        # Prune to the features that affect scores most. Favour words: a text needs a known one.
        usage = np.bincount(matrix.indices, matrix.data**2, count)
        energy = usage * (weights[:count] ** 2).sum(axis=1)
        energy[corpus.kinds[vocabulary.features] == TOKEN] *= 10
        kept = np.sort(np.argsort(-energy, kind="stable")[:most])
        vocabulary, emphasis = vocabulary.only(kept), emphasis[kept]


def export(
    keys: NDArray[np.uint64],
    rows: NDArray[np.floating],
    norms: NDArray[np.floating],
    bias: NDArray[np.floating],
    rounded: bool = True,
) -> dict[str, NDArray[Any]]:
    """Builds the served arrays. Weights are quantised to int8 if `rounded`, and else float32."""
    if not len(keys):  # The table cannot be empty, so add a key that no feature has.
        keys, rows, norms = np.zeros(1, np.uint64), np.zeros((1, len(bias))), np.zeros(1)
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-20) / 127
    weights = np.zeros((len(keys), padded(len(bias))), np.int8 if rounded else np.float32)
    units = rows / scales[:, None]
    weights[:, : len(bias)] = np.rint(units) if rounded else units
    return {
        "keys": keys,
        "factors": np.column_stack([scales, norms]).astype(np.float32),
        "weights": weights,
        "bias": bias.astype(np.float32),
    }


def _moments(weighting: Weighting, terms: csr_array) -> NDArray[np.float32]:
    """Returns each term's mean and mean square over the texts, stored when the rows are not."""
    scaled = normalise(terms, weighting.norms)
    moments = np.column_stack([scaled.mean(axis=0), scaled.power(2).mean(axis=0)])
    return np.asarray(moments, np.float32)
