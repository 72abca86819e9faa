"""How each label's texts vote: what a version stores to correct its counts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Arrays, checked
from classmark.errors import InputError
from classmark.kinds.base import Scores
from classmark.labels import LabelSet

Floats = NDArray[np.float64]

# Stored moments hold for this power alone.
_POWER = 2.0
# A label's moments start from those of a typical label, which weigh as much as this many rows.
PRIOR_ROWS = 2.0


class Moments(NamedTuple):
    """Of the votes, given the true label. The matrices are true labels x votes."""

    rows: Floats
    means: Floats
    variances: Floats
    covariances: Floats  # With the vote for the true label.


def nodes_at(labels: LabelSet, level: int) -> NDArray[np.int64]:
    """The labels that divide the texts at a level: its own, and the leaves above it."""
    if not 1 <= level <= labels.depth:
        raise InputError(f"The model has no level {level}. Its deepest is {labels.depth}.")
    return np.unique(labels.path_table[labels.leaves, :level].max(axis=1))


def votes(probabilities: NDArray[np.floating]) -> Floats:
    """Each text's one vote, split among the labels by its sharpened probabilities."""
    sharp = probabilities.astype(np.float64) ** _POWER
    return np.asarray(sharp / sharp.sum(axis=1, keepdims=True))


def corrections(
    scores: Scores, nodes: NDArray[np.int64], labels: LabelSet
) -> dict[str, NDArray[Any]]:
    """From calibrated scores of rows that the model never saw, and their true nodes."""
    arrays: dict[str, NDArray[Any]] = {}
    for level in range(1, labels.depth + 1):
        members = nodes_at(labels, level)
        # A row whose label stops above this level says nothing about it.
        truth = labels.path_table[nodes, :level].max(axis=1)[:, None] == members
        usable = scores.known & truth.any(axis=1)
        if usable.any():
            found = _measure(votes(scores.probabilities[usable][:, members]), truth[usable])
            arrays[f"shares_rows_{level}"] = found.rows.astype(np.int64)
            arrays[f"shares_moments_{level}"] = np.array(found[1:], np.float16)
    return arrays


def stored(arrays: Arrays, level: int, size: int) -> Moments | None:
    if f"shares_rows_{level}" not in arrays:
        return None
    rows = checked(arrays, f"shares_rows_{level}", np.int64, size)
    moments = checked(arrays, f"shares_moments_{level}", np.float16, 3, size, size)
    return Moments(rows.astype(np.float64), *moments.astype(np.float64))


def _measure(cast: Floats, truth: NDArray[np.bool_]) -> Moments:
    rows, own = truth.sum(axis=0).astype(np.float64), cast[truth]
    # A typical label keeps the average vote, and loses the rest to labels that it is mixed up with.
    kept = (own.sum() + 1) / (len(own) + 2)
    mixed = cast.T @ cast + cast.mean(axis=0) + 1e-9
    np.fill_diagonal(mixed, 0)
    usual = kept * np.eye(len(rows)) + (1 - kept) * mixed / (mixed.sum(1, keepdims=True) + 1e-300)

    def mean(values: Floats, prior: Floats) -> Floats:
        return np.asarray((truth.T @ values + PRIOR_ROWS * prior) / (rows + PRIOR_ROWS)[:, None])

    # The prior's rows cast whole votes, which vary the most.
    means = mean(cast, usual)
    variances = mean(cast**2, usual) - means**2
    products = mean(cast * own[:, None], kept * np.eye(len(rows)))
    return Moments(rows, means, variances, products - means * means.diagonal()[:, None])
