"""Collapsed Gibbs sampling for the Author-Recipient-Topic model (McCallum et al. 2005).

Each word has a topic z and one of its message's sender-recipient pairs x, with the weight
(n[x, z] + alpha[z]) / (n[x] + sum(alpha)) * (m[w, z] + beta) / (m[z] + V beta). Drawing both at
once costs recipients x topics. Here a Metropolis step moves x and a Gibbs step draws z, which
has the same stationary distribution and costs the same for any number of recipients.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from classmark.kernels.compiler import kernel

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

SWEEPS = 300
_ROUND = 10  # Sweeps between updates of the priors, and between the samples that are averaged.
_MIN_PRIOR = 1e-3
_MAX_BETA = 0.1  # The paper's value, and the starting one.


@dataclass(frozen=True)
class Ragged:
    """For each message, the ids from `starts[message]` to `starts[message + 1]`."""

    starts: NDArray[np.int64]
    ids: Ints
    width: int  # Every id is below it.

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts)


@dataclass(frozen=True)
class Counts:
    """Words counted by topic, as the mean of the late samples."""

    pairs: Floats  # pairs x topics
    words: Floats  # words x topics
    alpha: Floats
    beta: float


@kernel
def _sweep(
    starts: NDArray[np.int64],
    words: Ints,
    pair_starts: NDArray[np.int64],
    pairs: Ints,
    topic_of: Ints,
    pair_of: Ints,
    by_pair: Ints,
    by_word: Ints,
    alpha: Floats,
    beta: np.float32,
    draws: Floats,
) -> None:
    count, prior = len(alpha), alpha.sum()
    in_pair, in_topic = by_pair.sum(axis=1), by_word.sum(axis=0) + len(by_word) * beta
    scale, weights = (1 / in_topic).astype(np.float32), np.empty(count, np.float32)
    for message in range(len(starts) - 1):
        first, choices = pair_starts[message], pair_starts[message + 1] - pair_starts[message]
        for at in range(starts[message], starts[message + 1]):
            word, topic, pair = words[at], topic_of[at], pair_of[at]
            by_pair[pair, topic] -= 1
            by_word[word, topic] -= 1
            in_pair[pair] -= 1
            in_topic[topic] -= 1
            scale[topic] = 1 / in_topic[topic]
            if choices > 1:
                other = pairs[first + int(np.float64(draws[at, 0]) * choices)]
                here = (by_pair[pair, topic] + alpha[topic]) / (in_pair[pair] + prior)
                there = (by_pair[other, topic] + alpha[topic]) / (in_pair[other] + prior)
                if draws[at, 1] * here < there:
                    pair = other
            for z in range(count):  # Apart from the running sum, so that it is vectorised.
                share = np.float32(by_pair[pair, z]) + alpha[z]
                weights[z] = share * (np.float32(by_word[word, z]) + beta) * scale[z]
            total = np.float32(0)
            for z in range(count):
                total += weights[z]
                weights[z] = total
            goal, topic = draws[at, 2] * total, 0
            for z in range(count - 1):
                topic += weights[z] <= goal
            topic_of[at], pair_of[at] = topic, pair
            by_pair[pair, topic] += 1
            by_word[word, topic] += 1
            in_pair[pair] += 1
            in_topic[topic] += 1
            scale[topic] = 1 / in_topic[topic]


def _tally(rows: Ints, topics: Ints, shape: tuple[int, int]) -> Ints:
    counts = np.zeros(shape, np.int32)
    np.add.at(counts, (rows, topics), 1)
    return counts


def _refit_alpha(alpha: Floats, by_pair: Ints) -> Floats:
    """Minka's fixed point for the prior of a Dirichlet-multinomial."""
    rows, topics = by_pair.nonzero()
    counts, sizes = by_pair[rows, topics], by_pair.sum(axis=1)
    for _ in range(3):
        gains = digamma(counts + alpha[topics]) - digamma(alpha)[topics]
        spread = (digamma(sizes + float(alpha.sum())) - digamma(float(alpha.sum()))).sum()
        alpha = np.maximum(alpha * np.bincount(topics, gains, len(alpha)) / spread, _MIN_PRIOR)
    return alpha.astype(np.float32)


def _refit_beta(beta: float, by_word: Ints) -> np.float32:
    """Minka's fixed point for a symmetric prior on each topic's words."""
    counts, sizes, width = by_word[by_word > 0], by_word.sum(axis=0), len(by_word)
    for _ in range(3):
        gains = (digamma(counts + beta) - digamma(beta)).sum()
        spread = (digamma(sizes + width * beta) - digamma(width * beta)).sum()
        beta = min(max(beta * gains / (width * spread), _MIN_PRIOR), _MAX_BETA)
    return np.float32(beta)


def sample(words: Ragged, pairs: Ragged, count: int, seed: int, sweeps: int = SWEEPS) -> Counts:
    """Runs the sampler. Each message needs a pair. One for each sender gives author-topic LDA."""
    random = np.random.default_rng(seed)
    sizes = words.sizes
    places = np.repeat(pairs.starts[:-1], sizes) + random.integers(np.repeat(pairs.sizes, sizes))
    pair_of, topic_of = pairs.ids[places], random.integers(count, size=len(places), dtype=np.int32)
    by_pair = _tally(pair_of, topic_of, (pairs.width, count))
    by_word = _tally(words.ids, topic_of, (words.width, count))
    alpha = np.full(count, 0.1, np.float32)
    beta = np.float32(_MAX_BETA)
    draws = np.empty((len(places), 3), np.float32)
    pair_sum, word_sum = np.zeros(by_pair.shape, np.float32), np.zeros(by_word.shape, np.float32)
    mail = words.starts, words.ids, pairs.starts, pairs.ids
    kept = 0
    for left in reversed(range(sweeps)):
        random.random(dtype=np.float32, out=draws)
        _sweep(*mail, topic_of, pair_of, by_pair, by_word, alpha, beta, draws)
        if left % _ROUND == 0 and left < sweeps * 5 / 6:
            alpha, beta = _refit_alpha(alpha, by_pair), _refit_beta(float(beta), by_word)
            if left < sweeps / 3:
                pair_sum += by_pair
                word_sum += by_word
                kept += 1
    order = np.argsort(-word_sum.sum(axis=0), kind="stable")
    pair_sum /= kept
    word_sum /= kept
    return Counts(pair_sum[:, order], word_sum[:, order], alpha[order], float(beta))
