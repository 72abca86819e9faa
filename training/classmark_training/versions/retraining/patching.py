"""Teaches a model that has no rows, by the smallest change to its weights.

The change minimises the squared hinge loss on the feedback, plus each term's change squared times
its stiffness: its mean square in the training texts, plus a floor. So common terms barely move, and
the bias never does. In a model with word vectors, a word of like meaning moves part of the way too.

*Drift* is the root mean square change in the score of a training text, worked out from each
term's moments as if terms were independent.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array

from classmark.artifacts.artifact import Arrays, checked, featuriser_of
from classmark.artifacts.drift import sharpness
from classmark.kinds.linear import (
    SCOPE_BIAS,
    SEEN_BITS,
    TAUGHT_BITS,
    UNTRAINED,
    table_of,
    untrained_rows,
)
from classmark.kinds.tokens import Index
from classmark.labels import LabelSet
from classmark.review import FAMILIAR, NO_LIMIT, Limits
from classmark_training.features.corpus import TOKEN, Corpus, featurise
from classmark_training.features.weighting import normalise
from classmark_training.learners.examples import sign_table
from classmark_training.learners.linear import export
from classmark_training.numerics.solver import Problem, solve
from classmark_training.versions.retraining.synonyms import LEAST_FLOOR, carry_over

_COST = 300.0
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
    nodes: NDArray[np.int64],
    floor: float,
    goal: float,
) -> Patched:
    """Adjusts weights to fit feedback. A higher `floor` spreads the change to more texts.

    A correction is pushed `goal` past the boundary. What is right is only kept from falling.
    A node of -1 marks a text as out of scope.
    """
    keys, (table, bias, norms, seen) = arrays["keys"], _unpacked(arrays, old, labels)
    moments = checked(arrays, "moments", np.float32, len(keys), 2)
    # Scores are measured from the limit for unfamiliar texts, which a model without one gets here.
    usual = Limits(arrays, old).rule()
    min_scope = usual.min_scope
    if (nodes < 0).any() and min_scope == NO_LIMIT:
        min_scope, bias[-1] = 0.0, 1.0
    origin = np.pad([min_scope], (len(labels), 0))

    featuriser = featuriser_of(arrays)
    corpus = featurise(texts, featuriser)
    rows = Index(keys).word_rows(corpus.keys, featuriser)
    found = rows >= 0
    known = keys[rows] == corpus.keys
    # An unknown word starts as it is scored today: as a known one with other accents, or else as
    # the sum of its known n-grams.
    start = diags_array(found * 1.0) + diags_array(~found * 1.0) @ corpus.parts @ diags_array(
        known * 1.0
    )
    weights, own_norms = start @ table[rows], (start @ norms[rows]).astype(np.float32)
    own_norms[(own_norms == 0) & (corpus.kinds == TOKEN)] = np.median(norms)
    features = normalise(corpus.terms, own_norms)

    # A term that the model lacks is taken to be as rare as the rarest that it has.
    rare = np.quantile(moments[moments[:, 0] > 0], 0.1, axis=0) if moments.any() else np.zeros(2)
    moments = np.where(moments > 0, moments, rare)
    mean, square = np.where(known[:, None], moments[rows], rare).T
    typical = np.mean(features.data**2) + 1e-12
    # Words carry over to other texts better than pairs do, so they are made the easier to move.
    give = np.where(corpus.kinds == TOKEN, 1, 0.5) / np.sqrt(typical + square / floor)
    signs = np.pad(sign_table(labels), (0, 1))[nodes]
    signs[nodes < 0, -1] = -1
    margins = signs * (features @ weights + bias - origin)
    mistaken = _mistaken(margins * signs, signs, labels)
    mistaken[:, -1] = (nodes < 0) & (margins[:, -1] < goal)
    # A text with no known word gets no label at all, however its n-grams lean.
    wordless = corpus.terms @ (found & (corpus.kinds == TOKEN)) == 0
    mistaken |= wordless[:, None] & (signs > 0)
    goals = np.where(mistaken, goal - margins, np.minimum(0, goal - margins))
    problem = Problem(signs, np.full(len(texts), _COST), goals=goals, intercept=False)
    change = solve(features @ diags_array(give), problem, tolerance=0.005)[0] * give[:, None]

    moved = np.abs(change).max(axis=1) > 1e-6
    added = moved & ~known
    new_rows = (weights + change)[added]
    table[rows[moved & known]] += change[moved & known]
    untrained = np.arange(len(keys)) < untrained_rows(arrays)
    if untrained.any() and floor >= LEAST_FLOOR:
        stiffness = typical + moments[:, 1] / floor
        followers, following = carry_over(keys, stiffness, corpus.keys, change, give, moved)
        mean, square = np.hstack([[mean, square], moments[followers].T])
        weights, change = np.vstack([weights, table[followers]]), np.vstack([change, following])
        table[followers] += following
    untrained[rows[moved & known]] = False
    order = np.argsort(~untrained, kind="stable")
    table = np.concatenate([table[order], new_rows])
    keys = np.concatenate([keys[order], corpus.keys[added]])
    norms = np.concatenate([norms[order], own_norms[added]])
    patched = export(keys, table[:, :-1], norms, bias[:-1], scope=table[:, -1]) | {
        UNTRAINED: np.array([untrained.sum()], np.int64),
        SCOPE_BIAS: bias[-1:],
        FAMILIAR: np.array([min_scope, usual.min_seen]),
        "calibration": arrays["calibration"][np.minimum(np.arange(labels.depth), old.depth - 1)],
    }
    if len(seen):
        seen = np.pad(seen[order], [(0, added.sum()), (0, 0)])
        patched[SEEN_BITS] = _with_feedback(seen, keys, corpus, signs[:, : seen.shape[1]] > 0)
    if TAUGHT_BITS in arrays:
        patched[TAUGHT_BITS] = arrays[TAUGHT_BITS]
    columns = [labels.index[label] for label in old.ids]
    return Patched(patched, *_drifts(old, columns, weights, change, mean, square))


def _unpacked(arrays: Arrays, old: LabelSet, labels: LabelSet) -> tuple[NDArray[Any], ...]:
    """Returns a model's weights, biases, norms and seen terms, laid out for the new `labels`.

    The weights and biases of the scope come after those of the labels.
    """
    stored, columns = table_of(arrays, old), [labels.index[label] for label in old.ids]
    scales, norms, scope = stored.factors.T
    table = np.zeros((len(scope), len(labels) + 1), np.float32)
    table[:, columns], table[:, -1] = stored.weights[:, : len(old)] * scales[:, None], scope
    new_bias = min(_NEW_LABEL_BIAS, _NEW_LABEL_LOG_ODDS / sharpness(arrays))
    bias = np.full(len(labels) + 1, new_bias, np.float32)
    bias[columns], bias[-1] = stored.bias, stored.scope_bias
    top = old.groups[0, 2]
    seen = np.zeros((len(stored.seen), labels.groups[0, 2]), np.bool_)
    seen[:, columns[:top]] = np.unpackbits(stored.seen, axis=1, bitorder="little")[:, :top]
    return table, bias, norms, seen


def _with_feedback(
    seen: NDArray[np.bool_], keys: NDArray[np.uint64], corpus: Corpus, members: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    """Marks the feedback's terms as seen with their texts' labels, and packs the marks as bits."""
    rows = Index(keys).rows(corpus.keys)
    seen[rows[rows >= 0]] |= (corpus.terms.T @ members.astype(np.float32))[rows >= 0] > 0
    return np.packbits(seen, axis=1, bitorder="little")


def _drifts(
    old: LabelSet,
    columns: list[int],
    weights: NDArray[np.floating],
    change: NDArray[np.floating],
    mean: NDArray[np.floating],
    square: NDArray[np.floating],
) -> tuple[float, dict[str, float]]:
    """Returns the fields `drift` and `label_drift`. The arrays have a row for each term."""
    variance = np.maximum(square - mean**2, 0)
    spread = (mean @ change) ** 2 + variance @ change**2
    # Only a term that spoke for a label, and now does so less, can cost that label its texts.
    falls = variance @ np.where(weights > 0, np.minimum(change, 0), 0) ** 2
    total = sum(label.rows for label in old.nodes if label.parent is None)
    label_drift = {
        label.label: float(np.sqrt(falls[column] * total / label.rows))
        for label, column in zip(old.nodes, columns, strict=True)
        if label.rows
    }
    # Halved, so that the two mirrored columns of a binary model count once.
    return float(np.sqrt(spread.sum() / 2)), label_drift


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
