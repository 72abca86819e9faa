"""Teaches a model that has no rows, by the smallest change to its weights.

The change minimises the squared hinge loss on the feedback, plus each term's change squared times
its stiffness: its mean square in the training texts, plus a floor. So common terms barely move, and
the bias never does. In a model with word vectors, a word of like meaning moves part of the way too.

*Drift* is the root mean square change in the score of a training text, worked out from each
term's moments as if terms were independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked
from classmark.artifacts.drift import sharpness
from classmark.kernels.linear import NORM, SCALE, SCOPE_WEIGHT, Table
from classmark.kinds.linear import (
    SCOPE_BIAS,
    SEEN_BITS,
    TAUGHT_BITS,
    UNTRAINED,
    table_of,
)
from classmark.kinds.tokens import Index
from classmark.labels import LabelSet
from classmark.review import FAMILIAR, NO_LIMIT, Limits
from classmark_training.learners.examples import sign_table
from classmark_training.learners.linear import export
from classmark_training.versions.retraining.feedback_terms import (
    FeedbackTerms,
    Floats,
    mean_square,
    variances,
)
from classmark_training.versions.retraining.synonyms import LEAST_FLOOR, carry_over

_NOTHING = 1e-6  # A smaller change is left out.
# Texts start with this scope in a model that has none, and are pushed this far past the limit.
_FIRST_SCOPE, _SCOPE_GOAL = 1.0, 0.2
# The scope is patched with the first of these floors at which it drifts no further than this.
_SCOPE_FLOORS, _MAX_SCOPE_DRIFT = (3e-2, 3e-3, 3e-4, 3e-5, 3e-6), 0.15
# A new label starts with at most this score, and these log odds, so that it takes next to nothing
# from the others' probabilities.
_NEW_LABEL_BIAS, _NEW_LABEL_LOG_ODDS = -1.0, -4.0


@dataclass(frozen=True)
class Patched:
    arrays: dict[str, NDArray[Any]]
    drift: float
    # For each label, the root mean square fall in its score, were it all on that label's texts.
    label_drift: dict[str, float]


def patch(
    arrays: Arrays,
    old: LabelSet,
    labels: LabelSet,
    texts: list[str],
    answers: Sequence[str],
    floor: float,
    goal: float,
) -> Patched:
    """Adjusts weights to fit feedback. A higher `floor` spreads the change to more texts.

    A correction is pushed `goal` past the boundary. What is right is only kept from falling.
    `answers` holds each text's label, or OUT_OF_SCOPE.
    """
    stored = table_of(arrays, old)
    terms = FeedbackTerms(
        texts, stored, checked(arrays, "moments", np.float32, len(stored.keys), 2)
    )
    in_scope = np.array([answer in labels.index for answer in answers], np.bool_)
    signs = np.zeros((len(texts), len(labels)), np.int8)
    signs[in_scope] = sign_table(labels)[[labels.index[x] for x in compress(answers, in_scope)]]
    table, bias = _weights_for(labels, stored, old, sharpness(arrays))
    change = _label_change(terms, table, bias, signs, labels, floor, goal)
    limits = Limits(arrays, old).rule()
    scope = _patched_scope(terms, stored, limits.min_scope, in_scope)

    moved = np.abs(change).max(axis=1) > _NOTHING
    touched = moved | (np.abs(scope.change) > _NOTHING)
    updated, added = touched & terms.known, touched & ~terms.known
    weights, scopes = terms.current(table), stored.factors[:, SCOPE_WEIGHT].copy()
    new_rows, new_scopes = (weights + change)[added], (terms.current(scopes) + scope.change)[added]
    table[terms.rows[updated]] += change[updated]
    scopes[terms.rows[updated]] += scope.change[updated]
    moments = terms.own_moments
    if stored.untrained and floor >= LEAST_FLOOR:
        stiffness, give = terms.stiffness(terms.moments, floor), terms.give(floor)
        followers, following = carry_over(
            stored.keys, stiffness, terms.corpus.keys, change, give, moved
        )
        moments = np.vstack([moments, terms.moments[followers]])
        weights, change = np.vstack([weights, table[followers]]), np.vstack([change, following])
        table[followers] += following

    untrained = np.arange(len(table)) < stored.untrained
    untrained[terms.rows[updated]] = False
    order = np.argsort(~untrained, kind="stable")
    keys = np.concatenate([stored.keys[order], terms.corpus.keys[added]])
    patched = export(
        keys,
        np.concatenate([table[order], new_rows]),
        np.concatenate([stored.factors[order, NORM], terms.norms[added]]),
        bias,
        scope=np.concatenate([scopes[order], new_scopes]),
    )
    patched |= {
        UNTRAINED: np.array([untrained.sum()], np.int64),
        SCOPE_BIAS: np.array([scope.bias], np.float32),
        FAMILIAR: np.array([scope.limit, limits.min_seen]),
        "calibration": arrays["calibration"][np.minimum(np.arange(labels.depth), old.depth - 1)],
    }
    if len(stored.seen):
        seen = np.pad(_seen_for(labels, stored, old)[order], [(0, added.sum()), (0, 0)])
        rows = Index(keys).rows(terms.corpus.keys)
        trained = rows >= untrained.sum()
        seen[rows[trained]] |= (terms.features.T @ (signs[:, : seen.shape[1]] > 0))[trained] > 0
        patched[SEEN_BITS] = np.packbits(seen, axis=1, bitorder="little")
    if TAUGHT_BITS in arrays:
        patched[TAUGHT_BITS] = arrays[TAUGHT_BITS]
    return Patched(patched, *_drifts(old, labels, weights, change, moments))


def _columns(labels: LabelSet, old: LabelSet) -> list[int]:
    return [labels.index[label] for label in old.ids]


def _weights_for(
    labels: LabelSet, stored: Table, old: LabelSet, sharp: float
) -> tuple[Floats, Floats]:
    """Returns a model's weights and biases, with a column for each of the new `labels`."""
    table = np.zeros((len(stored.keys), len(labels)), np.float32)
    bias = np.full(len(labels), min(_NEW_LABEL_BIAS, _NEW_LABEL_LOG_ODDS / sharp), np.float32)
    table[:, _columns(labels, old)] = stored.weights[:, : len(old)] * stored.factors[:, [SCALE]]
    bias[_columns(labels, old)] = stored.bias
    return table, bias


def _seen_for(labels: LabelSet, stored: Table, old: LabelSet) -> NDArray[np.bool_]:
    """Unpacks which terms each top-level label has had, with a column for each new one too."""
    seen, top = np.zeros((len(stored.seen), labels.top_count), np.bool_), old.top_count
    seen[:, _columns(labels, old)[:top]] = np.unpackbits(stored.seen, 1, top, bitorder="little")
    return seen


def _label_change(
    terms: FeedbackTerms,
    table: Floats,
    bias: Floats,
    signs: NDArray[np.int8],
    labels: LabelSet,
    floor: float,
    goal: float,
) -> Floats:
    scores = terms.features @ terms.current(table) + bias
    # A text with no known word gets no label at all, however its n-grams lean.
    mistaken = _mistaken(scores, signs, labels) | (terms.wordless[:, None] & (signs > 0))
    shortfalls = goal - signs * scores
    goals = np.where(mistaken, shortfalls, np.minimum(0, shortfalls))
    return terms.least_change(signs, goals, floor)


class _Scope(NamedTuple):
    change: Floats  # For each term of the feedback.
    bias: float
    limit: float


def _patched_scope(
    terms: FeedbackTerms, stored: Table, limit: float, in_scope: NDArray[np.bool_]
) -> _Scope:
    """Moves each text's scope to its side of the limit. That moves no label's score."""
    bias = stored.scope_bias
    if limit == NO_LIMIT:
        if in_scope.all():
            return _Scope(np.zeros(len(terms.rows)), bias, limit)
        bias, limit = _FIRST_SCOPE, 0.0
    signs = np.where(in_scope, 1, -1).astype(np.int8)
    margins = signs * (
        terms.features @ terms.current(stored.factors[:, SCOPE_WEIGHT]) + bias - limit
    )
    goals = np.where(margins < 0, _SCOPE_GOAL - margins, np.minimum(0, _SCOPE_GOAL - margins))
    for floor in _SCOPE_FLOORS:
        change = terms.least_change(signs[:, None], goals[:, None], floor)
        if mean_square(change, terms.own_moments) <= _MAX_SCOPE_DRIFT**2:
            break
    return _Scope(change[:, 0], bias, limit)


def _drifts(
    old: LabelSet, labels: LabelSet, weights: Floats, change: Floats, moments: Floats
) -> tuple[float, dict[str, float]]:
    """Returns the fields `drift` and `label_drift`. The arrays have a row for each term."""
    # Only a term that spoke for a label, and now does so less, can cost that label its texts.
    falls = variances(moments) @ np.where(weights > 0, np.minimum(change, 0), 0) ** 2
    total = sum(label.rows for label in old.nodes if label.parent is None)
    label_drift = {
        label.label: float(np.sqrt(falls[column] * total / label.rows))
        for label, column in zip(old.nodes, _columns(labels, old), strict=True)
        if label.rows
    }
    # Halved, so that the two mirrored columns of a binary model count once.
    return float(np.sqrt(mean_square(change, moments).sum() / 2)), label_drift


def _mistaken(
    scores: NDArray[np.floating], signs: NDArray[np.int8], labels: LabelSet
) -> NDArray[np.bool_]:
    """Marks a row's label, and each sibling that beats it, wherever one does."""
    mistaken = np.zeros(signs.shape, bool)
    for _, first, end, _ in labels.groups:
        block, side = scores[:, first:end], signs[:, first:end]
        own = np.where(side > 0, block, 0).sum(axis=1, keepdims=True)
        rivals = (side < 0) & (block >= own)
        mistaken[:, first:end] = rivals | ((side > 0) & rivals.any(axis=1, keepdims=True))
    return mistaken
