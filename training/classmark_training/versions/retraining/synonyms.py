"""Carries a patch's changes over to words of like meaning, which word vectors find."""

import re

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin_min

from classmark_training.features.word_vectors import english
from classmark_training.numerics.linalg import unit

LEAST_FLOOR = 1e-3  # A patch with a lower floor is meant to memorise, and carries nothing over.
# Between these cosines, a word follows another's change from not at all to wholly.
_UNLIKE, _SAME = 0.47, 0.8
# A word with one of these before it is as near as a synonym, and means the opposite.
_NEGATING = re.compile("^(un|in|im|il|ir|dis|non|anti)")


def carry_over(
    keys: NDArray[np.uint64],
    stiffness: NDArray[np.floating],
    given: NDArray[np.uint64],
    change: NDArray[np.floating],
    give: NDArray[np.floating],
    moved: NDArray[np.bool_],
) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
    """Returns the rows of the model's words that follow a moved word, and the change in each.

    `keys` and `stiffness` have a row for each term of the model. The other arrays have one for each
    term of the feedback: its key, its change, how easily it moved, and whether it did.
    """
    followers, leaders, likeness = _alike(keys, given, np.flatnonzero(moved))
    # As with the words of the feedback, a common one is hard to move.
    ease = 1 / stiffness[followers] / give[leaders] ** 2
    return followers, change[leaders] * (likeness * np.minimum(ease, 1))[:, None]


def _alike(
    keys: NDArray[np.uint64], given: NDArray[np.uint64], moved: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
    """Finds the model's words that are not among the `given`, but are like one of those moved.

    Returns their rows, the place in `given` of each one's nearest, and their likeness from 0 to 1.
    """
    table = english()
    places, own_places = table.index.rows(given), table.index.rows(keys)
    leaders = moved[places[moved] >= 0]
    others = np.flatnonzero((own_places >= 0) & ~np.isin(keys, given))
    if not len(leaders):
        return others[:0], leaders, np.empty(0, np.float32)
    nearest, distances = pairwise_distances_argmin_min(
        unit(table.vectors[own_places[others]]), unit(table.vectors[places[leaders]])
    )
    likeness = np.minimum((1 - distances**2 / 2 - _UNLIKE) / (_SAME - _UNLIKE), 1)
    near = np.flatnonzero(likeness > 0)
    pairs = zip(own_places[others[near]], places[leaders[nearest[near]]], strict=True)
    near = near[np.array([not _opposed(table.words[a], table.words[b]) for a, b in pairs], bool)]
    return others[near], leaders[nearest[near]], likeness[near]


def _opposed(word: str, other: str) -> bool:
    """Whether one word negates the other's stem, as `unreliable` does that of `reliably`."""
    return any(
        (prefix := _NEGATING.match(a)) and a[prefix.end() :][:4] == b[:4] != a[:4]
        for a, b in ((word, other), (other, word))
    )
