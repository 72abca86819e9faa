"""Fits the linear model, and exports it as the arrays that are served."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.kernels.lanes import padded
from classmark.kinds.accurate import FAST, SURE_LEAD
from classmark.kinds.linear import SCOPE_BIAS, SEEN_BITS, TAUGHT_BITS, UNTRAINED
from classmark_training.features.corpus import CATEGORY, TOKEN, Corpus
from classmark_training.features.lexicon_features import entry_rows
from classmark_training.features.weighting import (
    Weighting,
    normalise,
    weigh,
)
from classmark_training.features.word_vectors import NO_VECTORS
from classmark_training.learners.examples import Examples, Tuning, problem_of, rarities
from classmark_training.learners.familiarity import fit_scope, seen_bits, taught_bits
from classmark_training.numerics.linalg import Dense
from classmark_training.numerics.solver import solve
from classmark_training.options import TrainOptions

# Scores are then within about 0.03 of the exact solution's.
_TOLERANCE = 0.05
_ROUGH_TOLERANCE = 0.14  # It halves the time, and changes accuracy by under 0.1 points.
# Without --max-features, a model keeps about this many bytes of weights.
_MAX_BYTES = 256 << 20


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
    embeddings = np.empty((len(examples.rows), 0), np.float32) if embeddings is None else embeddings
    centre = embeddings.mean(axis=0)
    more = tuning.embedding * (embeddings - centre)
    weighting, solved, bias = _solve_within_size(examples, tuning, options, more)
    weights, of_embeddings = np.split(solved, [len(solved) - len(centre)])
    of_embeddings = tuning.embedding * of_embeddings
    bias = bias - centre @ of_embeddings + tuning.rarity * rarities(examples.labels)
    arrays = _tabulate(examples, weighting, weights, bias, options, tuning.rough)
    if len(centre):
        arrays["encoder_weights"] = of_embeddings
    return arrays | {"calibration": np.zeros((examples.labels.depth, 3), np.float32)}


def _split_features(
    corpus: Corpus, weighting: Weighting
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Returns the words that are known by their vector alone, and the trained features."""
    is_category = corpus.kinds[weighting.features] == CATEGORY
    words = weighting.words.features[weighting.untrained]
    listed = np.zeros(len(words), np.bool_)
    if is_category.any():  # Training knows a word whose category it saw.
        listed = weighting.parts[words] @ is_category.astype(np.float32) > 0
    return words[~listed], np.concatenate([weighting.features[~is_category], words[listed]])


def _tabulate(
    examples: Examples,
    weighting: Weighting,
    weights: Dense,
    bias: Dense,
    options: TrainOptions,
    rough: bool,
) -> dict[str, NDArray[Any]]:
    """Lays the model out in rows: untrained words, trained features, then dictionary entries."""
    scope, scope_bias = np.zeros((len(weights), 1), np.float32), np.zeros(1, np.float32)
    if len(examples.strays) + len(examples.background) and not rough:
        scope, scope_bias = fit_scope(examples, weighting, options.seed)
    weights = np.hstack([weights, scope])
    untrained, trained = _split_features(examples.corpus, weighting)
    features = np.concatenate([untrained, trained])
    table = [
        examples.corpus.keys[features],
        weighting.rows(features, weights),
        weighting.norms[features],
    ]
    if options.lexicon:
        entries = entry_rows(options.lexicon, weighting, weights[: len(weighting.features)])
        table = list(map(np.concatenate, zip(table, entries, strict=True)))
    keys, rows, norms = table
    arrays = export(keys, rows[:, :-1], norms, bias, scope=rows[:, -1])
    # An untrained word's row is left blank in these, or it would show that one text had the word.
    around = (len(untrained), len(arrays["keys"]) - len(features)), (0, 0)
    if not (examples.open_domain or rough):
        # A dictionary's entries count as seen with every label.
        seen = seen_bits(examples, trained)
        arrays[SEEN_BITS] = np.pad(seen, around, constant_values=((0, 255), (0, 0)))
    if not options.keep_rows:
        arrays["moments"] = np.pad(_moments(weighting, examples.terms)[trained], around)
    if examples.taught:
        arrays[TAUGHT_BITS] = taught_bits(examples, trained)
    return arrays | {UNTRAINED: np.array([len(untrained)], np.int64), SCOPE_BIAS: scope_bias.copy()}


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
    tolerance = _ROUGH_TOLERANCE if tuning.rough else _TOLERANCE
    words = NO_VECTORS
    if tuning.vectors and examples.word_vectors:
        room = min(len(examples.word_vectors.words), most // 3)
        words = examples.vector_features.among_first(room)
        most -= room
    while True:
        weighting = weigh(vocabulary, len(examples.rows), emphasis)
        weighting = weighting.with_words(words, tuning.vectors, examples.terms, corpus.kinds)
        matrix, sums = weighting.without_rare_words(len(examples.rows)).matrices(examples.terms)
        weights, bias = solve(matrix, problem, options.seed, tolerance, np.hstack([sums, more]))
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
    scope: NDArray[np.floating] | None = None,
) -> dict[str, NDArray[Any]]:
    """Builds the served arrays. Weights are quantised to int8 if `rounded`, and else float32."""
    if not len(keys):  # The table cannot be empty, so add a key that no feature has.
        keys, rows, norms = np.zeros(1, np.uint64), np.zeros((1, len(bias))), np.zeros(1)
    scopes = [scope] if scope is not None and scope.any() else []
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-20) / 127
    weights = np.zeros((len(keys), padded(len(bias))), np.int8 if rounded else np.float32)
    units = rows / scales[:, None]
    weights[:, : len(bias)] = np.rint(units) if rounded else units
    return {
        "keys": keys,
        "factors": np.column_stack([scales, norms, *scopes]).astype(np.float32),
        "weights": weights,
        "bias": bias.astype(np.float32),
    }


def _moments(weighting: Weighting, terms: csr_array) -> NDArray[np.float32]:
    """Returns each term's mean and mean square over the texts, stored when the rows are not."""
    scaled = normalise(terms, weighting.norms)
    moments = np.column_stack([scaled.mean(axis=0), scaled.power(2).mean(axis=0)])
    return np.asarray(moments, np.float32)
