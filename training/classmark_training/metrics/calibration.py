"""Fits the calibration that turns margins into probabilities (see `classmark.kernels.tree`)."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize, minimize_scalar

from classmark.kernels.tallies import SEEN, TAUGHT
from classmark.kernels.tree import CALIBRATION_TERMS, calibrate
from classmark.kinds.base import Scores, tree_of
from classmark.labels import LabelSet

_MAX_ROWS = 10_000
# Keeps the mean confidence near the accuracy, for new texts and for taught ones.
_GAP_COST = 25.0
_MIN_NATS = 2.0  # A gain in log likelihood that is beyond chance for one more number.


def usual(labels: LabelSet) -> NDArray[np.float32]:
    """Returns the default calibration, which a fit starts from and is regularised towards."""
    return np.tile(np.eye(CALIBRATION_TERMS, dtype=np.float32)[0], (labels.depth, 1))


def calibrated(margins: Scores, labels: LabelSet, calibration: NDArray[np.floating]) -> Scores:
    tree = tree_of(
        {"calibration": calibration.astype(np.float32).reshape(labels.depth, -1)}, labels
    )
    return Scores(calibrate(margins.probabilities, margins.tallies, tree), margins.tallies)


def fit_calibration(
    margins: Scores,
    nodes: NDArray[np.int64],
    labels: LabelSet,
    taught: NDArray[np.floating] | None = None,
) -> NDArray[np.float32]:
    """Minimises the log loss of the true labels, plus that of "the best label is right".

    If `taught` is given, it is kept as each depth's term for taught texts.
    """
    start = usual(labels).astype(np.float64)
    low, high = np.full((2, *start.shape), [[[-3.0]], [[4.0]]])
    for term, column in ((-2, SEEN), (-1, TAUGHT)):
        if len(np.unique(margins.tallies[margins.known, column])) < 2:
            low[:, term] = high[:, term] = 0
    if taught is not None:
        start[:, -1] = low[:, -1] = high[:, -1] = taught
    start, bounds = start.ravel(), Bounds(low.ravel(), high.ravel())
    rows = np.flatnonzero(margins.known)
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    margins, nodes = margins.take(rows), nodes[rows]
    each = np.arange(len(rows))
    guesses = at_depth_of(nodes, best_leaves(calibrated(margins, labels, start), labels), labels)
    right = guesses == nodes
    # As if one more row were wrong (Platt 1999), so that a few lucky rows do not bring certainty.
    hits = right * (right.sum() + 1) / (right.sum() + 2)

    was_taught = margins.tallies[:, TAUGHT]

    def loss(calibration: NDArray[np.float64]) -> float:
        probabilities = calibrated(margins, labels, calibration).probabilities
        confidence = probabilities[each, guesses].astype(np.float64)
        truth = _surprise(probabilities[each, nodes]).sum()
        top = hits @ _surprise(confidence) + (1 - hits) @ _surprise(1 - confidence)
        gaps = np.bincount(was_taught, confidence - hits) ** 2 / np.bincount(was_taught).clip(1)
        prior = ((calibration - start) ** 2).sum()
        return float(0.25 * truth + top + _GAP_COST * gaps.sum() + prior) / (len(rows) + 1)

    options = {"eps": 1e-3, "ftol": 1e-5, "maxiter": 30}
    found = minimize(loss, start, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(found.x, np.float32).reshape(labels.depth, -1)


def fit_rarity(
    margins: Scores, rarities: NDArray[np.float32], nodes: NDArray[np.int64], labels: LabelSet
) -> float:
    """Returns how much of each label's rarity to add to its score, or 0 if that may be chance."""
    rows = np.flatnonzero(margins.known)
    scores, tallies = margins.take(rows)

    def loss(log_sharpness: float, rarity: float) -> float:
        shifted = Scores(scores + np.float32(rarity) * rarities, tallies)
        found = calibrated(shifted, labels, log_sharpness * usual(labels)).probabilities
        prior = 0.1 * (log_sharpness - 1) ** 2 + rarity**2
        return float(_surprise(found[np.arange(len(rows)), nodes[rows]]).sum() + prior)

    without = minimize_scalar(loss, bounds=(-1, 4), args=(0,), options={"xatol": 0.01})
    found = minimize(
        lambda both: loss(*both) / (len(rows) + 1),
        [without.x, 0],
        bounds=[(-1, 4), (-1, 1)],
        options={"eps": 1e-3, "ftol": 1e-6, "maxiter": 30},
    )
    return float(found.x[1]) if without.fun - loss(*found.x) > _MIN_NATS else 0.0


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
