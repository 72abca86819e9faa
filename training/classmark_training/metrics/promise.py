"""Works out from held-out rows what a version can promise (see `classmark.promise`)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from classmark.kernels.tallies import MILLION
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.promise import NODE
from classmark.replies import Replies
from classmark.review import Limits

_THRESHOLDS, _RECALLS = 200, 40
# One-sided. For precision it is stricter, because the lowest passing threshold is one of many.
_PRECISION_RISK, _RECALL_RISK = 0.025, 0.05
# Says whether each row is right, given the node that it was answered with.
Checker = Callable[[NDArray[np.int64]], NDArray[np.bool_]]


def fit_precision(
    scores: Scores, is_right: Checker, labels: LabelSet, limits: Limits, depth: int = 1
) -> dict[str, NDArray[Any]]:
    """Tabulates thresholds with their coverage and a Clopper-Pearson lower bound on precision."""
    replies = Replies(labels)
    confidences = [replies.confidences(scores, level + 1) for level in range(depth)]
    thresholds = np.unique(np.quantile(confidences, np.linspace(0, 1, _THRESHOLDS), method="lower"))
    table = []
    for threshold in thresholds.tolist():
        decisions = replies.decide(scores, limits.rule(threshold, depth))
        decided = ~decisions.review
        right = int(is_right(decisions.nodes)[decided].sum())
        bound = betaincinv(right, decided.sum() - right + 1, _PRECISION_RISK) if right else 0.0
        table.append((threshold, bound, decided.mean()))
    return {"promise": np.array(table, np.float64), "promise_depth": np.array([depth], np.int64)}


def fit_promises(
    scores: Scores, nodes: NDArray[np.int64], labels: LabelSet, limits: Limits
) -> dict[str, NDArray[Any]]:
    """Fits both promises to rows of one label. A node of -1 is out of scope, and so never right.

    Answers go only as deep as most rows are labelled, since no deeper one could be checked.
    """
    truth = np.where(nodes[:, None] < 0, -1, labels.path_table[nodes])
    reach = np.where(np.isin(nodes, [-1, *labels.leaves]), labels.depth, labels.depths[nodes])
    depth = int(np.median(reach[nodes >= 0]) + 0.5)
    rows = np.flatnonzero(reach >= depth)

    def is_right(answers: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.asarray((truth[rows] == answers[:, None]).any(axis=1))

    precision = fit_precision(scores.take(rows), is_right, labels, limits, depth)
    return precision | {"promise_recall": _fit_recalls(scores, truth)}


def _fit_recalls(scores: Scores, truth: NDArray[np.int64]) -> NDArray[np.float64]:
    """Tabulates each label's lowest probabilities on its own rows, with a lower bound on recall."""
    # A text with no label goes to review at any threshold.
    chances = np.where(scores.known[:, None], scores.probabilities, 1)
    tables = [np.empty((0, 4))]
    for node in np.unique(truth[truth >= 0]).tolist():
        every = np.rint(chances[:, node].astype(np.float64) * MILLION) / MILLION
        own = np.sort(every[(truth == node).any(axis=1)])
        missed = np.unique(np.geomspace(1, len(own) / 2 + 1, _RECALLS).astype(int)) - 1
        bounds = betaincinv(len(own) - missed, missed + 1, _RECALL_RISK)
        to_read = 1 - np.searchsorted(np.sort(every), own[missed]) / len(every)
        tables.append(np.column_stack([own[missed], bounds, to_read, np.full(len(missed), node)]))
    return np.vstack(tables)


def carried_recalls(table: NDArray[np.float64], old: LabelSet, new: LabelSet) -> NDArray[Any]:
    """Renumbers a table of recalls for another label set."""
    moved = table.copy()
    moved[:, NODE] = [new.index.get(old.ids[int(node)], -1) for node in table[:, NODE]]
    return moved
