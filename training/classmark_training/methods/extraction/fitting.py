"""The M-step: weights under which each page's right spans outscore its other spans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from classmark.kinds.extractor.pages.features import Weights
from classmark.kinds.extractor.pages.kernels import SLOTS
from classmark.kinds.extractor.pages.view import Found

_STEPS, _DECAY = 60, 0.3


class Lesson(NamedTuple):
    """Some spans of a page. If none is right, the page has no value."""

    features: Found
    right: NDArray[np.bool_]
    weight: float
    # Spans that are neither right nor a part of what is. "No value" should outscore them.
    unrelated: NDArray[np.bool_]


def _matrix(lessons: Sequence[Lesson]) -> tuple[sparse.csr_array, NDArray[np.int64]]:
    """Spans x the features that are in use, and those features' slots."""
    firsts = np.cumsum([0, *(len(lesson.right) for lesson in lessons)])
    rows = np.concatenate([x.features.owners + at for x, at in zip(lessons, firsts, strict=False)])
    slots = np.concatenate([lesson.features.slots for lesson in lessons])
    used = np.zeros(SLOTS, np.bool_)
    used[slots] = True
    columns = (np.cumsum(used) - 1)[slots]
    return sparse.csr_array((np.ones(len(rows)), (rows, columns))), np.flatnonzero(used)


def fit(lessons: Sequence[Lesson], start: Weights, centre: Weights, absent: float) -> Weights:
    """Maximises the sum of weight x log P(a right span), less decay / 2 x |weights - centre|^2.

    Each page also counts, at `absent` times its weight, as one whose value has been cut out.
    """
    matrix, slots = _matrix(lessons)
    transposed = matrix.T.tocsr()
    sizes = [len(lesson.right) for lesson in lessons]
    owners, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes[:-1]])
    right = np.concatenate([lesson.right for lesson in lessons])
    unrelated = np.concatenate([lesson.unrelated for lesson in lessons])
    weights = np.array([lesson.weight for lesson in lessons])
    valued = np.logical_or.reduceat(right, firsts)
    # Each term: its spans, the score of "no value" in it, and its factor for each page.
    terms = [
        (np.ones_like(right), np.zeros(len(sizes)), weights),
        (right, np.where(valued, -np.inf, 0.0), -weights),
        (unrelated, np.zeros(len(sizes)), absent * weights),
    ]

    def loss(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores, shift = matrix @ point, point - centre[slots]
        total, slopes = _DECAY / 2 * (shift * shift).sum(), np.zeros(len(scores))
        for chosen, nothing, factors in terms:
            own = np.where(chosen, scores, -np.inf)
            top = np.maximum(np.maximum.reduceat(own, firsts), nothing)
            odds = np.exp(own - top[owners])
            sums = np.add.reduceat(odds, firsts) + np.exp(nothing - top)
            total += (factors * (top + np.log(sums))).sum()
            slopes += odds * (factors / sums)[owners]
        return total, transposed @ slopes + _DECAY * shift

    options = {"maxiter": _STEPS, "ftol": 1e-5}
    best = optimize.minimize(loss, start[slots], jac=True, method="L-BFGS-B", options=options)
    fitted = centre.copy()
    fitted[slots] = best.x
    return fitted
