"""The M-step: weights under which each page's right spans outscore its other spans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from classmark.kinds.extractor.pages.features import Weights
from classmark.kinds.extractor.pages.kernels import SLOTS
from classmark.kinds.extractor.pages.view import Found

_STEPS = 60
_DECAY = 0.3


class Example(NamedTuple):
    """A training example: some spans of a page. If none is right, the page has no value."""

    features: Found
    right: NDArray[np.bool_]
    weight: float
    # Spans that do not overlap a right one. "No value" should outscore them.
    unrelated: NDArray[np.bool_]


def _matrix(examples: Sequence[Example]) -> tuple[sparse.csr_array, NDArray[np.int64]]:
    """Spans x the features that are in use, and those features' slots."""
    firsts = np.cumsum([0, *(len(example.right) for example in examples)])
    rows = np.concatenate([x.features.owners + at for x, at in zip(examples, firsts, strict=False)])
    slots = np.concatenate([example.features.slots for example in examples])
    used = np.zeros(SLOTS, np.bool_)
    used[slots] = True
    columns = (np.cumsum(used) - 1)[slots]
    return sparse.csr_array((np.ones(len(rows)), (rows, columns))), np.flatnonzero(used)


def fit(examples: Sequence[Example], start: Weights, centre: Weights, absent: float) -> Weights:
    """Maximises the sum of weight x log P(a right span), less decay / 2 x |weights - centre|^2.

    Each page also counts, at `absent` times its weight, as one whose value has been cut out.
    """
    matrix, slots = _matrix(examples)
    transposed = matrix.T.tocsr()
    sizes = [len(example.right) for example in examples]
    owners, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes[:-1]])
    right = np.concatenate([example.right for example in examples])
    unrelated = np.concatenate([example.unrelated for example in examples])
    weights = np.array([example.weight for example in examples])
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
