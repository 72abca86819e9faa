"""Puts a new version in the registry, once it has learnt from its name's feedback."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from classmark.artifact import Artifact
from classmark.errors import ConflictError
from classmark.feedback import Item, open_store
from classmark.manifest import Manifest
from classmark.model import Model
from classmark.registry import Ref, Registry, check_name
from classmark.settings import Settings
from classmark_training.card import card
from classmark_training.retraining.intake import extended, usable
from classmark_training.retraining.learners import learner_for
from classmark_training.retraining.records import USED, encode
from classmark_training.snapshots import snapshot
from classmark_training.tables import Row


@dataclass(frozen=True)
class Published:
    ref: Ref
    manifest: Manifest
    promoted: bool


@dataclass(frozen=True)
class Publisher:
    registry: Registry
    feedback: Sequence[Item]
    promote: bool

    @classmethod
    def of(cls, name: str, *, promote: bool, feedback: bool) -> Self:
        """Comes before training, so that a bad name or a database that is down wastes no time."""
        check_name(name)
        registry, items = Registry(), []
        if feedback and registry.production(name):
            with open_store(Settings.read()) as store:
                items = store.items(name)
        return cls(registry, items, promote)

    def publish(self, artifact: Artifact, rows: Sequence[Row] = ()) -> Published:
        beside = {}
        if artifact.manifest.settings["keep_rows"]:
            beside = snapshot(rows)
            if self.feedback:
                artifact, beside[USED] = self._taught(artifact, rows)
        ref = self.registry.add(artifact, card, beside)
        promoted = self._promote(ref)
        return Published(ref, self.registry.manifest(ref), promoted)

    def _taught(self, artifact: Artifact, rows: Sequence[Row]) -> tuple[Artifact, bytes]:
        """With the record of the feedback that it used."""
        model, codebook = Model(artifact), extended(artifact.manifest.labels, self.feedback)
        intake = usable(self.registry, model, self.feedback, codebook).screened(model)
        attempt = next(learner_for(artifact, codebook, rows).attempts(intake.items))
        return attempt.artifact().amended(feedback=intake.summary()), encode(intake.items)

    def _promote(self, ref: Ref) -> bool:
        if self.promote:
            self.registry.promote(ref, "Trained with --promote.")
            return True
        with suppress(ConflictError):
            self.registry.promote(ref, "The first version.", after=0)
            return True
        return False
