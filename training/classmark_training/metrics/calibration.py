"""Fits the calibration that turns margins into probabilities (see `classmark.kernels.tree`)."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from classmark.kernels.tree import Tree, calibrate
from classmark.kinds.base import Scores
from classmark.labels import LabelSet

_MAX_ROWS = 10_000


def usual(labels: LabelSet) -> NDArray[np.float32]:
    """Returns the default calibration, which a fit starts from and is regularised towards."""
    return np.tile(np.array([1, 0, 0], np.float32), (labels.depth, 1))


def calibrated(margins: Scores, labels: LabelSet, calibration: NDArray[np.floating]) -> Scores:
    tree = Tree(labels.groups, labels.leaves, calibration.astype(np.float32).reshape(-1, 3))
    return Scores(calibrate(margins.probabilities, margins.known, tree), margins.tallies)


def fit_calibration(
    margins: Scores, nodes: NDArray[np.int64], labels: LabelSet
) -> NDArray[np.float32]:
    """Minimises the log loss of the true labels, plus that of "the best label is right"."""
    start = usual(labels).ravel().astype(np.float64)
    rows = np.flatnonzero(margins.known)
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    margins, nodes = margins.take(rows), nodes[rows]
    each = np.arange(len(rows))
    guesses = at_depth_of(nodes, best_leaves(calibrated(margins, labels, start), labels), labels)
    right = guesses == nodes
    # As if one more row were wrong (Platt 1999), so that a few lucky rows do not bring certainty.
    hits = right * (right.sum() + 1) / (right.sum() + 2)

    def loss(calibration: NDArray[np.float64]) -> float:
        probabilities = calibrated(margins, labels, calibration).probabilities
        confidence = probabilities[each, guesses].astype(np.float64)
        truth = _surprise(probabilities[each, nodes]).sum()
        top = hits @ _surprise(confidence) + (1 - hits) @ _surprise(1 - confidence)
        return float(0.25 * truth + top + ((calibration - start) ** 2).sum()) / (len(rows) + 1)

    options = {"eps": 1e-3, "ftol": 1e-5, "maxiter": 30}
    found = minimize(loss, start, method="L-BFGS-B", bounds=[(-3, 4)] * len(start), options=options)
    return np.asarray(found.x, np.float32).reshape(-1, 3)


def _surprise(chances: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(-np.log(np.maximum(chances, 0) + 1e-5), np.float64)


def best_leaves(scores: Scores, labels: LabelSet) -> NDArray[np.int64]:
    return np.asarray(labels.leaves[scores.probabilities[:, labels.leaves].argmax(axis=1)])


def at_depth_of(
    nodes: NDArray[np.int64], leaves: NDArray[np.int64], labels: LabelSet
) -> NDArray[np.int64]:
    """Each leaf's ancestor at the depth of the matching node, or the leaf if it is not as deep."""
    depths = labels.depths - 1
    return np.asarray(labels.path_table[leaves, np.minimum(depths[nodes], depths[leaves])])
