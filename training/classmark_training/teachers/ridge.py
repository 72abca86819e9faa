"""Kernel ridge regression on n-grams and embeddings, spread over the neighbour graph.

Each group of sibling labels is a problem of its own:
1. Ridge regression on the labelled rows gives every text scores, which are smoothed over the graph.
2. A softmax, pulled toward the labelled rows' shares, turns them into soft labels.
3. A second regression, on every text's soft label, gives scores that are averaged with the first.
"""

import numpy as np
from numpy.typing import NDArray

from classmark_training.numerics.linalg import Dense, conjugate_gradients
from classmark_training.teachers.base import Lesson
from classmark_training.teachers.neighbour_graph import NeighbourGraph, build_graph

_NGRAM_WEIGHT, _RIDGE, _TEMPERATURE = 0.5, 0.25, 0.115
# How hard soft labels are pulled toward the labelled shares, if those are a sample's and if not.
_PULL, _WEAK_PULL = 0.7, 0.2


def kernel_ridge(lesson: Lesson, encoded: bool = True) -> NDArray[np.float32]:
    graph = build_graph(lesson.views, lesson.seed, encoded)
    labels = lesson.labels
    probabilities = np.zeros((len(graph.meaning), len(labels)), np.float32)
    in_play = np.zeros(len(graph.meaning), np.float32)
    in_play[lesson.labelled] = in_play[lesson.unlabelled] = 1
    for parent, first, end, depth in labels.groups:
        above = in_play if parent < 0 else probabilities[:, parent]
        steps = labels.path_table[lesson.nodes, depth]
        own = (first <= steps) & (steps < end)
        if end - first > 1 and own.any():
            known = np.eye(end - first, dtype=np.float32)[steps[own] - first]
            found = _siblings(graph, lesson, own, known, above)
        else:
            found = np.full((len(above), end - first), 1 / (end - first), np.float32)
        probabilities[:, first:end] = found * above[:, None]
    return probabilities[lesson.unlabelled][:, labels.leaves]


def ngram_ridge(lesson: Lesson) -> NDArray[np.float32]:
    """The same without the encoder, for a language that it does not know."""
    return kernel_ridge(lesson, encoded=False)


def _siblings(
    graph: NeighbourGraph, lesson: Lesson, own: NDArray[np.bool_], known: Dense, above: Dense
) -> Dense:
    """Every text's probabilities, given their parent. `above` is the parent's probability."""
    rows, weights = lesson.labelled[own], lesson.weights[own].astype(np.float32)
    shares = weights @ known + 2
    shares /= shares.sum()
    pull = _PULL if lesson.representative else _WEAK_PULL
    # A rare label's targets are raised, or the ridge would shrink it out of sight.
    first = graph.smooth(_ridge(graph, rows, known / np.sqrt(shares * len(shares)), weights))
    soft = _balanced(first, shares, above, pull)
    soft[rows] = known
    members = np.flatnonzero(above > 0.05)
    heft = 0.5 * above
    heft[rows] = 1
    second = graph.smooth(_dense_ridge(graph, members, soft[members], heft[members]))
    soft = _balanced(_standard(first, above) + _standard(second, above), shares, above, pull)
    soft[rows] = known
    return soft


def _ridge(graph: NeighbourGraph, rows: NDArray[np.int64], targets: Dense, weights: Dense) -> Dense:
    """Solved in the dual by conjugate gradients, for all labels at once."""
    dense, sparse = graph.meaning[rows], graph.ngrams[rows]
    mean = np.average(targets, axis=0, weights=weights)

    def kernel_times(duals: Dense) -> Dense:
        image = dense @ (dense.T @ duals) + _NGRAM_WEIGHT * (sparse @ (sparse.T @ duals))
        return np.asarray(image + _RIDGE / weights[:, None] * duals)

    duals = conjugate_gradients(kernel_times, targets - mean)
    scores = graph.meaning @ (dense.T @ duals) + _NGRAM_WEIGHT * (graph.ngrams @ (sparse.T @ duals))
    return np.asarray(scores + mean, np.float32)


def _dense_ridge(
    graph: NeighbourGraph, rows: NDArray[np.int64], targets: Dense, weights: Dense
) -> Dense:
    features = np.hstack([graph.meaning, 0.7 * graph.wording])
    mean = np.average(targets, axis=0, weights=weights)
    weighted = features[rows].T * weights
    gram = weighted @ features[rows] + np.eye(features.shape[1], dtype=np.float32)
    return np.asarray(features @ np.linalg.solve(gram, weighted @ (targets - mean)) + mean)


def _standard(scores: Dense, above: Dense) -> Dense:
    """Scaled so that a typical text's scores have length 1."""
    squares = scores.var(axis=1) * scores.shape[1]
    return np.asarray(scores / (np.sqrt(np.average(squares, weights=above)) + 1e-9), np.float32)


def _balanced(scores: Dense, shares: Dense, above: Dense, pull: float) -> Dense:
    """A softmax whose columns are scaled part of the way to `shares` (Sinkhorn's iteration)."""
    scores = _standard(scores, above) / _TEMPERATURE
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    scales = np.ones_like(shares)
    for _ in range(20):
        scales = shares * above.sum() / ((above / (odds @ scales)) @ odds)
        scales /= scales.max()
    odds *= scales**pull
    return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)
