"""Fits a version's probabilities, promise and share corrections to a sample that it never saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import Evaluation, now
from classmark.errors import InputError
from classmark.kinds.base import Scores
from classmark.labels import LabelSet, nearest
from classmark.model import Model
from classmark.registry import LEARNT, REFUSED, Ref, Registry
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import SAMPLE, snapshot
from classmark_training.evaluation.overlap import USUAL_NEAR_DUPLICATES, learnt_texts
from classmark_training.evaluation.splits import unseen_rows
from classmark_training.metrics.assurances import fit_assurances, without_assurances
from classmark_training.metrics.classification import without_untested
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
    """Refits a version's calibration, promise and scores to a sample's `margins`."""
    trainer = trainer_for(artifact.manifest.task)
    labels = LabelSet(artifact.manifest.labels)
    arrays = without_assurances(artifact.arrays) | trainer.calibration(margins, sample, labels)
    scores = trainer.calibrated(margins, arrays, labels)
    return replace(
        artifact, arrays=arrays | fit_assurances(scores, nodes_of(sample, labels), labels)
    ).amended(
        scores=without_untested(cast(Evaluation, trainer.evaluate(scores, sample, arrays, labels))),
        no_promise=None,
        calibrated=True,
        drift=0.0,
    )


def _sample(rows: Sequence[Row], seen: Sequence[str], labels: LabelSet) -> list[Row]:
    labelled = [row for row in rows if row.path]
    if any(row.origin != "given" for row in labelled):
        labelled = [row for row in labelled if row.origin == "random"]
    for row in labelled:
        if row.path[-1] not in labels.index:
            raise InputError(
                f"{row.where}: the model has no label {row.path[-1]!r}. The nearest: "
                f"{nearest(row.path[-1], labels.ids)}. Correct it, or teach it by feedback first."
            )
    # A fair sample nearly repeats a few training texts too, but not many.
    fresh = unseen_rows(labelled, seen)
    sample = labelled if len(fresh) >= (1 - USUAL_NEAR_DUPLICATES) * len(labelled) else fresh
    if len(sample) < MIN_ROWS:
        raise InputError(
            f"Calibration takes {MIN_ROWS} random labelled rows that the model was not trained "
            f"on, and there are {len(sample)}. Draw them with `classmark suggest --random`."
        )
    return sample
