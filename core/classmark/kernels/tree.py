"""From scores to probabilities, over a tree of labels. A flat set of labels is a tree of one group."""

from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.compiler import kernel, step

# The columns of Tree.groups.
PARENT, FIRST, END, DEPTH = range(4)


class Tree(NamedTuple):
    groups: Any  # Each run of siblings, parents before their children.
    leaves: Any
    calibration: Any  # Three numbers for each depth.


@step
def _softmax(row: Any, first: int, end: int, share: float, calibration: Any) -> int:
    """Shares `share` among siblings, and returns the best.

    The sharpness is exp(a + b tanh(best score) + c tanh(lead over the second)). It is the same for
    all the siblings, so calibration never changes their order.
    """
    best, second = first, -np.inf
    for node in range(first + 1, end):
        second = max(second, min(row[node], row[best]))
        best = node if row[node] > row[best] else best
    top = row[best]
    sharpness = np.float32(
        np.exp(
            calibration[0] + calibration[1] * np.tanh(top) + calibration[2] * np.tanh(top - second)
        )
    )
    total = 0.0
    for node in range(first, end):
        row[node] = np.exp(max(sharpness * (row[node] - top), np.float32(-30)))
        total += row[node]
    for node in range(first, end):
        row[node] *= np.float32(share / total)
    return best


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
def to_probabilities(row: Any, known: bool, tree: Tree) -> None:
    """Turns one text's scores into probabilities, in place. With nothing known, leaves are equal."""
    groups, chosen = tree.groups, -1
    if not known:
        row[:] = 1 / len(tree.leaves)
    else:
        for group in range(len(groups)):
            parent, first, end, depth = groups[group]
            share = 1.0 if parent < 0 else row[parent]
            best = _softmax(row, first, end, share, tree.calibration[depth])
            chosen = best if parent == chosen else chosen
        if len(groups) > 1:
            _put_first(row, chosen, tree.leaves)
    _sum_parents(row, groups)


@kernel
def calibrate(scores: Any, known: Any, tree: Tree) -> Any:
    probabilities = scores.astype(np.float32)
    for text in range(len(scores)):
        to_probabilities(probabilities[text], known[text], tree)
    return probabilities


@kernel
def rank(probabilities: Any, leaves: Any, paths: Any, count: int) -> Any:
    """Each text's `count` most probable leaves, and their probabilities then its best path's."""
    top = np.empty((len(probabilities), count), np.int64)
    values = np.zeros((len(probabilities), count + paths.shape[1]))
    for text, row in enumerate(probabilities):
        for seen, leaf in enumerate(leaves):
            place = min(seen, count)
            while place and row[leaf] > row[top[text, place - 1]]:
                if place < count:
                    top[text, place] = top[text, place - 1]
                place -= 1
            if place < count:
                top[text, place] = leaf
        for place in range(values.shape[1]):
            node = top[text, place] if place < count else paths[top[text, 0], place - count]
            values[text, place] = min(1.0, np.rint(np.float64(row[node]) * 1e6) / 1e6)
    return top, values
