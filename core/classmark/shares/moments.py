"""Measures how each label's texts are scored, which a version stores to correct its counts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked
from classmark.errors import InputError
from classmark.kinds.base import Scores
from classmark.labels import LabelSet

Floats = NDArray[np.float64]

# This / labels is added to each label's mean probability, so that a rare one cannot dominate.
_FLOOR = 0.02
# Each label's moments are shrunk towards a typical label's, which weigh as much as this many rows.
PRIOR_ROWS = 4.0
# The limit for one level. Storage grows with its square, and the time to solve with its cube.
MAX_LABELS = 500


class Moments(NamedTuple):
    """The moments of the votes, given the true label. Each matrix is true labels x votes."""

    usual: Floats  # Each label's mean probability, which `votes` divides by.
    rows: Floats
    means: NDArray[np.floating]
    variances: NDArray[np.floating]
    covariances: NDArray[np.floating]  # With the vote for the true label.


def nodes_at(labels: LabelSet, level: int) -> NDArray[np.int64]:
    """Returns the labels that partition the texts at a level: its own, and shallower leaves."""
    if not 1 <= level <= labels.depth:
        raise InputError(f"The model has no level {level}. Its deepest is {labels.depth}.")
    return np.unique(labels.path_table[labels.leaves, :level].max(axis=1))


def votes(probabilities: NDArray[np.floating], usual: Floats) -> Floats:
    """Turns probabilities into votes: divides by each label's mean, and rescales to sum to 1."""
    even = probabilities / usual
    return np.asarray(even / even.sum(axis=1, keepdims=True))


def corrections(
    scores: Scores, nodes: NDArray[np.int64], labels: LabelSet
) -> dict[str, NDArray[Any]]:
    """Fits the share corrections to calibrated held-out scores and their true nodes."""
    arrays: dict[str, NDArray[Any]] = {}
    for level in range(1, labels.depth + 1):
        members = nodes_at(labels, level)
        if len(members) > MAX_LABELS:
            break
        # A row whose label stops above this level says nothing about it.
        truth = labels.path_table[nodes, :level].max(axis=1)[:, None] == members
        usable = scores.known & truth.any(axis=1)
        if usable.any():
            found = _measure(scores.probabilities[np.ix_(usable, members)], truth[usable])
            arrays[f"shares_usual_{level}"] = found.usual
            arrays[f"shares_rows_{level}"] = found.rows.astype(np.int64)
            arrays[f"shares_moments_{level}"] = np.array(found[2:], np.float16)
    return arrays


def carried(arrays: Arrays, old: LabelSet, new: LabelSet) -> dict[str, NDArray[Any]]:
    """Carries share corrections over to a larger label set. The added labels are unmeasured."""
    kept: dict[str, NDArray[Any]] = {}
    for level in range(1, min(old.depth, new.depth) + 1):
        before, after = ([own.ids[n] for n in nodes_at(own, level)] for own in (old, new))
        found = stored(arrays, level, len(before))
        if found is None or not {*before} <= {*after} or len(after) > MAX_LABELS:
            continue
        at = np.array([after.index(label) for label in before])
        own = np.eye(len(after))
        usual, rows = np.full(len(after), found.usual.mean()), np.zeros(len(after), np.int64)
        usual[at], rows[at] = found.usual, found.rows
        # Assume that an added label's texts vote for it, with the largest possible variance (1/4).
        moments = np.array([own, own / 4, own / 4], np.float16)
        moments[:, at[:, None], at] = found[2:]
        kept[f"shares_usual_{level}"] = usual
        kept[f"shares_rows_{level}"] = rows
        kept[f"shares_moments_{level}"] = moments
    return kept


def stored(arrays: Arrays, level: int, size: int) -> Moments | None:
    if f"shares_rows_{level}" not in arrays:
        return None
    rows = checked(arrays, f"shares_rows_{level}", np.int64, size)
    moments = checked(arrays, f"shares_moments_{level}", np.float16, 3, size, size)
    usual = checked(arrays, f"shares_usual_{level}", np.float64, size)
    return Moments(usual, rows.astype(np.float64), *moments)


def _measure(probabilities: NDArray[np.float32], truth: NDArray[np.bool_]) -> Moments:
    usual = probabilities.mean(axis=0, dtype=np.float64) + _FLOOR / truth.shape[1]
    cast = votes(probabilities, usual)
    rows = truth.sum(axis=0).astype(np.float64)
    own = cast[truth]
    # The prior: a label gets the average correct vote, and the labels confused with it the rest.
    kept = (own.sum() + 1) / (len(own) + 2)
    mixed = cast.T @ cast + cast.mean(axis=0) + 1e-9
    np.fill_diagonal(mixed, 0)
    mixed /= mixed.sum(axis=1, keepdims=True) + 1e-300
    typical = kept * np.eye(len(rows)) + (1 - kept) * mixed

    def mean(values: Floats, prior: Floats) -> Floats:
        return np.asarray((truth.T @ values + PRIOR_ROWS * prior) / (rows + PRIOR_ROWS)[:, None])

    # The prior's votes are 0 or 1, which vary the most and equal their own squares.
    means = mean(cast, typical)
    variances = mean(cast**2, typical) - means**2
    products = mean(cast * own[:, None], kept * np.eye(len(rows)))
    return Moments(usual, rows, means, variances, products - means * means.diagonal()[:, None])
