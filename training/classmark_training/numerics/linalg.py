"""Small pieces of linear algebra: unit rows, truncated SVD and conjugate gradients."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

Dense = NDArray[np.float32]


def unit(rows: NDArray[np.floating]) -> Dense:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-9), np.float32)


def conjugate_gradients(
    times: Callable[[Dense], Dense], targets: Dense, diagonal: Dense | float = 1.0
) -> Dense:
    """Solves `times(x) = targets` for all columns at once. The matrix's `diagonal` speeds it up."""
    solution, residual = np.zeros_like(targets), targets.copy()
    direction = residual / diagonal
    size = (residual * direction).sum(axis=0)
    enough = 1e-4 * size.sum()
    for _ in range(100):
        image = times(direction)
        step = size / ((direction * image).sum(axis=0) + 1e-20)
        solution += step * direction
        residual -= step * image
        scaled = residual / diagonal
        size, before = (residual * scaled).sum(axis=0), size
        if size.sum() <= enough:
            break
        direction = scaled + size / (before + 1e-20) * direction
    return solution


def leading_directions(matrix: csr_array | Dense, most: int, seed: int) -> NDArray[np.floating]:
    """The rows' coordinates along the leading singular vectors, at the matrix's precision."""
    count = min(most, *matrix.shape)
    if not count:
        return np.zeros((matrix.shape[0], 1), np.float32)
    left, sizes, _ = randomized_svd(matrix, count, n_iter=2, random_state=seed)
    return np.asarray(left * sizes)
