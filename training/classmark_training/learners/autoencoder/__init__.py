"""Fits the semi-supervised recursive autoencoder (Socher et al. 2011) by L-BFGS."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack
from threadpoolctl import threadpool_limits

from classmark.errors import InputError
from classmark.kinds.autoencoder.phrases import Words, embed, words_of
from classmark.kinds.tokens import Index, Tokens, tokenise
from classmark_training.features.weighting import choose_vocabulary
from classmark_training.learners.autoencoder.backpropagation import Chunk, Floats
from classmark_training.learners.autoencoder.objective import Objective
from classmark_training.learners.autoencoder.word_vectors import starting_vectors
from classmark_training.learners.examples import Examples
from classmark_training.options import FILE_VECTORS, TrainOptions

# The loss jumps where a tree changes, so a failing line search means convergence: stop early.
_LIMITS = {"maxiter": 40, "maxfun": 60, "maxls": 8, "maxcor": 5}
_GRAM = 0.5  # The weight of a character n-gram, relative to its word.
_CHUNK_TOKENS = 4096  # Fixed, so that sums round alike with any number of threads.
_MAX_POOL = 20_000


@dataclass(frozen=True)
class Spelling:
    """Maps parameters to pieces and words. Pieces that occur in the same words share one."""

    keys: NDArray[np.uint64]
    pieces: csr_array  # pieces x parameters
    words: csr_array  # words x parameters


def fit(examples: Examples, options: TrainOptions) -> dict[str, NDArray[Any]]:
    # With more threads, BLAS would sum in another order and results would not be repeatable.
    with threadpool_limits(1, "blas"):
        return _fit(examples, options)


def _fit(examples: Examples, options: TrainOptions) -> dict[str, NDArray[Any]]:
    pool = np.sort(np.random.default_rng(options.seed).permutation(examples.pool)[:_MAX_POOL])
    texts = [examples.corpus.texts[row] for row in [*examples.rows, *pool]]
    tokens = tokenise(texts)
    if not len(tokens.keys):
        raise InputError("The training texts have no words. Check --text-column.")
    words = words_of(texts, tokens)
    storable = _storable(examples, pool)
    spelling = _spelling(words, storable)
    keys, vectors = starting_vectors(examples, options, storable)
    start = embed(vectors, Index(keys).rows(words.pieces), words.starts)[0]
    # The last parameters map the starting vectors linearly, so words without labels move too.
    parameters = hstack([spelling.words, csr_array(start)], format="csr")
    objective = Objective(
        _chunks(tokens, words, *_weights_and_targets(examples, len(pool))), parameters, start
    )
    point = objective.first_point(options.seed)
    found = minimize(objective, point, jac=True, method="L-BFGS-B", options=_LIMITS)
    network = objective.network(found.x)
    own, mapping = np.split(network.words, [spelling.words.shape[1]])
    keys, places = np.unique(np.concatenate([keys, spelling.keys]), return_inverse=True)
    pieces = np.zeros((len(keys), own.shape[1]), np.float32)
    np.add.at(pieces, places, np.vstack([vectors + vectors @ mapping, spelling.pieces @ own]))
    kept = np.frombuffer(options.file_vectors, np.uint8)
    return ({FILE_VECTORS: kept} if len(kept) else {}) | {
        "keys": keys,
        "pieces": pieces,
        "encoder": network.encoder,
        "decoder": network.decoder,
        "classifier": network.classifier,
    }


def _storable(examples: Examples, pool: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Returns the keys that are safe to store. Pool rows count as having the commonest label."""
    more = (0, len(pool))
    nodes = np.pad(examples.nodes, more, constant_values=np.bincount(examples.nodes).argmax())
    rows = np.concatenate([examples.rows, pool])
    exempt = np.pad(examples.exempt, more)
    return examples.corpus.keys[choose_vocabulary(examples.corpus, rows, nodes, exempt).features]


def _spelling(words: Words, storable: NDArray[np.uint64]) -> Spelling:
    own = words.pieces[words.starts[:-1]]
    owners = np.repeat(np.arange(len(own)), np.diff(words.starts))
    kept = np.isin(words.pieces, storable)
    keys, columns = np.unique(words.pieces[kept], return_inverse=True)
    ones = np.ones(len(columns), np.float32)
    made_of = csr_array((ones, (owners[kept], columns)), shape=(len(own), len(keys)))
    # Identify the set of words that a piece occurs in by the sum of their keys.
    word_sets = np.zeros(len(keys), np.uint64)
    np.add.at(word_sets, columns, own[owners[kept]])
    distinct, shared = np.unique(word_sets, return_inverse=True)
    # Under weight decay, pieces that always go together act as one of strength sqrt(sum s^2).
    squares = np.where(np.isin(keys, own), 1, _GRAM**2)
    shares = (squares / np.sqrt(np.bincount(shared, squares))[shared]).astype(np.float32)
    pieces = csr_array((shares, shared, np.arange(len(keys) + 1)), (len(keys), len(distinct)))
    return Spelling(keys, pieces, made_of @ pieces)


def _weights_and_targets(examples: Examples, pool: int) -> tuple[Floats, Floats]:
    """Returns each text's weight and targets. The pool weighs at most as much as the labelled."""
    labels = len(examples.labels)
    problem = examples.problem
    if problem is not None and problem.goals is not None:
        targets = problem.goals / 2 + 1 / labels
    else:
        targets = examples.nodes[:, None] == np.arange(labels)
    each = min(1, examples.weights.sum() / max(1, pool))
    weights = np.pad(examples.weights, (0, pool), constant_values=each)
    return weights.astype(np.float32), np.pad(targets, ((0, pool), (0, 0))).astype(np.float32)


def _chunks(tokens: Tokens, words: Words, weights: Floats, targets: Floats) -> list[Chunk]:
    filled = np.diff(tokens.starts) > 0
    starts, weights, targets = np.unique(tokens.starts), weights[filled], targets[filled]
    firsts = np.unique(starts[:-1] // _CHUNK_TOKENS, return_index=True)[1]
    return [
        Chunk(
            *np.unique(words.ids[starts[a] : starts[b]], return_inverse=True),
            starts[a : b + 1] - starts[a],
            weights[a:b],
            np.ascontiguousarray(targets[a:b].T),
        )
        for a, b in pairwise([*firsts, len(weights)])
    ]
