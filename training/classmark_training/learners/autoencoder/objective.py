"""The objective that L-BFGS minimises for the autoencoder: the chunks' losses plus weight decay.

Weights decay towards a *prior* network, not towards 0. Parents are normalised, so around 0 the word
vectors could shrink at no cost, and decay would not regularise anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.kinds.autoencoder.phrases import PAIR, WIDTH
from classmark_training.learners.autoencoder.backpropagation import (
    Chunk,
    Floats,
    Network,
    loss_and_gradient,
)
from classmark_training.numerics.parallel import in_parallel

# In the order of `Network`. The loss is a sum over texts, so these matter less with more data.
_DECAYS = (8.0, 1e4, 10.0, 1e5, 1e3)
_GAIN = 2.0  # The length of a label's direction.
_SPREAD = 0.01  # The standard deviation of the random start.
_MIN_FOR_THREADS = 8  # Chunks.


@dataclass(frozen=True)
class Objective:
    """The loss and gradient at a point: the weights' offsets from the prior, preconditioned."""

    chunks: Sequence[Chunk]
    spelling: csr_array  # words x parameters
    start: Floats  # The words' prior.

    @cached_property
    def _shapes(self) -> list[tuple[int, int]]:
        labels = len(self.chunks[0].targets)
        coders = [(PAIR + 1, WIDTH), (WIDTH + 1, PAIR)]
        return [(self.spelling.shape[1], WIDTH), *coders, (labels, WIDTH + 1), (labels, PAIR + 1)]

    def split(self, weights: Floats) -> Network:
        """Views of a vector's parts. `words` has a row for each parameter of the spelling."""
        ends = np.cumsum([a * b for a, b in self._shapes])
        return Network(*map(np.reshape, np.split(weights, ends[:-1]), self._shapes))

    @cached_property
    def _decays(self) -> Floats:
        decays = np.repeat(np.array(_DECAYS, np.float32), [a * b for a, b in self._shapes])
        network = self.split(decays)
        network.softmax[:, -1] = network.classifier[:, -1] = 1  # Barely restrain the biases.
        return decays

    @cached_property
    def _prior(self) -> Floats:
        """The prior network: a parent is its children's mean, and each label has a direction."""
        prior = np.zeros_like(self._decays)
        network = self.split(prior)
        network.encoder[:-1, 1:] = np.vstack([np.eye(WIDTH)[:, 1:] / 2] * 2)
        network.encoder[-1, 0] = 1  # The first dimension is constant.
        directions = np.eye(len(network.softmax), WIDTH - 1)
        if len(directions) >= WIDTH:  # Too many for a lane each.
            directions = np.random.default_rng(0).normal(size=directions.shape)
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        network.softmax[:, 1:-1] = network.classifier[:, WIDTH + 1 : -1] = _GAIN * directions
        return prior

    @cached_property
    def _scales(self) -> Floats:
        """The preconditioner, 1 / sqrt(curvature), from how many tokens use each weight."""
        counts = np.zeros(len(self.start))
        for chunk in self.chunks:
            weights = chunk.weights.repeat(np.diff(chunk.starts))
            counts[chunk.words] += np.bincount(chunk.ids, weights)
        uses = np.full(len(self._decays), counts.sum() / 10, np.float32)
        self.split(uses).words[:] = (self.spelling.power(2).T @ counts)[:, None]
        return np.asarray((self._decays + 2 * uses) ** -0.5, np.float32)

    def first_point(self, seed: int) -> NDArray[np.float64]:
        return np.random.default_rng(seed).normal(0, _SPREAD, len(self._scales)) / self._scales

    def network(self, point: NDArray[np.float64]) -> Network:
        return self.split(self._prior + point.astype(np.float32) * self._scales)

    def __call__(self, point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        distances = point.astype(np.float32) * self._scales
        gradient = self._decays * distances
        loss = float((gradient * distances).sum(dtype=np.float64)) / 2
        network, total = self.split(self._prior + distances), self.split(gradient)
        network = network._replace(words=self.start + self.spelling @ network.words)
        work = partial(loss_and_gradient, network)
        words = np.zeros_like(self.start)
        threaded = len(self.chunks) >= _MIN_FOR_THREADS
        results = in_parallel(work, self.chunks) if threaded else map(work, self.chunks)
        for chunk, (part, found) in zip(self.chunks, results, strict=True):
            loss += part
            words[chunk.words] += found.words
            for matrix, more in zip(total[1:], found[1:], strict=True):
                matrix += more
        total.words[:] += self.spelling.T @ words
        return loss, (gradient * self._scales).astype(np.float64)
