"""Puts a new version in the registry, once it has learnt from its name's feedback."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import Manifest
from classmark.errors import ConflictError
from classmark.feedback import Snapshot, open_store
from classmark.feedback.erasures import read_feedback
from classmark.feedback.records import write_record
from classmark.model import Model
from classmark.promotion import check_store, promote
from classmark.registry import BLAMED, LEARNT, Ref, Registry, check_name
from classmark.settings import Settings
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import snapshot
from classmark_training.versions.card import card
from classmark_training.versions.retraining.gate import Gate
from classmark_training.versions.retraining.intake import extended, still_learnt, suspects, usable
from classmark_training.versions.retraining.learners import retrainer_for
from classmark_training.versions.retraining.selection import Selector, Trial


@dataclass(frozen=True)
class Published:
    ref: Ref
    manifest: Manifest
    promoted: bool


@dataclass(frozen=True)
class Publisher:
    registry: Registry
    feedback: Snapshot
    promote: bool

    @classmethod
    def of(cls, name: str, *, promote: bool, feedback: bool) -> Self:
        """Reads the model's feedback. Call it before training, so that a failure wastes no time."""
        check_name(name)
        registry, found = Registry(), Snapshot()
        if feedback and registry.production(name):
            with open_store(Settings.read()) as store:
                found = read_feedback(registry, store, name)
            check_store(registry, registry.resolve(name), found)
        return cls(registry, found, promote)

    def publish(self, artifact: Artifact, rows: Sequence[Row] = ()) -> Published:
        beside = snapshot(rows) if artifact.manifest.settings["keep_rows"] else {}
        if self.feedback.active:
            trial = self._select(artifact, rows)
            artifact = trial.attempt.artifact().amended(
                feedback=trial.intake.summary(self.feedback)
            )
            beside[LEARNT] = write_record(trial.intake.items)
            if trial.blamed:
                beside[BLAMED] = write_record(trial.blamed)
        ref = self.registry.add(artifact, card, beside)
        promoted = self._promote(ref)
        return Published(ref, self.registry.manifest(ref), promoted)

    def _select(self, artifact: Artifact, rows: Sequence[Row]) -> Trial:
        """Takes the feedback that production has learnt, and whatever else passes the gate."""
        registry, feedback, model = self.registry, self.feedback, Model(artifact)
        production = registry.resolve(model.name)
        learnt = still_learnt(registry, production, feedback)
        codebook = extended(artifact.manifest.labels, feedback.active)
        every = usable(registry, model, feedback, codebook, learnt)
        kept = list(every.previous.values())
        recipe, earlier = dict(artifact.manifest.chosen), registry.manifest(production)
        if earlier.kind == artifact.manifest.kind and "feedback_weight" in earlier.chosen:
            recipe["feedback_weight"] = earlier.chosen["feedback_weight"]
        learner = retrainer_for(artifact, codebook, rows)
        gate = Gate(
            model,
            lambda: learner.repeat(kept, recipe),
            "a version without the new feedback",
            harm_only=True,
        )
        selector = Selector(learner, gate, every.learnt, change="is new", fallback=recipe)
        return selector.select(every, suspects(registry, model, every, feedback))

    def _promote(self, ref: Ref) -> bool:
        if self.promote:
            # The gate has seen its feedback. What remains to check is an erasure made meanwhile.
            promote(self.registry, ref, "Trained with --promote.", force=True)
            return True
        with suppress(ConflictError):
            self.registry.promote(ref, "The first version.", after=0)
            return True
        return False
