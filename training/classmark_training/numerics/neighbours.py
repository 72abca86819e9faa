"""Nearest-neighbour search: exact on small inputs, and approximate on large ones."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from classmark.kernels.compiler import kernel

Matrix: TypeAlias = csr_array | NDArray[np.floating]
Neighbours = tuple[NDArray[np.int64], NDArray[np.float32]]

# Sparse search is exact up to this many multiplications. Above it, each row gets a budget.
_MAX_EXACT_PRODUCTS, _PRODUCTS_A_ROW = 1_500_000_000, 30_000
# Dense search is exact up to this many rows. Above it, random projection trees are used.
_MAX_EXACT_ROWS = 16_000
_TREES, _LEAF_SIZE = 10, 1500
_BLOCK_CELLS = 1 << 22


def nearest(matrix: Matrix, k: int, seed: int = 0) -> Neighbours:
    """Returns the indices and cosines of each row's k nearest rows, nearest first.

    Rows must have length 1 or 0. A row is never its own neighbour, so k is cut to the number of
    other rows. The cosines are exact even when the search is approximate.
    """
    count = matrix.shape[0]
    k = max(0, min(k, count - 1))
    if not k:
        return np.zeros((count, 0), np.int64), np.zeros((count, 0), np.float32)
    if issparse(matrix):
        return _sparse(csr_array(matrix, dtype=np.float32), k)
    dense = np.ascontiguousarray(matrix, np.float32)
    return _exact(dense, k) if count <= _MAX_EXACT_ROWS else _forest(dense, k, seed)


def _best(indices: NDArray[np.int64], cosines: NDArray[np.float32], k: int) -> Neighbours:
    order = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(cosines, order, 1)


def best_distinct(indices: NDArray[np.int64], cosines: NDArray[np.float32], k: int) -> Neighbours:
    """Keeps each row's k nearest candidates, counting a repeated one once."""
    order = np.argsort(indices, axis=1, kind="stable")
    indices, cosines = np.take_along_axis(indices, order, 1), np.take_along_axis(cosines, order, 1)
    cosines[:, 1:][indices[:, 1:] == indices[:, :-1]] = -np.inf
    return _best(indices, cosines, k)


def _exact(matrix: NDArray[np.float32], k: int) -> Neighbours:
    count = len(matrix)
    indices, cosines = np.empty((count, k), np.int64), np.empty((count, k), np.float32)
    for rows in np.array_split(np.arange(count), 1 + count * count // _BLOCK_CELLS):
        block = matrix[rows] @ matrix.T
        block[np.arange(len(rows)), rows] = -np.inf
        top = np.argpartition(block, -k, axis=1)[:, -k:]
        indices[rows], cosines[rows] = _best(top, np.take_along_axis(block, top, 1), k)
    return indices, cosines


def _leaves(
    matrix: NDArray[np.float32], rows: NDArray[np.int64], most: int, random: np.random.Generator
) -> Iterator[NDArray[np.int64]]:
    """Yields a random projection tree's leaves, splitting along directions of wide spread."""
    if len(rows) <= most:
        yield rows
        return
    sample = matrix[random.choice(rows, 64)]
    sample -= sample.mean(axis=0)
    direction = sample.T @ np.sign(sample @ sample[0])
    blocks = np.array_split(rows, 1 + len(rows) // most)
    order = np.argsort(np.concatenate([matrix[block] @ direction for block in blocks]))
    for half in np.array_split(rows[order], 2):
        yield from _leaves(matrix, half, most, random)


def _forest(matrix: NDArray[np.float32], k: int, seed: int) -> Neighbours:
    count = len(matrix)
    random = np.random.default_rng(seed)
    indices, cosines = np.full((count, k), -1, np.int64), np.full((count, k), -np.inf, np.float32)
    for _ in range(_TREES):
        for rows in _leaves(matrix, np.arange(count), max(_LEAF_SIZE, 4 * k), random):
            found, near = _exact(matrix[rows], k)
            both, near = np.hstack([indices[rows], rows[found]]), np.hstack([cosines[rows], near])
            indices[rows], cosines[rows] = best_distinct(both, near, k)
    return indices, cosines


def _sparse(matrix: csr_array, k: int) -> Neighbours:
    holders = matrix.tocsc()
    exact = (np.diff(holders.indptr).astype(np.float64) ** 2).sum() <= _MAX_EXACT_PRODUCTS
    budget = _MAX_EXACT_PRODUCTS if exact else _PRODUCTS_A_ROW
    shortlist = k if exact else min(2 * k + 40, matrix.shape[0] - 1)
    arrays = [
        (m.indptr.astype(np.int64), m.indices.astype(np.int32, copy=False).view(np.uint32), m.data)
        for m in (matrix, holders)
    ]
    found: Neighbours = _search(*arrays[0], *arrays[1], k, shortlist, budget)
    return found


@kernel
def _search(
    starts: Any,
    columns: Any,
    values: Any,
    holder_starts: Any,
    holders: Any,
    held: Any,
    k: int,
    shortlist: int,
    budget: int,
) -> Any:
    """Accumulates dot products through an inverted index, then reranks a shortlist exactly.

    Each row spends its budget first on features that have a high weight and occur in few rows.
    """
    count = len(starts) - 1
    indices, cosines = np.empty((count, k), np.int64), np.empty((count, k), np.float32)
    sums, spread = np.zeros(count, np.float32), np.zeros(len(holder_starts), np.float32)
    met, visitor = np.empty(count + 1, np.uint32), np.full(count, -1, np.int32)
    sizes = holder_starts[1:] - holder_starts[:-1]
    for row in range(count):
        own, weights = columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        left, size, visitor[row] = budget, 0, row
        for at in np.argsort(sizes[own] / (weights * weights + 1e-12)):
            first, visits = holder_starts[own[at]], min(sizes[own[at]], left)
            spread[own[at]], left, weight = weights[at], left - visits, weights[at]
            for place in range(np.uint64(first), np.uint64(first + visits)):
                other = holders[place]
                met[np.uint64(size)] = other
                size += visitor[other] != row
                visitor[other] = row
                sums[other] += weight * held[place]
        spare = row
        while size < shortlist:  # Too few rows share a feature with this one.
            spare = (spare + 1) % count
            met[size] = spare
            size += visitor[spare] != row
        partial = sums[met[:size]]
        cut = np.partition(partial, size - shortlist)[size - shortlist]
        chosen = np.concatenate((met[:size][partial > cut], met[:size][partial == cut]))[:shortlist]
        whole = np.empty(shortlist, np.float32)
        for at, other in enumerate(chosen):
            total = np.float32(0)
            for place in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
                total += spread[columns[place]] * values[place]
            whole[at] = total
        for rank, at in enumerate(np.argsort(-whole)[:k]):
            indices[row, rank], cosines[row, rank] = chosen[at], whole[at]
        for other in met[:size]:
            sums[other] = 0
        for column in own:
            spread[column] = 0
        sums[row] = 0
    return indices, cosines
