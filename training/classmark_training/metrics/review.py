"""Sets a version's limits for review from held-out rows, and measures what review catches."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.manifest import Caught, Reviewed
from classmark.kernels.review import FIT_POWER, UNFAMILIAR
from classmark.kernels.tallies import MILLION, SCOPE, SEEN
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.replies import Decisions, Replies
from classmark.review import FAMILIAR, FITS, NEVER, NO_LIMIT, RARE, ReviewRule
from classmark_training.metrics.classification import Path, full_paths, outcomes

# The shares of ordinary texts that may be called unfamiliar for their scope, and for their terms.
_BY_SCOPE, _BY_TERMS = 0.01, 0.005
# A model of few rows knows less of its domain. It gives up this many of them for scope, to a limit.
_FEW_BY_SCOPE, _MOST_BY_SCOPE = 5, 0.05
# Training texts may be more alike than real ones, so no limit is higher than these: for scope, for
# the seen share with and without a scope to go by, and for fit.
_MAX_SCOPE, _MAX_SEEN, _MAX_SEEN_ALONE, _MAX_FIT = 0.3, 0.4, 0.65, 0.72
# A user's examples put the limit at the boundary, unless that flags more ordinary texts than this.
_MOST_BY_EXAMPLES = 0.05
# Where labels are narrow, this share of the texts that reach a threshold are called unusual.
_UNUSUAL = 0.15
_MIN_ROWS = 20  # With fewer held out, limits would be chance.
_THRESHOLDS = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# A label is rare if the commonest has this many times its rows. A text is flagged when its odds
# of that label, against the commonest, are `_LIKELIER` times the usual odds.
_OUTNUMBERED, _LIKELIER = 10, 2
# Where one label has most of the rows, a model that finds under this share of a rare label's rows
# flags more: down to the usual odds, and up to this share of all rows.
_ENOUGH_FOUND, _MOST_READ = 0.75, 0.13
_FEW_OF_A_LABEL = 5


def _low_quantile(values: NDArray[np.floating], share: float) -> float:
    """Returns a value that about this share of new texts fall below, or fewer if rows are few."""
    return float(np.quantile(values, share)) - 2 / len(values) if len(values) else NO_LIMIT


def fit_limits(
    scores: Scores, labels: LabelSet, narrow: bool, has_examples: bool
) -> dict[str, NDArray[Any]]:
    """Fits the limits for unfamiliar and unusual texts to held-out texts that are all in scope."""
    scores = scores.take(np.flatnonzero(scores.known))
    scope, seen = (scores.tallies[:, column] / MILLION for column in (SCOPE, SEEN))
    share = float(np.clip(_FEW_BY_SCOPE / max(1, len(scope)), _BY_SCOPE, _MOST_BY_SCOPE))
    min_scope = min(np.quantile(scope, share), _MAX_SCOPE) if scope.any() else NO_LIMIT
    if len(scope) < _MIN_ROWS:
        min_scope = NO_LIMIT
    if has_examples:
        most = np.quantile(scope, _MOST_BY_EXAMPLES) if len(scope) else 0
        min_scope = max(min_scope, min(0, most))
    most_seen = _MAX_SEEN if scope.any() else _MAX_SEEN_ALONE
    min_seen = np.clip(_low_quantile(seen, _BY_TERMS), 0, most_seen)
    arrays = {FAMILIAR: np.array([min_scope, min_seen], np.float64)}
    if narrow and len(seen) >= _MIN_ROWS:
        sure = Replies(labels).confidences(scores)
        fits = seen * sure**FIT_POWER
        reached = [(x, fits[sure >= x]) for x in _THRESHOLDS if (sure >= x).any()]
        least = [(x, min(np.quantile(own, _UNUSUAL), _MAX_FIT)) for x, own in reached]
        arrays[FITS] = np.array(least, np.float64)
    return arrays


def fit_rare(
    scores: Scores,
    nodes: NDArray[np.int64],
    labels: LabelSet,
    earlier: Mapping[int, float] | None = None,
) -> dict[str, NDArray[Any]]:
    """Finds the rare top-level labels, and the probability of each that sends a text to review.

    A label with too few rows here keeps its `earlier` probability, if it has one.
    """
    top = labels.top_count
    truth = labels.path_table[nodes, 0]
    counts = np.bincount(truth, minlength=top) + 1
    odds = counts / counts.max()
    levels = np.full(len(labels), NEVER)
    levels[:top] = np.where(odds < 1 / _OUTNUMBERED, _LIKELIER * odds, NEVER)
    rare = np.flatnonzero((levels[:top] != NEVER) & (counts > _FEW_OF_A_LABEL))
    for node in rare.tolist() if counts.max() > counts.sum() / 2 else ():
        chances = scores.probabilities[:, node]
        enough = np.quantile(chances[truth == node], 1 - _ENOUGH_FOUND)
        affordable = np.quantile(chances, 1 - _MOST_READ / len(rare))
        levels[node] = np.clip(max(enough, affordable), odds[node], levels[node])
    for node, level in (earlier or {}).items():
        levels[node] = level if counts[node] <= _FEW_OF_A_LABEL else levels[node]
    return {RARE: levels}


def carried_limits(source: Arrays, old: LabelSet, new: LabelSet) -> dict[str, NDArray[Any]]:
    """Carries a version's limits over to a larger label set."""
    arrays = {name: source[name] for name in (FAMILIAR, FITS) if name in source}
    if RARE in source:
        levels = dict(zip(old.ids, source[RARE].tolist(), strict=True))
        arrays[RARE] = np.array([levels.get(label, NEVER) for label in new.ids])
    return arrays


def counted(decisions: Decisions, right: NDArray[np.bool_], stray: NDArray[np.bool_]) -> Reviewed:
    """Counts what went to review, given which rows are right and which are out of scope."""
    review, wrong = decisions.review, ~right & ~stray
    return Reviewed(
        rows=len(review),
        flagged=int(review.sum()),
        unfamiliar=int((decisions.verdicts == UNFAMILIAR).sum()),
        errors=int(wrong.sum()),
        errors_flagged=int((wrong & review).sum()),
        out_of_scope=int(stray.sum()),
        out_of_scope_flagged=int((stray & review).sum()),
    )


def reviewed(scores: Scores, paths: Sequence[Path], labels: LabelSet, rule: ReviewRule) -> Reviewed:
    """Measures a rule on rows of one label. A label that the model lacks is out of scope."""
    paths = full_paths(paths, labels)
    decisions = Replies(labels).decide(scores, rule)
    answers = labels.path_table[decisions.nodes]
    watched = {}
    for node, _ in rule.alerts:
        read = decisions.review | (answers == node).any(axis=1)
        if (own := np.array([labels.ids[node] in path for path in paths])).any():
            found = Caught(rows=int(own.sum()), recall=read[own].mean(), to_read=read.mean())
            watched[labels.ids[node]] = found
    stray = np.array([labels.index.keys().isdisjoint(path) for path in paths])
    counts = counted(decisions, outcomes(scores, paths, labels).right, stray)
    return counts.model_copy(update={"watched": watched})
