"""The autoencoder's loss on a chunk of texts, and its gradient through the trees.

Only the walk down a tree is sequential. All the rest is one matrix product for the whole chunk.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.kernels.compiler import kernel
from classmark.kernels.lanes import add_rows
from classmark.kinds.autoencoder.phrases import EVERY_ROW, PAIR, WIDTH, Forest, describe, dot, grow

Floats = NDArray[np.float32]
# The paper's balance between reconstruction and the softmax at every node.
RECONSTRUCTION = 0.2


class Network(NamedTuple):
    """Weights or gradients. Biases are the last row, or in the two classifiers the last column."""

    words: Floats
    encoder: Floats
    decoder: Floats
    softmax: Floats  # Classifies every node.
    classifier: Floats  # Classifies a whole text.


@dataclass(frozen=True)
class Chunk:
    """Texts with at least one token each."""

    words: NDArray[np.int64]  # The chunk's words, as rows of `Network.words`.
    ids: NDArray[np.int64]  # Each token, as a place in `words`.
    starts: NDArray[np.int64]
    weights: Floats
    targets: Floats  # labels x texts. An unlabelled text has zeros.


def loss_and_gradient(network: Network, chunk: Chunk) -> tuple[float, Network]:
    """Runs backpropagation on a chunk. The gradient's `words` has rows only for `chunk.words`."""
    words = network.words[chunk.words]
    forest = grow(words, chunk.ids, chunk.starts, network.encoder, network.decoder)
    leaves = len(chunk.ids)
    owners = forest.owners
    parents = forest.vectors[leaves:]
    pairs = forest.vectors.take(forest.children, axis=0).reshape(-1, PAIR)
    targets = chunk.targets * chunk.weights
    # Down-weight long phrases, or the model would memorise them. Their words already count.
    shares = (1 - RECONSTRUCTION) / np.diff(forest.bounds).ravel().astype(np.float32) ** 2
    at_nodes, softmax, deltas = _cross_entropy(
        network.softmax, forest.vectors, shares * targets.take(owners, axis=1)
    )
    at_roots, classifier, described = _cross_entropy(
        network.classifier, describe(forest, forest.roots), targets
    )
    deltas[forest.roots] += described[:, :WIDTH]
    sums = described[:, WIDTH:] / np.sqrt(2 * np.diff(chunk.starts) - 1, dtype=np.float32)[:, None]
    deltas += sums.take(owners, axis=0)
    misses = parents @ network.decoder[:-1]
    error = _reconstruct(misses, network.decoder[-1], forest, chunk.weights, deltas)
    deltas[leaves:] += misses @ network.decoder[:-1].T
    inner = _descend(forest, np.ascontiguousarray(network.encoder[:-1].T), deltas)
    tokens = csr_array((np.ones(leaves, np.float32), chunk.ids, np.arange(leaves + 1)))
    encoder, decoder = _outer(pairs, inner), _outer(parents, misses)
    gradient = Network(tokens.T @ deltas[:leaves], encoder, decoder, softmax, classifier)
    return error + at_nodes + at_roots, gradient


def _outer(inputs: Floats, deltas: Floats) -> Floats:
    """An affine map's gradient, with the bias as its last row."""
    return np.vstack((inputs.T @ deltas, np.ones(len(deltas), np.float32) @ deltas))


def _cross_entropy(
    weights: Floats, inputs: Floats, targets: Floats
) -> tuple[float, Floats, Floats]:
    """The loss, and its gradients by the weights and the inputs. `targets` are weighted."""
    scores = weights[:, :-1] @ inputs.T + weights[:, -1:]
    scores -= scores.max(axis=0)
    shares = np.exp(scores)
    totals = shares.sum(axis=0)
    loss = (targets * (np.log(totals) - scores)).sum(dtype=np.float64)
    deltas = (shares * (targets.sum(axis=0) / totals) - targets).T
    return float(loss), _outer(inputs, deltas).T, deltas @ weights[:, :-1]


@kernel
def _reconstruct(rebuilt: Any, bias: Any, forest: Forest, weights: Any, deltas: Any) -> float:
    """Returns the reconstruction error. Turns `rebuilt` into its gradient, and adds to `deltas`."""
    sizes, total = forest.bounds[:, 1] - forest.bounds[:, 0], 0.0
    leaves, miss = len(sizes) - len(rebuilt), np.empty(WIDTH, np.float32)
    for parent in range(len(rebuilt)):
        weight = RECONSTRUCTION * weights[forest.owners[leaves + parent]] / sizes[leaves + parent]
        for side in range(2):
            child, at = forest.children[parent, side], np.uint64(side * WIDTH)
            share = np.float32(weight * sizes[child])
            for lane in range(np.uint64(WIDTH)):
                miss[lane] = rebuilt[parent, at + lane] + bias[at + lane]
                miss[lane] -= forest.vectors[child, lane]
            total += share * dot(miss, miss)
            for lane in range(np.uint64(WIDTH)):
                rebuilt[parent, at + lane] = (share + share) * miss[lane]
                deltas[child, lane] -= (share + share) * miss[lane]
    return total


@kernel
def _descend(forest: Forest, transposed: Any, deltas: Any) -> Any:
    """Backpropagates `deltas` down the trees. Returns each parent's gradient before its tanh."""
    inner, pair = np.empty((len(forest.children), WIDTH), np.float32), np.empty(PAIR, np.float32)
    leaves = len(deltas) - len(inner)
    for parent in range(len(inner) - 1, -1, -1):
        vector, delta = forest.vectors[leaves + parent], deltas[leaves + parent]
        along, length = dot(vector, delta), forest.lengths[parent]
        for lane in range(WIDTH):
            slope = np.float32(1) - (vector[lane] * length) ** 2
            inner[parent, lane] = (delta[lane] - along * vector[lane]) * slope / length
        pair[:] = 0
        add_rows(pair, transposed, EVERY_ROW[:WIDTH], inner[parent])
        for side in range(2):
            child = forest.children[parent, side]
            for lane in range(WIDTH):
                deltas[child, lane] += pair[side * WIDTH + lane]
    return inner
