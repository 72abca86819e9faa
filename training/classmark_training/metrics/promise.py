"""Works out from held-out rows what precision a version can promise (see `classmark.promise`)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.replies import Replies, ReviewRule

_THRESHOLDS = 200
# One-sided. It is stricter than 5% because the lowest passing threshold is picked among many.
_RISK = 0.025


def fit_promise(
    scores: Scores, nodes: NDArray[np.int64], labels: LabelSet
) -> dict[str, NDArray[Any]]:
    """Tabulates thresholds with their coverage and a Clopper-Pearson lower bound on precision.

    Answers go only as deep as most rows are labelled, since no deeper one could be checked.
    """
    reach = np.where(np.isin(nodes, labels.leaves), labels.depth, labels.depths[nodes])
    depth = int(np.sort(reach)[len(reach) // 2])
    rows = np.flatnonzero(reach >= depth)
    scores = scores.take(rows)
    truth = labels.path_table[nodes[rows]]
    replies = Replies(labels)
    confidences = [
        replies.decide(scores, ReviewRule(0.0, level + 1)).probabilities for level in range(depth)
    ]
    thresholds = np.unique(np.quantile(confidences, np.linspace(0, 1, _THRESHOLDS), method="lower"))
    table = []
    for threshold in thresholds.tolist():
        answers, _, review = replies.decide(scores, ReviewRule(threshold, depth))
        decided = ~review & scores.known
        right = int((truth[decided] == answers[decided, None]).any(axis=1).sum())
        bound = betaincinv(right, decided.sum() - right + 1, _RISK) if right else 0.0
        table.append((threshold, bound, decided.mean()))
    return {"promise": np.array(table, np.float64), "promise_depth": np.array([depth], np.int64)}
