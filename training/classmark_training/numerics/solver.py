"""Linear classifiers by dual coordinate descent, for all labels in one pass over the rows.

Each column minimises |w|^2 / 2 + b^2 / 2 + sum_i cost_i * loss(y_i (w.x_i + b)), as LIBLINEAR does
(Hsieh et al. 2008 for the squared hinge; Yu, Huang and Lin 2011 for the logistic loss). A row's
features are read once for every label, which is where the time is saved.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.kernels.compiler import kernel, step
from classmark.kernels.lanes import LANES, add_rows, add_to_rows, padded
from classmark_training.options import Loss

_MAX_PASSES = 200
_OVERSHOOT = 1.25  # Successive over-relaxation, which saves a sixth of the passes.
# The last few rows leave their mark on the bias, which would shift every score and so skew shares.
# Short steps over this many rows average that out.
_SETTLING_STRIDE, _SETTLING_ROWS = 0.05, 2000
_CACHE_LINE = 64


@dataclass(frozen=True)
class Problem:
    """One-vs-rest targets: sign * score should reach the goal, wherever the sign is not 0."""

    signs: NDArray[np.int8]  # rows x labels
    costs: NDArray[np.floating]  # by row
    boosts: NDArray[np.floating] | None = None  # by label: multiplies the cost where the sign is +1
    goals: NDArray[np.floating] | None = None  # rows x labels; 1 by default
    loss: Loss = "svm"
    intercept: bool = True
    exact: bool = False  # Also penalises scores beyond the goal, as ridge regression does.


def solve(
    features: csr_array,
    problem: Problem,
    seed: int = 0,
    tolerance: float = 0.03,
    dense: NDArray[np.float32] | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Returns weights (features x labels) and biases. `dense` has more features, which come last.

    It stops when the dual's gradient, as a root mean square over the entries that moved, is under
    `tolerance`.
    """
    width = problem.signs.shape[1]
    dense = np.empty((features.shape[0], 0), np.float32) if dense is None else dense
    weights = _aligned_zeros(features.shape[1] + dense.shape[1] + 1, padded(width))
    boosts = np.ones(width) if problem.boosts is None else problem.boosts
    goals = np.ones((1, width)) if problem.goals is None else problem.goals
    _descend(
        features.indptr.astype(np.int64, copy=False),
        features.indices.astype(np.int32, copy=False),
        features.data.astype(np.float32, copy=False),
        np.ascontiguousarray(dense, np.float32),
        np.ascontiguousarray(problem.signs),
        np.ascontiguousarray(goals, np.float32),
        problem.costs.astype(np.float64),
        boosts.astype(np.float64),
        weights,
        problem.loss == "logistic",
        float(problem.intercept),
        -np.inf if problem.exact else 0.0,
        np.random.default_rng(seed),
        tolerance,
    )
    return weights[:-1, :width], weights[-1, :width]


def _aligned_zeros(rows: int, width: int) -> NDArray[np.float32]:
    """Returns a matrix that starts on a cache line, so that no lane straddles two."""
    block = np.zeros(rows * width + _CACHE_LINE, np.float32)
    first = -block.ctypes.data % _CACHE_LINE // block.itemsize
    return block[first : first + rows * width].reshape(rows, width)


@step
def _hinge_step(
    alpha: float, margin: float, norm: float, cost: float, least: float, stride: float
) -> tuple[float, float]:
    """The new dual variable, and the projected gradient that it removes."""
    curvature = norm + 0.5 / cost
    best = max(least, alpha - stride * (margin - 1.0 + 0.5 * alpha / cost) / curvature)
    return best, (best - alpha) * curvature / stride


@step
def _logistic_step(alpha: float, margin: float, norm: float, cost: float) -> tuple[float, float]:
    """Solves t + margin + norm (cost sigmoid(t) - alpha) = 0 by Newton's method.

    The left side is convex below 0 and concave above, so steps from 0 never overshoot.
    """
    logit, share = 0.0, 0.5
    for _ in range(30):
        change = (logit + margin + norm * (cost * share - alpha)) / (
            1.0 + norm * cost * share * (1.0 - share)
        )
        logit -= change
        share = 1.0 / (1.0 + np.exp(-logit))
        if abs(change) < 1e-3:
            break
    return cost * share, (cost * share - alpha) * (norm + 4.0 / cost)


@kernel
def _descend(
    starts: Any,
    columns: Any,
    values: Any,
    dense: Any,
    signs: Any,
    goals: Any,
    costs: Any,
    boosts: Any,
    weights: Any,
    logistic: bool,
    intercept: float,
    least: float,
    random: Any,
    tolerance: float,
) -> None:
    rows, labels = signs.shape
    width = weights.shape[1]
    dense_columns = np.arange(len(weights) - 1 - dense.shape[1], len(weights) - 1).astype(np.int32)
    alphas = np.zeros((rows, labels), np.float32)
    norms = np.full(rows, intercept)
    for row in range(rows):
        for at in range(starts[row], starts[row + 1]):
            norms[row] += values[at] ** 2
        for value in dense[row]:
            norms[row] += value**2
    scores, changes = np.empty(width, np.float32), np.zeros(width, np.float32)
    order: Any = np.flatnonzero(costs > 0)
    stride = _OVERSHOOT
    for _ in range(_MAX_PASSES):
        for at in range(len(order) - 1, 0, -1):
            other = int(random.random() * (at + 1))
            order[at], order[other] = order[other], order[at]
        squares, active = 0.0, 0
        for row in order if stride == _OVERSHOOT else order[:_SETTLING_ROWS]:
            first, end = starts[row], starts[row + 1]
            for label in range(width):
                scores[label] = weights[-1, label]
            add_rows(scores, weights, columns[first:end], values[first:end])
            add_rows(scores, weights, dense_columns, dense[row])
            for lane in range(0, labels, LANES):
                moved = False
                for label in range(lane, min(lane + LANES, labels)):
                    sign, alpha = signs[row, label], float(alphas[row, label])
                    margin, best, gradient = float(sign * scores[label]), alpha, 0.0
                    margin += 1 - goals[min(row, len(goals) - 1), label]
                    cost = costs[row] * boosts[label] if sign > 0 else costs[row]
                    if sign and logistic:
                        best, gradient = _logistic_step(alpha, margin, norms[row], cost)
                    elif sign and (alpha > least or margin < 1):
                        best, gradient = _hinge_step(alpha, margin, norms[row], cost, least, stride)
                    alphas[row, label], changes[label] = best, sign * (best - alpha)
                    squares += gradient**2
                    active += best != alpha
                    moved |= best != alpha
                if moved:
                    for label in range(lane, lane + LANES):
                        weights[-1, label] += intercept * changes[label]
                    add_to_rows(weights, columns[first:end], values[first:end], changes, lane)
                    add_to_rows(weights, dense_columns, dense[row], changes, lane)
        converged = squares <= tolerance**2 * active
        if stride == _SETTLING_STRIDE or (converged and logistic):
            break
        if converged:
            stride = _SETTLING_STRIDE
