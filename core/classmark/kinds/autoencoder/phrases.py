"""The recursive autoencoder's forward pass (Socher et al. 2011), for training and serving."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from classmark.kernels.compiler import kernel, step
from classmark.kernels.lanes import add_rows
from classmark.kernels.text.characters import pack
from classmark.kernels.text.terms import is_long_gram, read_grams
from classmark.kernels.text.tokens import FLAGS, MAX_GRAMS, NEGATED, SLOTS, read_tokens, workspace
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.kinds.tokens import WORD_WIDTH, Tokens

WIDTH = WORD_WIDTH  # Of every vector. As a constant, it lets loops unroll into whole registers.
PAIR = 2 * WIDTH
EVERY_ROW = np.arange(PAIR, dtype=np.int32)


class Words(NamedTuple):
    """A batch's distinct words. A word's *pieces* are itself, then its long character n-grams."""

    ids: NDArray[np.int64]  # Each token's word.
    starts: NDArray[np.int64]  # Where each word's pieces start, then where the last ends.
    pieces: NDArray[np.uint64]


class Forest(NamedTuple):
    """A batch's trees. The nodes are all the leaves, then the parents, text by text as merged."""

    vectors: NDArray[np.float32]
    bounds: NDArray[np.int64]  # nodes x (first token, end token)
    owners: NDArray[np.int64]  # Each node's text.
    children: NDArray[np.int64]  # parents x (left, right)
    lengths: NDArray[np.float32]  # Of each parent, before it was scaled to 1.
    roots: NDArray[np.int64]  # -1 for a text without tokens.


def words_of(texts: Sequence[str], tokens: Tokens, featuriser: int = FEATURISER_VERSION) -> Words:
    return Words._make(_words(*pack(texts), tokens.keys, featuriser))


@kernel
def _words(data: bytes, sizes: bytes, keys: Any, featuriser: int) -> Any:
    lengths = np.frombuffer(sizes, np.int64)
    work, seen = workspace(data, lengths, featuriser), {np.uint64(0): -1}
    ids, starts = np.empty(len(keys), np.int64), np.zeros(len(keys) + 1, np.int64)
    pieces = np.empty(2 * MAX_GRAMS, np.uint64)
    at = place = words = filled = 0
    for length in lengths:
        count, at = read_tokens(data, at, length, work)
        for token in range(count):
            ids[place] = seen.setdefault(keys[place], words)
            if ids[place] == words:
                if filled + MAX_GRAMS >= len(pieces):
                    pieces = np.concatenate((pieces, pieces))
                pieces[filled] = keys[place]
                filled += 1
                work.tokens[token, FLAGS] &= ~NEGATED  # Negation is for the tree to learn.
                for gram in work.grams[: read_grams(SLOTS * token, work)]:
                    pieces[filled] = gram
                    filled += is_long_gram(gram)
                words += 1
                starts[words] = filled
            place += 1
    return ids, starts[: words + 1], pieces[:filled]


@kernel
def embed(table: Any, rows: Any, starts: Any) -> Any:
    """Sums the rows of each word's pieces (-1 is no row). Also returns which words are known.

    A word with no row of its own needs two known n-grams and a quarter of them, unlike gibberish.
    """
    vectors = np.zeros((len(starts) - 1, WIDTH), np.float32)
    found = np.zeros(len(vectors), np.bool_)
    for word in range(len(vectors)):
        own, hits = rows[starts[word] : starts[word + 1]], 0
        for row in own:
            if row >= 0:
                hits += 1
                for lane in range(WIDTH):
                    vectors[word, lane] += table[row, lane]
        found[word] = own[0] >= 0 or (hits >= 2 and 4 * hits >= len(own) - 1)
    return vectors, found


@register_jitable(_nrt=False, fastmath=True)  # type: ignore[untyped-decorator]
def dot(left: Any, right: Any) -> Any:
    """A dot product, compiled with fastmath so that its sum can be vectorised."""
    total = np.float32(0)
    for lane in range(WIDTH):
        total += left[lane] * right[lane]
    return total


@step
def _tanh(x: Any) -> Any:
    """Approximates tanh within 1e-4 by Lambert's continued fraction, which vectorises."""
    f = np.float32
    x = min(max(x, f(-4.97)), f(4.97))
    s = x * x
    above = x * (f(135135) + s * (f(17325) + s * (f(378) + s)))
    return above / (f(135135) + s * (f(62370) + s * (f(3150) + s * f(28))))


@step
def _affine(result: Any, matrix: Any, given: Any, size: int) -> None:
    """result = given @ matrix[:size] + matrix[size]"""
    for lane in range(matrix.shape[1]):
        result[lane] = matrix[size, lane]
    add_rows(result, matrix, EVERY_ROW[:size], given)


@step
def _try_pair(left: int, right: int, parent: Any, forest: Forest, coder: Any) -> Any:
    """Encodes two children into `parent`. Returns the reconstruction error, weighted by length."""
    encoder, decoder, pair, rebuilt = coder
    for lane in range(WIDTH):
        pair[lane] = forest.vectors[left, lane]
    for lane in range(WIDTH):
        pair[WIDTH + lane] = forest.vectors[right, lane]
    _affine(parent, encoder, pair, PAIR)
    for lane in range(WIDTH):
        parent[lane] = _tanh(parent[lane])
    length = parent[WIDTH] = np.sqrt(dot(parent, parent) + np.float32(1e-12))
    for lane in range(WIDTH):
        parent[lane] /= length
    _affine(rebuilt, decoder, parent, WIDTH)
    for lane in range(PAIR):
        rebuilt[lane] -= pair[lane]
    first, middle, end = forest.bounds[left, 0], forest.bounds[left, 1], forest.bounds[right, 1]
    errors = dot(rebuilt, rebuilt), dot(rebuilt[WIDTH:], rebuilt[WIDTH:])
    return ((middle - first) * errors[0] + (end - middle) * errors[1]) / (end - first)


@step
def _enter(ranks: Any, count: int, place: int, error: Any) -> None:
    """Enters a pair in the tournament tree, keyed by error and then place, so ties go left."""
    # A NaN or an infinity must still come before the places that hold no pair.
    rank = np.int64(np.float32(error).view(np.int32)) & 0x7FFFFFFF
    _settle(ranks, count + place, rank << 31 | place)


@step
def _settle(ranks: Any, at: int, entry: Any) -> None:
    while at:
        ranks[at] = entry
        entry = min(entry, ranks[at ^ 1])
        at >>= 1


_NO_PAIR = np.iinfo(np.int64).max


@step
def _grow_tree(first: int, count: int, node: int, forest: Forest, coder: Any, work: Any) -> None:
    """Merges the neighbours with the least error until one phrase is left, in O(n log n).

    `phrases` holds each phrase at its first and last token. Each pair is tried once, and kept in
    `tried` at the place where its right half starts.
    """
    phrases, tried, ranks = work
    bounds, leaves = forest.bounds, len(forest.vectors) - len(forest.children)
    ranks[: 2 * count] = _NO_PAIR
    for place in range(count):
        phrases[place] = first + place
        if place:
            error = _try_pair(first + place - 1, first + place, tried[place], forest, coder)
            _enter(ranks, count, place, error)
    for parent in range(node, node + count - 1):
        place = ranks[1] & 0x7FFFFFFF
        left, right = phrases[place - 1], phrases[place]
        _settle(ranks, count + place, _NO_PAIR)
        for lane in range(WIDTH):
            forest.vectors[parent, lane] = tried[place, lane]
        forest.lengths[parent - leaves] = tried[place, WIDTH]
        forest.children[parent - leaves, 0], forest.children[parent - leaves, 1] = left, right
        bounds[parent, 0], bounds[parent, 1] = bounds[left, 0], bounds[right, 1]
        start, end = bounds[left, 0] - first, bounds[right, 1] - first
        phrases[start] = phrases[end - 1] = parent
        for edge in (start, end):
            if 0 < edge < count:
                error = _try_pair(phrases[edge - 1], phrases[edge], tried[edge], forest, coder)
                _enter(ranks, count, edge, error)


@kernel
def grow(words: Any, ids: Any, starts: Any, encoder: Any, decoder: Any) -> Forest:
    """Builds each text's tree greedily. The last row of `encoder` and `decoder` is the bias."""
    counts = starts[1:] - starts[:-1]
    parents = np.maximum(counts - 1, 0).sum()
    total, longest = len(ids) + parents, counts.max() if len(counts) else 0
    forest = Forest(
        np.empty((total, WIDTH), np.float32),
        np.empty((total, 2), np.int64),
        np.empty(total, np.int64),
        np.empty((parents, 2), np.int64),
        np.empty(parents, np.float32),
        np.full(len(counts), -1, np.int64),
    )
    coder = encoder, decoder, np.empty(PAIR, np.float32), np.empty(PAIR, np.float32)
    tried = np.empty((longest, WIDTH + 1), np.float32)
    work = np.empty(longest, np.int64), tried, np.empty(2 * longest, np.int64)
    node = len(ids)
    for text, count in enumerate(counts):
        for leaf in range(starts[text], starts[text + 1]):
            for lane in range(WIDTH):
                forest.vectors[leaf, lane] = words[ids[leaf], lane]
            forest.bounds[leaf, 0], forest.bounds[leaf, 1] = leaf, leaf + 1
            forest.owners[leaf], forest.roots[text] = text, leaf
        if count > 1:
            _grow_tree(starts[text], count, node, forest, coder, work)
            forest.owners[node : node + count - 1] = text
            node += count - 1
            forest.roots[text] = node - 1
    return forest


@kernel
def describe(forest: Forest, nodes: Any) -> Any:
    """Returns each node's features: its vector, then its subtree's sum / sqrt(its nodes)."""
    sums, leaves = forest.vectors.copy(), len(forest.vectors) - len(forest.children)
    for parent in range(len(forest.children)):
        left, right = forest.children[parent, 0], forest.children[parent, 1]
        for lane in range(WIDTH):
            sums[leaves + parent, lane] += sums[left, lane] + sums[right, lane]
    features = np.zeros((len(nodes), PAIR), np.float32)
    for at, node in enumerate(nodes):
        if node >= 0:
            root = np.float32(np.sqrt(2 * (forest.bounds[node, 1] - forest.bounds[node, 0]) - 1))
            for lane in range(WIDTH):
                features[at, lane] = forest.vectors[node, lane]
                features[at, WIDTH + lane] = sums[node, lane] / root
    return features


@kernel
def classify(features: Any, weights: Any) -> Any:
    """Computes linear scores, bias last. BLAS is avoided: its rounding varies by batch size."""
    scores = np.empty((len(features), len(weights)), np.float32)
    for at in range(len(features)):
        for label in range(len(weights)):
            row, own = features[at], weights[label]
            scores[at, label] = dot(row, own) + dot(row[WIDTH:], own[WIDTH:]) + own[PAIR]
    return scores


@kernel
def weigh(forest: Forest, directions: Any) -> Any:
    weights = np.zeros(len(forest.owners))
    for node, text in enumerate(forest.owners):
        for lane in range(WIDTH):
            weights[node] += forest.vectors[node, lane] * directions[text, lane]
    return weights
