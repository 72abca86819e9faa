"""Fits a version's probabilities, promise and share corrections to a sample that it never saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, Artifact
from classmark.artifacts.drift import DRIFT
from classmark.artifacts.manifest import now
from classmark.errors import InputError
from classmark.kinds.base import Scores, tree_of
from classmark.labels import OUT_OF_SCOPE, LabelSet, nearest
from classmark.model import Model
from classmark.registry import LEARNT, REFUSED, Ref, Registry
from classmark.review import FITS, Limits
from classmark_training.data.dataset import is_stray, strays_among
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import SAMPLE, snapshot
from classmark_training.evaluation.overlap import USUAL_NEAR_DUPLICATES, learnt_texts
from classmark_training.evaluation.splits import unseen_rows
from classmark_training.metrics.calibration import fit_calibration
from classmark_training.metrics.review import fit_limits, fit_rare
from classmark_training.tasks import trainer_for
from classmark_training.tasks.base import nodes_of
from classmark_training.versions.card import card

MIN_ROWS = 30


def recalibrate(registry: Registry, ref: Ref, rows: Sequence[Row]) -> Ref:
    """Adds a version with the same weights, calibrated on the rows."""
    artifact = registry.artifact(ref)
    manifest, model = artifact.manifest, Model(artifact)
    if not model.task.one_label or "calibration" not in artifact.arrays:
        raise InputError(
            f"{ref} cannot be calibrated: that takes a trained model of one label a text."
        )
    base = Ref(ref.name, manifest.base or ref.version)
    sample = _sample(rows, learnt_texts(registry, manifest), model.label_set)
    margins = model.kind.margins([row.text for row in sample])
    made = calibrated_on(artifact, sample, margins).amended(
        created=now(), parent=ref.version, base=base.version, best=manifest.best or ref.version
    )
    # The same weights have learnt the same feedback, and have the same verdict from the gate.
    beside = {name: data for name in (LEARNT, REFUSED) if (data := registry.file(ref, name))}
    if any(entry.version == ref.version for entry in registry.history(ref.name)):
        beside.pop(REFUSED, None)
    if manifest.settings["keep_rows"]:
        beside |= snapshot(sample, SAMPLE)
    return registry.add(made, card, beside)


def calibrated_on(artifact: Artifact, sample: Sequence[Row], margins: Scores) -> Artifact:
    """Refits a version's calibration, limits, promises and scores to a sample's `margins`."""
    trainer, old = trainer_for(artifact.manifest.task), artifact.arrays
    labels = LabelSet(artifact.manifest.labels)
    rows = np.flatnonzero(~strays_among(sample, labels.index))
    inside, nodes = margins.take(rows), nodes_of([sample[at] for at in rows.tolist()], labels)
    # A sample's texts are mostly all taught or all new, so it cannot show how the two differ.
    taught = tree_of(old, labels).calibration[:, -1]
    arrays = without_assurances(old)
    arrays["calibration"] = fit_calibration(inside, nodes, labels, taught)
    scores = trainer.calibrated(inside, arrays, labels)
    arrays |= fit_rare(scores, nodes, labels, Limits(old, labels).rare)
    has_examples = artifact.manifest.data.out_of_scope > 0
    arrays |= fit_limits(scores, labels, FITS in old, has_examples)
    found, assured = trainer.assess(margins, sample, arrays, labels)
    made = replace(artifact, arrays=arrays | assured)
    return made.amended(scores=found, no_promise=None, calibrated=True, drift=0.0)


def without_assurances(arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Leaves out the promises and share corrections."""
    return {k: x for k, x in arrays.items() if not k.startswith(("promise", "shares_", DRIFT))}


def _sample(rows: Sequence[Row], seen: Sequence[str], labels: LabelSet) -> list[Row]:
    labelled = [row for row in rows if row.path]
    if any(row.origin != "given" for row in labelled):
        labelled = [row for row in labelled if row.origin == "random"]
    for row in labelled:
        if row.path[-1] not in labels.index and not is_stray(row, labels.index):
            raise InputError(
                f"{row.where}: the model has no label {row.path[-1]!r}. The nearest: "
                f"{nearest(row.path[-1], labels.ids)}. Correct it, teach it by feedback first, "
                f"or write {OUT_OF_SCOPE} if no label fits."
            )
    # A fair sample nearly repeats a few training texts too, but not many.
    fresh = unseen_rows(labelled, seen)
    sample = labelled if len(fresh) >= (1 - USUAL_NEAR_DUPLICATES) * len(labelled) else fresh
    if (count := sum(row.path[-1] in labels.index for row in sample)) < MIN_ROWS:
        raise InputError(
            f"Calibration takes {MIN_ROWS} random labelled rows that the model was not trained "
            f"on, and there are {count}. Draw them with `classmark suggest --random`."
        )
    return sample
