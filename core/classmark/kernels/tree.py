"""Turns scores into probabilities over a tree of labels. Flat labels are one sibling group."""

from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.compiler import kernel, step
from classmark.kernels.tallies import EVIDENCE, MILLION, SEEN, TAUGHT

# The columns of Tree.groups.
PARENT, FIRST, END, DEPTH = range(4)
CALIBRATION_TERMS = 5


class Tree(NamedTuple):
    groups: Any  # Each run of siblings, parents before their children.
    leaves: Any
    calibration: Any  # For each depth, the five numbers of `_softmax`.


@step
def _exp(x: Any) -> Any:
    """e^x for x from -20 to 0, as (e^(x/32))^32 by Taylor's series, which vectorises."""
    x = max(np.float64(x), -20.0) * (1 / 32)
    y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(5):
        y *= y
    return np.float32(y)


@step
def _softmax(row: Any, share: float, calibration: Any, tally: Any) -> None:
    """Divides the probability `share` among siblings by a calibrated softmax, in place.

    With s(x) = x / (1 + |x|), the log of the sharpness is
        a + b s(best score) + c s(lead over the second) + d (SEEN - 1) + e TAUGHT.
    It is the same for all the siblings, so calibration never changes their order.
    """
    top = second = np.float32(-1e30)
    for node in range(len(row)):
        second, top = max(second, min(row[node], top)), max(top, row[node])
    height, lead = top / (1 + abs(top)), (top - second) / (1 + top - second)
    power = calibration[0] + calibration[1] * height + calibration[2] * lead
    power += calibration[3] * (tally[SEEN] / MILLION - 1) + calibration[4] * tally[TAUGHT]
    sharpness = np.float32(np.exp(power))
    for node in range(len(row)):
        row[node] = _exp(sharpness * (row[node] - top))
    scale = np.float32(share / row.sum())
    for node in range(len(row)):
        row[node] *= scale


@step
def _put_first(row: Any, chosen: int, leaves: Any) -> None:
    """Makes the leaf that was chosen from the top down the most probable leaf too.

    Leaves that beat it are pooled with it at their mean (isotonic regression).
    """
    level, previous = np.float64(row[chosen]), -1.0
    while level > previous:
        previous, total, count = level, np.float64(row[chosen]), 1
        for leaf in leaves:
            if leaf != chosen and row[leaf] > level:
                total += row[leaf]
                count += 1
        level = total / count
    ceiling = np.float32(level * 0.9999)
    for leaf in leaves:
        if leaf != chosen and row[leaf] > ceiling:
            row[chosen] += row[leaf] - ceiling
            row[leaf] = ceiling


@step
def _sum_parents(row: Any, groups: Any) -> None:
    for group in range(len(groups) - 1, 0, -1):
        row[groups[group, PARENT]] = row[groups[group, FIRST] : groups[group, END]].sum()


@step
def to_probabilities(row: Any, tally: Any, tree: Tree) -> None:
    """Turns a text's scores into probabilities in place. With no known word, all leaves tie."""
    groups, chosen = tree.groups, -1
    if not tally[EVIDENCE]:
        row[:] = 1 / len(tree.leaves)
    else:
        for group in range(len(groups)):
            parent, first, end, depth = groups[group]
            if parent == chosen and len(groups) > 1:
                chosen = first
                for node in range(first, end):
                    chosen = node if row[node] > row[chosen] else chosen
            share = 1.0 if parent < 0 else row[parent]
            _softmax(row[first:end], share, tree.calibration[depth], tally)
        if len(groups) > 1:
            _put_first(row, chosen, tree.leaves)
    _sum_parents(row, groups)


@kernel
def least_leads(scores: Any, tree: Tree) -> Any:
    """Returns each text's smallest lead of a label over its siblings, on its way down the tree."""
    leads = np.full(len(scores), np.inf)
    for text, row in enumerate(scores):
        chosen = -1
        for group in range(len(tree.groups)):
            parent, first, end, _ = tree.groups[group]
            if parent == chosen:
                chosen = first + row[first:end].argmax()
                for node in range(first, end):
                    if node != chosen:
                        leads[text] = min(leads[text], row[chosen] - row[node])
    return leads


@kernel
def calibrate(scores: Any, tallies: Any, tree: Tree) -> Any:
    probabilities = scores.astype(np.float32)
    for text in range(len(scores)):
        to_probabilities(probabilities[text], tallies[text], tree)
    return probabilities
