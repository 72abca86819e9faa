"""Co-training (Blum and Mitchell 1998): each view's classifier labels rows for the others'."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax

from classmark.errors import InputError
from classmark_training.teachers.base import Lesson
from classmark_training.teachers.self_training import classify, surest
from classmark_training.teachers.views import Views

# The share of the pool that each round may label. A round starts afresh, so a mistake can lapse.
_SCHEDULE = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7)
# Past this many rows a label, a round gains little from more.
_MAX_A_LABEL = 500
# A pool with fewer rows a label than this need not have the labelled rows' shares.
_MIN_A_LABEL = 5
# With this many labelled rows, their shares count as much as those found in the pool.
_ROWS_FOR_SHARES = 40
_SHARPNESS, _BALANCING_STEPS = 2.0, 20


def applies(views: Views) -> bool:
    return len(views.columns) > 1 or views.embeddings is not None


def _matrices(views: Views) -> list[csr_array]:
    if not applies(views):
        raise InputError(
            "Co-training needs two views of each text. Give --text-column twice, or use an "
            "encoder in place of --encoder none, or choose another --method."
        )
    if len(views.columns) > 1:
        return views.columns
    return [views.ngrams, views.shared("sparse embeddings", lambda: csr_array(views.embeddings))]


def _balanced(logits: NDArray[np.float32], shares: NDArray[np.float64]) -> NDArray[np.float32]:
    """Probabilities that are equally sharp for every view, and whose means are near `shares`.

    Without this, a classifier with few rows gives nearly all of the pool the commonest label.
    """
    sample = len(logits) >= _MIN_A_LABEL * len(shares)
    if sample:
        logits = logits - logits.mean(axis=0)
    logits = logits - logits.mean(axis=1, keepdims=True)
    found = softmax(_SHARPNESS * logits / max(logits.std(), 1e-6), axis=1) + 1e-12
    for _ in range(_BALANCING_STEPS if sample else 0):
        found *= shares / found.mean(axis=0)
        found /= found.sum(axis=1, keepdims=True)
    return np.asarray(found, np.float32)


def _opinion(
    view: csr_array, lesson: Lesson, shares: NDArray[np.float64], taught: NDArray[np.float32] | None
) -> NDArray[np.float32]:
    """Log probabilities for the pool, and zeros where the view is empty."""
    found = np.log(classify(view, lesson, taught)[lesson.unlabelled] + 1e-12)
    seen = np.diff(view.indptr)[lesson.unlabelled] > 0
    found[~seen] = 0
    if seen.any():
        found[seen] = np.log(_balanced(found[seen], shares))
    return np.asarray(found)


def _pool_shares(joint: NDArray[np.float32], lesson: Lesson) -> NDArray[np.float64]:
    """A handful of labelled rows is a poor guide to the labels' shares, so the pool corrects it.

    They are the sizes of k-means clusters of the scores. Counting predictions would only feed a
    classifier's bias back to it.
    """
    scores = joint - joint.mean(axis=1, keepdims=True)
    one_hot = np.eye(joint.shape[1])
    members = one_hot[scores.argmax(axis=1)]
    for _ in range(3):
        sizes = members.sum(axis=0)
        centres = members.T @ scores / np.maximum(sizes, 1)[:, None]
        nearness = scores @ centres.T - (centres**2).sum(axis=1) / 2
        members = one_hot[np.where(sizes > 0, nearness, -np.inf).argmax(axis=1)]
    trust = 1 / (1 + (len(lesson.labelled) / _ROWS_FOR_SHARES) ** 2)
    return np.asarray(trust * members.mean(axis=0) + (1 - trust) * lesson.shares())


def co_training(lesson: Lesson) -> NDArray[np.float32]:
    """The product of the views' probabilities, once they no longer change each other's answers."""
    matrices = _matrices(lesson.views)
    shares = lesson.shares()
    if not len(lesson.unlabelled):
        return np.zeros((0, len(shares)), np.float32)
    opinions = np.array([_opinion(view, lesson, shares, None) for view in matrices])
    scale = min(1, _MAX_A_LABEL * len(shares) / len(lesson.unlabelled))
    for part in _SCHEDULE:
        if part > _SCHEDULE[2]:  # The first rounds' scores are too rough to cluster.
            shares = _pool_shares(opinions.sum(axis=0), lesson)
        before = opinions
        others = softmax(opinions.sum(axis=0) - opinions, axis=2)
        opinions = np.array(
            [
                _opinion(view, lesson, shares, surest(said, shares, part * scale))
                for view, said in zip(matrices, others, strict=True)
            ]
        )
        if (opinions.argmax(axis=2) == before.argmax(axis=2)).all():
            break
    joint = opinions.sum(axis=0)
    return np.asarray(softmax(joint, axis=1) * joint.any(axis=1, keepdims=True), np.float32)
