"""The Spectral Graph Transducer (Joachims 2003), for any number of labels and views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import softmax

from classmark_training.numerics.neighbours import Matrix, Neighbours, nearest

# Tight clusters need few neighbours and diffuse ones many, and a few labels cannot show which the
# data has. So by default the scores from a graph of each size are averaged.
_SIZES = (12, 100)
_COST = 3200.0
_MIN_VECTORS, _MAX_VECTORS = 80, 300
# Each row spreads this much weight over all rows, which joins the graph's separate parts.
_LEAK = 0.01
_SHARPNESS = 8.0
_MAX_DENSE_ROWS = 700


@dataclass(frozen=True)
class Spectrum:
    neighbours: int
    vectors: NDArray[np.float32]  # points x eigenvectors, smoothest first.
    penalties: NDArray[np.float64]  # For each eigenvector.
    parts: NDArray[np.int32]  # For each point, its connected component.


@dataclass(frozen=True)
class Spectra:
    """The graphs' spectra, which need no labels. Rows equal in every view become one point."""

    points: NDArray[np.int64]  # For each row, the index of its point.
    graphs: list[Spectrum]  # The graph with the most neighbours is last.


def spectra(views: Sequence[Matrix], leaves: int, k: int | None = None, seed: int = 0) -> Spectra:
    """Builds the k-NN graphs and their eigenvectors. Each view's rows must have length 1 or 0."""
    firsts, points = _distinct(views)
    count = len(firsts)
    # More neighbours than a label has rows would only join it to the others.
    most = max(count // (leaves + 1), min(_SIZES[0], count // 3), 2)
    sizes = sorted({min(size, count - 1) for size in ([k] if k else np.minimum(_SIZES, most))})
    found = [nearest(view[firsts], sizes[-1], seed) for view in views]
    dimensions = min(max(3 * leaves, _MIN_VECTORS), _MAX_VECTORS, count - 1)
    return Spectra(points, [_spectrum(found, int(size), dimensions, seed) for size in sizes])


def _spectrum(found: Sequence[Neighbours], k: int, dimensions: int, seed: int) -> Spectrum:
    edges = sum((_graph(own, k) for own in found[1:]), _graph(found[0], k))
    parts = connected_components(edges, directed=False)[1]
    # The i-th eigenvector's penalty is i^2, but 1 if it only separates components: those tie.
    ranks = np.arange(1.0, dimensions + 1)
    ranks[ranks < (np.bincount(parts) > 1).sum()] = 1
    return Spectrum(k, _eigenvectors(edges, dimensions, seed), ranks**2, parts)


def _distinct(views: Sequence[Matrix]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Finds duplicate rows by random projection, or they would be each other's only neighbours."""
    random = np.random.default_rng(0)
    marks = np.hstack([view @ random.normal(size=(view.shape[1], 2)) for view in views])
    _, firsts, points = np.unique(marks.round(9), axis=0, return_index=True, return_inverse=True)
    return firsts, points


def _graph(found: Neighbours, k: int) -> csr_array:
    """A + A^T, where each row of A holds its neighbours' cosines, scaled to sum to 1."""
    indices, weights = found[0][:, :k].astype(np.int32), np.maximum(found[1][:, :k], 0)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    count = len(indices)
    starts = np.arange(count + 1, dtype=np.int32) * np.int32(k)
    half = csr_array((weights.ravel(), indices.ravel(), starts), (count, count))
    return half + half.T


def _eigenvectors(edges: csr_array, dimensions: int, seed: int) -> NDArray[np.float32]:
    """Returns the eigenvectors of B^-1 (B - A), as B^-1/2 times those of B^-1/2 A B^-1/2."""
    count, degrees = edges.shape[0], edges.sum(axis=1) + _LEAK
    scale, constant = degrees**-0.5, np.sqrt(degrees / degrees.sum())
    scaled = diags_array(scale) @ edges @ diags_array(scale)

    def times(x: NDArray[np.floating]) -> NDArray[np.floating]:
        # The last term sends the constant eigenvector from the top of the spectrum to the bottom.
        leak = np.multiply.outer(scale, scale @ x) * (_LEAK / count)
        return np.asarray(scaled @ x + leak - 3 * np.multiply.outer(constant, constant @ x))

    if count <= _MAX_DENSE_ROWS:
        vectors = np.linalg.eigh(times(np.eye(count)))[1][:, count - dimensions :]
    else:
        operator = LinearOperator((count, count), times, dtype=np.float32)
        vectors = eigsh(operator, dimensions, which="LA", tol=1e-3, rng=seed)[1]
    vectors = vectors[:, ::-1] * scale[:, None]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=0), np.float32)


def on_sphere(
    quadratic: NDArray[np.float64], linear: NDArray[np.float64], squared_length: float
) -> NDArray[np.float64]:
    """Returns the w that minimises w^T G w - 2 b^T w, subject to |w|^2 = `squared_length`.

    The solution is (G - lambda I)^-1 b. The paper takes lambda from a matrix of twice G's size. It
    is quicker to search below G's eigenvalues for the one lambda that gives w its length.
    """
    values, axes = np.linalg.eigh(quadratic)
    gaps, along = values - values[0], axes.T @ linear

    def excess(log_shift: float) -> float:
        return float(((along / (gaps + np.exp(log_shift))) ** 2).sum() - squared_length)

    # With no root, leave w short: the missing length lies in directions that no label informs.
    log_shift = brentq(excess, -15, 40) if excess(-15) > 0 else -15
    return np.asarray(axes @ (along / (gaps + np.exp(log_shift))))


def _cuts(
    graph: Spectrum,
    labelled: NDArray[np.int64],
    targets: NDArray[np.floating],
    weights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Solves each leaf against the rest. Returns points x leaves, with standardised columns.

    A row labelled with a parent counts a little for each leaf under it, and against none of them.
    """
    known, penalty = graph.vectors[labelled].astype(np.float64), np.diag(graph.penalties)
    gram, total = (known.T * weights) @ known, weights @ known
    mixes = np.zeros((known.shape[1], targets.shape[1]), np.float32)
    for leaf, target in enumerate(targets.T):
        inside = target > 0
        own, pro, con = known[inside], (weights * target)[inside], weights[~inside].sum()
        share = pro.sum() / (pro.sum() + con)
        if 0 < share < 1 and len(penalty):
            odds = np.sqrt((1 - share) / share)
            for_it, against = _COST / (2 * share), _COST / (2 * (1 - share))
            others = gram - (own.T * weights[inside]) @ own
            quadratic = penalty + for_it * (own.T * pro) @ own + against * others
            linear = for_it * odds * pro @ own - against / odds * (total - weights[inside] @ own)
            mixes[:, leaf] = on_sphere(quadratic, linear, len(graph.vectors))
    return np.asarray(graph.vectors @ mixes, np.float64)


def _shares(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Estimates the labels' shares, shrunk towards uniform by the James-Stein estimator."""
    shares, leaves = counts / counts.sum(), len(counts)
    noise = max(leaves - 3, 0) * (1 - shares @ shares) / ((leaves - 1) * counts.sum())
    gaps = 1 / leaves - shares
    return np.asarray((shares + min(1, noise / (gaps @ gaps + 1e-12)) * gaps) * (counts > 0))


def transduce(
    found: Spectra,
    labelled: NDArray[np.int64],
    targets: NDArray[np.floating],
    weights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Every row's distribution over the leaves, or zeros if no path joins it to a labelled row."""
    points = found.points[labelled]
    parts = found.graphs[-1].parts
    cuts = sum(_cuts(own, points, targets, weights) for own in found.graphs) / len(found.graphs)
    # A perfect cut becomes 1 inside its leaf and 0 outside, so the leaves can be compared.
    shares = _shares(weights @ targets)
    scores = softmax(_SHARPNESS * (shares + np.sqrt(shares * abs(1 - shares)) * cuts), axis=1)
    scores[~np.isin(parts, parts[points])] = 0
    return np.asarray(scores[found.points])
