"""Infers a text's topic mixture, by the variational E-step of Blei, Ng and Jordan (2003).

It is deterministic, with the same starting point and stopping rule as scikit-learn's.
"""

from typing import Any, cast

import numpy as np
from numba.extending import register_jitable

from classmark.kernels.compiler import Function, kernel, step

MAX_ROUNDS, TOLERANCE = 100, 1e-3
LEAST_PRIOR = 0.01  # `_exp_digamma` is accurate to 1e-8 from here up.
_TINY = float(np.finfo(np.float64).eps)


def _summing(function: Function) -> Function:
    """Like `step`, but lets the compiler reorder sums to vectorise them. Results are repeatable."""
    compile_ = register_jitable(_nrt=False, forceinline=True, fastmath={"contract", "reassoc"})
    return cast(Function, compile_(function))


@step
def _exp_digamma(x: float) -> float:
    """Computes exp(psi(x)) without calling exp or log, so that a loop of these vectorises.

    psi(x) = psi(x + 6) - s, where s is the sum of 1 / (x + i) for i < 6, and
    exp(psi(y + 1/2)) = y + 1/(24 y) - 37/(5760 y^3) + 10313/(2903040 y^5) - ...
    """
    u, y = x * (x + 5), x + 5.5
    product = u * (u + 4) * (u + 6)
    inverse = 1 / (product * y)
    r = product * inverse
    t = (2 * x + 5) * (u * (3 * u + 20) + 24) * y * inverse * (-1 / 1024)
    decay = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    for _ in range(10):  # exp(-s) = exp(-s / 1024) ^ 1024
        decay *= decay
    return decay * (y + r * (1 / 24 - r * r * (37 / 5760 - r * r * (10313 / 2903040))))


@_summing
def _likelihood(belief: Any, topics: Any, word: Any) -> float:
    total = 0.0
    for topic in range(len(belief)):
        total += belief[topic] * topics[word, topic]
    return total


@_summing
def _update(counts: Any, belief: Any, sums: Any, prior: float) -> tuple[float, float]:
    """Updates the topic counts in place. Returns their total, and their total absolute change."""
    total = moved = 0.0
    for topic in range(len(counts)):
        count = belief[topic] * sums[topic] + prior
        total, moved = total + count, moved + abs(count - counts[topic])
        counts[topic], sums[topic] = count, 0.0
    return total, moved


@kernel
def infer(starts: Any, rows: Any, topics: Any, prior: float, once: bool) -> Any:
    """Returns each text's topic counts (gamma), its exp(E[log theta]), and each term's weight.

    `rows` has each term's row of `topics` (words x topics), or -1. Counts include the prior. If
    `once`, all the uses of a word in a text share a weight of 1.
    """
    texts, width = len(starts) - 1, topics.shape[1]
    every, beliefs, sums = np.ones((texts, width)), np.empty((texts, width)), np.zeros(width)
    most, portions = min(len(rows), len(topics)), np.ones(len(rows))
    slots, words, amounts = (
        np.zeros(len(topics), np.int32),
        np.empty(most, np.int64),
        np.empty(most),
    )
    for text in range(texts):
        size, counts, belief, total = 0, every[text], beliefs[text], float(width)
        for row in rows[starts[text] : starts[text + 1]]:
            if row >= 0:
                if slots[row] >= size or words[slots[row]] != row:
                    slots[row], words[size], amounts[size] = size, row, 0.0
                    size += 1
                amounts[slots[row]] += 1
        if once:
            for at in range(starts[text], starts[text + 1]):
                if rows[at] >= 0:
                    portions[at] = 1 / amounts[slots[rows[at]]]
            amounts[:size] = 1
        for _ in range(MAX_ROUNDS):
            scale = 1 / _exp_digamma(total)
            for topic in range(width):
                belief[topic] = scale * _exp_digamma(counts[topic])
            for at in range(size):
                word = np.uint64(words[at])
                share = amounts[at] / (_likelihood(belief, topics, word) + _TINY)
                for topic in range(width):
                    sums[topic] += share * topics[word, topic]
            total, moved = _update(counts, belief, sums, prior)
            if moved < TOLERANCE * width:
                break
    return every, beliefs, portions


@kernel
def credit(owners: Any, rows: Any, topics: Any, beliefs: Any, worth: Any) -> Any:
    """Returns each term's topic responsibilities, summed with the weights that `worth` gives."""
    valued, found = beliefs * worth, np.empty(len(rows))
    for at, text in enumerate(owners):
        whole = _likelihood(beliefs[text], topics, rows[at]) + _TINY
        found[at] = _likelihood(valued[text], topics, rows[at]) / whole
    return found


@kernel
def combine(mixtures: Any, head: Any, bias: Any) -> Any:
    """mixtures @ head.T + bias. BLAS would round differently by the size of the batch."""
    margins = np.empty((len(mixtures), len(head)), np.float32)
    for text, mixture in enumerate(mixtures):
        for label in range(len(head)):
            margins[text, label] = _likelihood(mixture, head, label) + bias[label]
    return margins
