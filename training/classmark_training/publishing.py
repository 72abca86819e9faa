"""Trains a new version, with its name's feedback, and puts it in the registry."""

from collections.abc import Sequence
from contextlib import suppress

from classmark.artifact import Artifact
from classmark.errors import ConflictError
from classmark.feedback import Item
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark_training.card import card
from classmark_training.retraining.intake import extended, usable
from classmark_training.retraining.job import learner_for
from classmark_training.retraining.records import USED, encode
from classmark_training.snapshots import snapshot
from classmark_training.tables import Row


def publish(
    registry: Registry,
    artifact: Artifact,
    rows: Sequence[Row],
    feedback: Sequence[Item],
    promote: bool,
) -> tuple[Ref, bool]:
    """Returns the version, and whether it went to production, as a name's first version does."""
    beside = {}
    if artifact.manifest.settings["keep_rows"]:
        beside = snapshot(rows)
        if feedback:
            codebook = extended(artifact.manifest.labels, feedback)
            intake = usable(registry, artifact.manifest.name, feedback, codebook).screened(
                Model(artifact)
            )
            attempt = next(learner_for(artifact, codebook, rows).attempts(intake.items))
            artifact = attempt.artifact().amended(feedback=intake.summary())
            beside[USED] = encode(intake.items)
    ref = registry.add(artifact, card, beside)
    if promote:
        registry.promote(ref, "Trained with --promote.")
        return ref, True
    with suppress(ConflictError):
        registry.promote(ref, "The first version.", after=0)
        return ref, True
    return ref, False
