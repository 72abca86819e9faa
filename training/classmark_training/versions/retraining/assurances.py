"""Gives a retrained version the promise, share corrections and scores that production has."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.drift import DRIFT
from classmark.artifacts.manifest import Evaluation
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.model import Model
from classmark.review import FAMILIAR
from classmark.shares.moments import carried
from classmark_training.data.rows import Row
from classmark_training.metrics.promise import carried_recalls
from classmark_training.metrics.review import carried_limits
from classmark_training.versions.calibrate import calibrated_on, without_assurances

# The accuracy that one unit of drift may cost or gain. The bound on drift is set for one point.
_ACCURACY_PER_DRIFT = 0.2
# What a version is taken to score for a label that it lacks.
_ABSENT = -1.0


def margins_for(labels: LabelSet, model: Model, texts: Sequence[str]) -> Scores:
    """A model's scores before calibration, in the columns of another version's labels."""
    found = model.kind.margins(texts)
    padded = np.pad(found.probabilities, [(0, 0), (0, 1)], constant_values=_ABSENT)
    columns = [model.label_set.index.get(label, -1) for label in labels.ids]
    return Scores(padded.take(columns, axis=1), found.tallies)


def refitted(
    made: Artifact, sample: Sequence[Row], taught: Collection[str], base: Model
) -> Artifact:
    """Calibrates a version on the sample that `calibrate` was given.

    The rows that feedback has `taught` are scored by the base version. Dropping them would flatter
    the rest, since feedback is mostly about mistakes.
    """
    model, texts = Model(made), [row.text for row in sample]
    margins = margins_for(model.label_set, model, texts)
    if seen := [at for at, text in enumerate(texts) if text in taught]:
        unseen = margins_for(model.label_set, base, [texts[at] for at in seen])
        margins.probabilities[seen], margins.tallies[seen] = unseen
    return calibrated_on(made, sample, margins)


def drift_between(made: Artifact, earlier: Model, texts: Sequence[str]) -> float:
    """The drift from one version to another, as `patching` defines it, measured on texts."""
    model = Model(made)
    new, old = (margins_for(model.label_set, own, texts).probabilities for own in (model, earlier))
    return float(np.sqrt(((new - old) ** 2).sum(axis=1).mean() / 2))


def widened(made: Artifact, source: Artifact, drift: float) -> Artifact:
    """Takes over what was measured for `source`, allowing for the `drift` since it was."""
    old, new = LabelSet(source.manifest.labels), LabelSet(made.manifest.labels)
    arrays = without_assurances(made.arrays) | carried(source.arrays, old, new)
    arrays |= carried_limits(source.arrays, old, new)
    if made.manifest.data.out_of_scope > source.manifest.data.out_of_scope:
        arrays[FAMILIAR] = made.arrays[FAMILIAR]
    if "promise_recall" in source.arrays:
        arrays["promise_recall"] = carried_recalls(source.arrays["promise_recall"], old, new)
    depths = np.minimum(np.arange(new.depth), old.depth - 1)
    arrays["calibration"] = source.arrays["calibration"][depths]
    if "promise" in source.arrays:
        arrays["promise"] = source.arrays["promise"]
        arrays["promise_depth"] = np.minimum(source.arrays["promise_depth"], new.depth)
    arrays[DRIFT] = np.array([drift])
    scores = source.manifest.scores
    return replace(made, arrays=arrays).amended(
        scores=scores and _widened_scores(scores, drift - source.manifest.drift),
        calibrated=source.manifest.calibrated,
        no_promise=source.manifest.no_promise,
        drift=drift,
    )


def _widened_scores(scores: Evaluation, drift: float) -> Evaluation:
    margin = _ACCURACY_PER_DRIFT * drift
    ends = {
        "accuracy_low": float(np.clip(scores.accuracy_low - margin, 0, scores.accuracy)),
        "accuracy_high": float(np.clip(scores.accuracy_high + margin, scores.accuracy, 1)),
    }
    return scores.model_copy(update=ends)
