"""Decides each text's answer, and whether and why a person should review it."""

from typing import Any

import numpy as np

from classmark.kernels.compiler import step
from classmark.kernels.tallies import CONFIDENCE, EVIDENCE, MILLION, SCOPE, SEEN, WORDS

# Why a text is for review, or DECIDED if it is not. An ALERT is followed by one for each node.
DECIDED, BLANK, UNREADABLE, UNFAMILIAR, DOUBTFUL, UNUSUAL, ALERT = range(7)
# The places in a packed `ReviewRule`. From ALERTS on, it has pairs of a node and a probability.
THRESHOLD, DEPTH, MIN_SCOPE, MIN_SEEN, MIN_FIT, ALERTS = range(6)
# A text's fit is its SEEN share times its probability to this power.
FIT_POWER = 3


@step
def millionths(probability: Any) -> int:
    """A probability as a reply gives it. Rules are applied to this, so that the two agree."""
    return min(MILLION, int(np.rint(np.float64(probability) * MILLION)))


@step
def confidence(row: Any, tally: Any, node: int) -> float:
    return float((tally[CONFIDENCE] or millionths(row[node])) / MILLION)


@step
def _sure_node(row: Any, tally: Any, best: int, paths: Any, rule: Any) -> int:
    """Returns the best leaf if it reaches the threshold, and else -1.

    A rule with a depth backs off to the deepest ancestor, within it, that reaches the threshold.
    """
    if not rule[DEPTH]:
        return best if confidence(row, tally, best) >= rule[THRESHOLD] else -1
    for level in range(int(rule[DEPTH]) - 1, -1, -1):
        node: int = paths[best, level]
        if node >= 0 and confidence(row, tally, node) >= rule[THRESHOLD]:
            return node
    return -1


@step
def _alert(row: Any, node: int, paths: Any, rule: Any) -> int:
    """Returns a node that the answer leaves out though it reaches its probability, or -1."""
    for at in range(ALERTS, len(rule), 2):
        other = int(rule[at])
        if millionths(row[other]) / MILLION >= rule[at + 1]:
            given = False
            for level in range(paths.shape[1]):
                given |= paths[node, level] == other
            if not given:
                return other
    return -1


@step
def judge(row: Any, tally: Any, best: int, paths: Any, rule: Any) -> tuple[int, int]:
    """Returns the node to answer with, and why it is for review. `best` is the likeliest leaf."""
    seen = tally[SEEN] / MILLION
    if not tally[EVIDENCE]:
        return best, UNREADABLE if tally[WORDS] else BLANK
    if tally[SCOPE] / MILLION < rule[MIN_SCOPE] or seen < rule[MIN_SEEN]:
        return best, UNFAMILIAR
    node = _sure_node(row, tally, best, paths, rule)
    if node < 0:
        return best, DOUBTFUL
    if seen * confidence(row, tally, node) ** FIT_POWER < rule[MIN_FIT]:
        return best, UNUSUAL
    other = _alert(row, node, paths, rule)
    return (node, DECIDED) if other < 0 else (best, ALERT + other)
