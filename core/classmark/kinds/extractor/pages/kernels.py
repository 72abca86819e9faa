"""Compiled loops over a page's tokens. Each takes time in proportion to their number."""

from typing import Any

import numpy as np

from classmark.kernels.compiler import kernel

_BITS = 20
SLOTS, MENTIONS = 1 << _BITS, 8


@kernel
def slots_of(parts: Any, family: int) -> Any:
    """Hashes a features x 3 x rows array of numbers into a rows x features array of slots."""
    slots = np.empty((parts.shape[2], parts.shape[0]), np.int32)
    for feature in range(parts.shape[0]):
        for row in range(parts.shape[2]):
            mixed = np.uint64(64 * family + feature + 1) * np.uint64(0x9E3779B97F4A7C15)
            for place in range(3):
                mixed = (mixed ^ parts[feature, place, row]) * np.uint64(0xBF58476D1CE4E5B9)
                mixed ^= mixed >> np.uint64(29)
            slots[row, feature] = mixed >> np.uint64(64 - _BITS)
    return slots


@kernel
def summed(weights: Any, slots: Any, flip: int) -> Any:
    totals = np.zeros(len(slots))
    for row in range(len(slots)):
        for column in range(slots.shape[1]):
            totals[row] += weights[slots[row, column] ^ flip]
    return totals


@kernel
def best_spans(starts: Any, ends: Any, insides: Any, joints: Any, lengths: Any, most: int) -> Any:
    """The `most` best (first, end) spans, best first. A tie goes to the earlier."""
    scores, spans, count = np.full(most, -np.inf), np.zeros((most, 2), np.int64), 0
    for first in range(len(insides)):
        running = starts[first]
        for end in range(first + 1, min(len(ends), first + len(lengths))):
            running += insides[end - 1]
            score = running + ends[end] + lengths[end - first]
            running += joints[end]
            if score > scores[most - 1]:
                at = most - 1
                while at and scores[at - 1] < score:
                    scores[at] = scores[at - 1]
                    spans[at, 0], spans[at, 1] = spans[at - 1, 0], spans[at - 1, 1]
                    at -= 1
                scores[at], spans[at, 0], spans[at, 1] = score, first, end
                count += 1
    return spans[: min(count, most)]


@kernel
def mentions_of(running: Any, spans: Any, most: int) -> Any:
    """Where each span's first `most` mentions start, padded with -1."""
    sums, inverses = running[0], running[1]
    found = np.full((len(spans), most), -1, np.int64)
    for row in range(len(spans)):
        first, length, count = spans[row, 0], spans[row, 1] - spans[row, 0], 0
        wanted = (sums[first + length] - sums[first]) * inverses[first]
        for start in range(len(sums) - length):
            if (sums[start + length] - sums[start]) * inverses[start] == wanted:
                found[row, count] = start
                count += 1
                if count == most:
                    break
    return found
