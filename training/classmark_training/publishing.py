"""Puts a newly trained version in the registry."""

from contextlib import suppress

from classmark.artifact import Artifact
from classmark.errors import ConflictError
from classmark.registry import Ref, Registry
from classmark_training.card import card
from classmark_training.datasets import Dataset
from classmark_training.snapshots import snapshot


def publish(
    registry: Registry, artifact: Artifact, dataset: Dataset, promote: bool
) -> tuple[Ref, bool]:
    """Returns the version, and whether it went to production, as a name's first version does."""
    beside = snapshot(dataset) if artifact.manifest.settings["keep_rows"] else {}
    ref = registry.add(artifact, card, beside)
    if promote:
        registry.promote(ref, "Trained with --promote.")
        return ref, True
    with suppress(ConflictError):
        registry.promote(ref, "The first version.", after=0)
        return ref, True
    return ref, False
