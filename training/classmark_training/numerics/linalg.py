"""Normalises rows, and reduces their dimensions by truncated SVD."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

Dense = NDArray[np.float32]


def unit(rows: NDArray[np.floating]) -> Dense:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-9), np.float32)


def leading_directions(matrix: csr_array | Dense, most: int, seed: int) -> NDArray[np.floating]:
    """The rows' coordinates along the leading singular vectors, at the matrix's precision."""
    count = min(most, *matrix.shape)
    if not count:
        return np.zeros((matrix.shape[0], 1), np.float32)
    left, sizes, _ = randomized_svd(matrix, count, n_iter=2, random_state=seed)
    return np.asarray(left * sizes)
