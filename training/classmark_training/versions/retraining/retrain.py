"""One run of `classmark retrain`."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import FeedbackUse, Manifest
from classmark.errors import ConflictError, InputError, NotFoundError
from classmark.feedback import Snapshot
from classmark.feedback.erasures import follow_erasures, read_feedback, withdraw_erased
from classmark.feedback.records import read_record, record_in_weights, write_record
from classmark.labels import OUT_OF_SCOPE
from classmark.model import Model
from classmark.promotion import check_store
from classmark.registry import BLAMED, LEARNT, REFUSED, Outcome, Ref, Registry, check_name
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import SAMPLE, has_rows, restore, snapshot
from classmark_training.data.targets import read_for
from classmark_training.evaluation.splits import unseen_rows
from classmark_training.versions.builders import builder_of
from classmark_training.versions.calibrate import MIN_ROWS
from classmark_training.versions.card import card
from classmark_training.versions.retraining import assurances
from classmark_training.versions.retraining.gate import Gate
from classmark_training.versions.retraining.intake import (
    Intake,
    extended,
    fits,
    still_learnt,
    suspects,
    usable,
)
from classmark_training.versions.retraining.learners import (
    Attempt,
    Patcher,
    Retrainer,
    retrainer_for,
)
from classmark_training.versions.retraining.ranking import rank_pool
from classmark_training.versions.retraining.selection import Selector, Trial

if TYPE_CHECKING:
    from classmark.feedback.store import Store

log = logging.getLogger(__name__)

_TIES_SHOWN = 100


def retrain(
    registry: Registry,
    name: str,
    store: "Store",
    holdout: Path | None = None,
    encoder: str | None = None,
) -> Outcome:
    """Learns a model's feedback, promotes the result if it passes the gate, and records that."""
    registry.resolve(check_name(name))
    registry.adopt(name)
    promotion = registry.history(name)[-1]
    ref = Ref(name, promotion.version)
    production = Model(registry.artifact(ref))
    feedback = read_feedback(registry, store, name)
    check_store(registry, ref, feedback)
    withdraw_erased(registry, name, feedback.erased)
    if reason := _why_unteachable(registry, production.manifest):
        outcome = Outcome(promoted=False, reason=reason)
        registry.record(name, outcome)
        return outcome
    rows = read_for(production.manifest, holdout) if holdout else None
    last = registry.last_outcome(name)
    outcome = _Job(registry, store, promotion.number, production, feedback, rows, encoder).run(last)
    if outcome.promoted:
        production = Model(registry.artifact(Ref(name, outcome.version or "")))
    unchanged = last is not None and last.digest == outcome.digest
    ranking = last.ranking if last and unchanged else rank_pool(production, feedback.active)
    outcome = outcome.model_copy(update={"ranking": ranking})
    registry.record(name, outcome)
    return outcome


@dataclass(frozen=True)
class _Job:
    registry: Registry
    store: "Store"
    promotion: int  # The number of the promotion that put `production` there.
    production: Model
    feedback: Snapshot
    holdout: Sequence[Row] | None
    encoder: str | None

    def run(self, last: Outcome | None) -> Outcome:
        if last and last.digest == self._digest(self.promotion) and not self._obligation:
            return self._idle("There is nothing new since the last retraining.", last.set_aside)
        self._check_base()
        every = self._intake
        if every.tied:  # Only shown, since an id may name a person and outcomes are stored.
            log.info("Tied: %s", ", ".join(repr(item.id) for item in every.tied[:_TIES_SHOWN]))
        if self._selector.is_learnt(every):
            if every.set_aside:
                return self._idle(
                    "Production has learnt all that is not set aside.", every.set_aside
                )
            return self._idle("There is nothing new to learn from.", [])
        doubted = suspects(self.registry, Model(self._learner.base), every, self.feedback)
        return self._publish(self._selector.select(every, doubted))

    def _publish(self, trial: Trial) -> Outcome:
        verdict, intake = trial.verdict, trial.intake
        artifact, beside = self._with_assurances(trial)
        # A withdrawn base is going to be deleted, so the new version takes its place.
        rebased = self.registry.withdrawn(self._base)
        # An earlier version is no yardstick for a label that it lacks.
        grew = len(artifact.manifest.labels) > len(self.production.manifest.labels)
        artifact = artifact.amended(
            parent=self.production.version,
            base=None if rebased else self._base.version,
            best=None if verdict.gain >= 0 or grew else self._best.version,
            feedback=intake.summary(self.feedback),
        )
        reason = (
            f"{'Promoted' if verdict.passed else 'Kept as the candidate'}: it {verdict.reason}."
        )
        before, after = self.production.manifest.scores, artifact.manifest.scores
        if self._obligation and before and after:
            reason += f" Held-out accuracy goes from {before.accuracy:.1%} to {after.accuracy:.1%}."
        beside[LEARNT] = write_record(intake.items)
        if rebased:
            beside |= snapshot(self._rows)
        if trial.blamed:
            beside[BLAMED] = write_record(trial.blamed)
        if not verdict.passed:
            beside[REFUSED] = reason.encode()
        ref = self.registry.add(artifact, card, beside)
        promoted, digest = verdict.passed, self._digest(self.promotion + verdict.passed)
        # Something may have been erased while it was being trained.
        follow_erasures(self.registry, self.store, ref.name)
        try:
            if promoted:
                self.registry.promote(ref, reason, after=self.promotion)
        except ConflictError:
            promoted, digest = False, ""
            reason = "Kept as the candidate: production changed while it was being trained."
        except NotFoundError:
            promoted, digest = False, ""
            reason = "Withdrawn: a text was erased while it was being trained. Retrain again."
        return Outcome(
            promoted=promoted,
            reason=reason,
            version=ref.version,
            set_aside=intake.set_aside,
            digest=digest,
        )

    def _with_assurances(self, trial: Trial) -> tuple[Artifact, dict[str, bytes]]:
        """The version with its promise and scores, and the sample to keep beside it, if any."""
        made, old, base = trial.attempt.artifact(), self.production.manifest, self._learner.base
        production = Artifact(old, self.production.arrays)
        if isinstance(self._learner, Patcher):
            drift = trial.attempt.drift or 0.0
            if not old.calibrated:
                return assurances.widened(made, base, drift), {}
            # Both drifts are from the base, so their sum bounds the drift between them.
            when_calibrated = abs(old.drift - old.chosen.get("drift", 0))
            return assurances.widened(made, production, drift + when_calibrated), {}
        if not old.calibrated:
            return made, {}
        if has_rows(self.registry, self._ref, SAMPLE):
            known = {OUT_OF_SCOPE, *(label.label for label in made.manifest.labels)}
            sample = [r for r in restore(self.registry, self._ref, SAMPLE) if r.path[-1] in known]
            if len(sample) >= MIN_ROWS:
                taught = {item.text for item in trial.intake.items if item.label is not None}
                made = assurances.refitted(made, sample, taught, Model(base))
                return made, snapshot(sample, SAMPLE)
        drift = assurances.drift_between(made, self.production, [row.text for row in self._rows])
        return assurances.widened(made, production, old.drift + drift), {}

    def _idle(self, reason: str, set_aside: list[str]) -> Outcome:
        digest = self._digest(self.promotion)
        return Outcome(promoted=False, reason=reason, set_aside=set_aside, digest=digest)

    def _digest(self, promotion: int) -> str:
        """A hash of a run's inputs. Two runs with the same one would end alike."""
        holdout = [(row.views, row.path) for row in self.holdout or ()]
        items = sorted((item.id, item.revision) for item in self.feedback.active)
        inputs = promotion, self._encoder, items, holdout
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def _check_base(self) -> None:
        unwanted = self.registry.withdrawn(self._base) or self._has_set_aside(self._base)
        if unwanted and isinstance(self._learner, Patcher):
            raise InputError(
                f"{self._base} learnt feedback that has been erased or set aside, and has no rows "
                "from which to be made without it. Run `classmark train --promote` again."
            )

    def _has_set_aside(self, ref: Ref) -> bool:
        aside = {item.id for item in self.feedback.items if item.set_aside}
        return bool(aside) and any(i in aside for i, _ in record_in_weights(self.registry, ref))

    @cached_property
    def _obligation(self) -> str | None:
        """What a new version must do, whatever the gate says."""
        if self.registry.withdrawn(self._ref):
            return "drops what was erased"
        return "drops feedback that was set aside" if self._has_set_aside(self._ref) else None

    @cached_property
    def _intake(self) -> Intake:
        learnt = still_learnt(self.registry, self._ref, self.feedback)
        return usable(self.registry, self.production, self.feedback, self._learner.codebook, learnt)

    @cached_property
    def _selector(self) -> Selector:
        name, manifest = self.production.name, self.production.manifest
        candidate = self.registry.candidate(name)
        waiting = read_record(self.registry, Ref(name, candidate)) if candidate else {}
        change = self._obligation
        if self._encoder != manifest.settings.get("encoder"):
            change = change or "uses another encoder"
        fallback = manifest.chosen if self._obligation else None
        return Selector(self._learner, self._gate, self._intake.learnt, waiting, change, fallback)

    @property
    def _ref(self) -> Ref:
        return Ref(self.production.name, self.production.version)

    @property
    def _base(self) -> Ref:
        return Ref(self.production.name, self.production.manifest.base or self.production.version)

    @property
    def _best(self) -> Ref:
        return Ref(self.production.name, self.production.manifest.best or self.production.version)

    @property
    def _encoder(self) -> str | None:
        """The encoder that was asked for, if the model can use one, or else production's."""
        settings = self.production.manifest.settings
        usable = settings["keep_rows"] and "encoder" in settings
        return (self.encoder if usable else None) or settings.get("encoder")

    @cached_property
    def _rows(self) -> list[Row]:
        kept = self.production.manifest.settings["keep_rows"]
        return restore(self.registry, self._base) if kept else []

    @cached_property
    def _learner(self) -> Retrainer:
        if self.encoder and self.production.manifest.kind == "accurate":
            raise InputError("An accurate model keeps its encoder. Leave --encoder out.")
        base = self.registry.artifact(self._base)
        if self.registry.withdrawn(self._base) and not base.manifest.feedback:
            # A learner never builds on the weights of a base that has had feedback.
            base = base.amended(feedback=FeedbackUse(labelled=0, pool=0))
        served = self.production.manifest.labels
        codebook = extended(base.manifest.labels, self.feedback.active, served)
        if not base.manifest.settings["keep_rows"]:
            return Patcher(base, codebook)
        learner = retrainer_for(_with_encoder(base, self._encoder), codebook, self._rows)
        return replace(learner, served=self.production.manifest.chosen)

    def _remade_best(self) -> Attempt:
        """The best version so far, made again without whatever has been erased or set aside."""
        learner, manifest = self._learner, self.registry.manifest(self._best)
        if manifest.settings.get("encoder") != learner.base.manifest.settings.get("encoder"):
            base = _with_encoder(learner.base, manifest.settings["encoder"])
            learner = replace(learner, base=base)
        kept = still_learnt(self.registry, self._best, self.feedback)
        kept = [item for item in kept if fits(item, learner.codebook)]
        # Newer texts stand in for those that the pool has dropped, or it would be an easy rival.
        ids = {item.id for item in kept}
        dropped = (manifest.feedback.pool if manifest.feedback else 0) - sum(
            item.label is None for item in kept
        )
        newer = [i for i in self.feedback.active if i.label is None and i.id not in ids]
        return learner.repeat(kept + newer[: max(0, dropped)], manifest.chosen)

    @cached_property
    def _gate(self) -> Gate:
        holdout, codebook = self.holdout, self._learner.codebook
        if holdout is not None:
            own = [row.text for row in self._rows if row.path]
            seen = [*own, *(item.text for item in self.feedback.active if item.label is not None)]
            answers = {answer for row in holdout for answer in row.path}
            labels_in = self.production.task.labels_in
            if not any(codebook.keys() & labels_in(answer, codebook) for answer in answers):
                raise InputError("No row of the --holdout file has one of the model's labels.")
            holdout = unseen_rows([row for row in holdout if row.path], seen)
        best = f"version {self._best.version}" + " remade without that" * bool(self._obligation)
        gate = Gate(self.production, self._remade_best, best, holdout)
        if self._best == self._base and not self._learner.base.manifest.feedback:
            return gate
        base = self._learner.base.manifest
        return replace(gate, untaught=lambda: self._learner.repeat([], base.chosen))


def _why_unteachable(registry: Registry, manifest: Manifest) -> str | None:
    if (builder := builder_of(manifest)) and builder.unteachable:
        return builder.unteachable
    base = Ref(manifest.name, manifest.base or manifest.version)
    if (
        not manifest.settings["keep_rows"]
        and "moments.npy" not in registry.manifest(base).checksums
    ):
        return (
            "It was published without its training rows, so it cannot learn from feedback. "
            "Train it again under this name, which takes the feedback in."
        )
    return None


def _with_encoder(base: Artifact, encoder: str | None) -> Artifact:
    if encoder == base.manifest.settings.get("encoder"):
        return base
    return base.amended(encoder=None, settings={**base.manifest.settings, "encoder": encoder})
