"""One run of `classmark retrain`."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from classmark.errors import ConflictError, InputError
from classmark.feedback import Item
from classmark.label_sets import members
from classmark.model import Model
from classmark.registry import INTRODUCED, REFUSED, Outcome, Promotion, Ref, Registry, check_name
from classmark_training.builders import builder_of
from classmark_training.card import card
from classmark_training.distillation import SUPERVISED
from classmark_training.recalibration import unseen_rows
from classmark_training.retraining.gate import Gate, Verdict
from classmark_training.retraining.intake import Intake, extended, fits, refused_keys, usable
from classmark_training.retraining.learners import Attempt, Learner, Patcher, Refitter, learner_for
from classmark_training.retraining.ranking import rank_pool
from classmark_training.retraining.records import (
    USED,
    Key,
    Record,
    encode,
    key,
    read_record,
    record_of,
    survivors,
)
from classmark_training.snapshots import restore
from classmark_training.tables import Row
from classmark_training.targets import read_for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    intake: Intake
    attempt: Attempt
    verdict: Verdict


def _only_if_proven(trial: Trial, screened: Intake) -> Trial:
    """For a trial that includes what the screen would set aside."""
    if trial.verdict.proven:
        return trial
    suspects = screened.set_aside[len(trial.intake.set_aside) :]
    reason = f"has {' and '.join(suspects)}, with no proof of a gain from them"
    reason += "" if trial.verdict.passed else f", and {trial.verdict.reason}"
    return replace(trial, verdict=replace(trial.verdict, passed=False, reason=reason))


def retrain(
    registry: Registry,
    name: str,
    items: Sequence[Item],
    holdout: Path | None = None,
    encoder: str | None = None,
) -> Outcome:
    registry.resolve(check_name(name))
    registry.adopt(name)
    promotion = registry.history(name)[-1]
    production = Model(registry.artifact(Ref(name, promotion.version)))
    if (builder := builder_of(production.manifest)) and builder.unteachable:
        outcome = Outcome(promoted=False, reason=builder.unteachable)
        registry.record(name, outcome)
        return outcome
    rows = read_for(production.manifest, holdout) if holdout else None
    # Without rows, nothing can label a pool.
    pooled = production.manifest.settings["keep_rows"]
    taught = [item for item in items if pooled or item.label is not None]
    outcome = _Job(registry, promotion, production, taught, rows, encoder).run()
    if outcome.promoted:
        production = Model(registry.artifact(Ref(name, outcome.version or "")))
    last = registry.last_outcome(name)
    unchanged = pooled and last is not None and last.digest == outcome.digest
    ranking = last.ranking if last and unchanged else rank_pool(production, items)
    outcome = outcome.model_copy(update={"ranking": ranking})
    registry.record(name, outcome)
    return outcome


@dataclass(frozen=True)
class _Job:
    registry: Registry
    promotion: Promotion
    production: Model
    items: Sequence[Item]
    holdout: Sequence[Row] | None
    encoder: str | None

    def run(self) -> Outcome:
        last = self.registry.last_outcome(self.production.name)
        if last and last.digest == self._digest:
            return self._idle("There is nothing new since the last retraining.")
        every = usable(self.registry, self.production, self.items, self._learner.codebook)
        if self._is_learnt(every):
            return self._idle("There is nothing new to learn from.", every.set_aside)
        return self._publish(self._best_trial(every))

    def _best_trial(self, every: Intake) -> Trial:
        """Tries less and less of the feedback, so that one bad batch never jams the loop."""
        screened = every.screened(Model(self._learner.base))
        first = self._try(every if self._is_learnt(screened) else screened)
        if first.intake is not screened:
            first = _only_if_proven(first, screened)
        elif screened is not every and self._measurable:
            # The screen only suspects. Held-out rows can clear what it set aside.
            whole = _only_if_proven(self._try(every), screened)
            if whole.verdict.passed and whole.verdict.gain >= first.verdict.gain:
                return whole
        if first.verdict.passed:
            return first
        refused = self._refused - self._record.keys()
        unseen = {key(item) for item in self.items} - self._record.keys()
        fallbacks = [screened.without(refused, "{} labels that the gate refused before")]
        if self._owed:
            fallbacks.append(screened.without(unseen, "{} new items that did not pass the gate"))
        for intake in fallbacks:
            if intake is not screened and not self._is_learnt(intake):
                trial = self._try(intake)
                if trial.verdict.passed:
                    return trial
        return first

    def _try(self, intake: Intake) -> Trial:
        """The first attempt that passes the gate, or else the last."""
        log.info("Learning from %s items of feedback", f"{len(intake.items):,}")
        for attempt in self._learner.attempts(intake.items):
            verdict = self._gate.judge(attempt, self._new(intake), self._owed)
            if verdict.passed:
                break
        return Trial(intake, attempt, verdict)

    def _publish(self, trial: Trial) -> Outcome:
        verdict, intake = trial.verdict, trial.intake
        artifact = trial.attempt.artifact().amended(
            parent=self.production.version,
            base=self._base.version,
            best=None if verdict.gain >= 0 else self._best.version,
            feedback=intake.summary(),
        )
        blamed = [item for item in verdict.blamed if key(item) not in self._refused]
        new = self._new(intake) if verdict.passed else blamed
        beside = {USED: encode(intake.items), INTRODUCED: encode(new)}
        reason = (
            f"{'Promoted' if verdict.passed else 'Kept as the candidate'}: it {verdict.reason}."
        )
        ref = self.registry.add(
            artifact, card, beside if verdict.passed else {**beside, REFUSED: reason.encode()}
        )
        outcome = Outcome(
            promoted=verdict.passed,
            reason=reason,
            version=ref.version,
            set_aside=list(intake.set_aside),
            digest=self._digest,
        )
        try:
            if verdict.passed:
                self.registry.promote(ref, reason, after=self.promotion.number)
        except ConflictError:
            reason = "Kept as the candidate: production changed while it was being trained."
            return outcome.model_copy(update={"promoted": False, "reason": reason, "digest": ""})
        return outcome

    def _idle(self, reason: str, set_aside: Sequence[str] = ()) -> Outcome:
        return Outcome(
            promoted=False, reason=reason, set_aside=list(set_aside), digest=self._digest
        )

    def _is_learnt(self, intake: Intake) -> bool:
        return record_of(intake.items) == self._record

    def _new(self, intake: Intake) -> list[Item]:
        return [i for i in intake.items if i.label is not None and key(i) not in self._record]

    @cached_property
    def _record(self) -> Record:
        return read_record(self.registry, Ref(self.production.name, self.production.version))

    @cached_property
    def _refused(self) -> set[Key]:
        return refused_keys(self.registry, self.production.name)

    @cached_property
    def _owed(self) -> bool:
        """Whether production has learnt from an item that has since been erased or set aside."""
        present = {item.id for item in self.items}
        pooled = self.production.manifest.chosen.get("method", SUPERVISED) != SUPERVISED
        return any(
            id_ not in present and (pooled or label) for (id_, _), label in self._record.items()
        )

    @property
    def _measurable(self) -> bool:
        return self.holdout is not None or isinstance(self._learner, Refitter)

    @property
    def _base(self) -> Ref:
        return Ref(self.production.name, self.production.manifest.base or self.production.version)

    @property
    def _best(self) -> Ref:
        return Ref(self.production.name, self.production.manifest.best or self.production.version)

    @cached_property
    def _digest(self) -> str:
        holdout = [(row.views, row.path) for row in self.holdout or ()]
        inputs = self._base.version, sorted(map(key, self.items)), holdout
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    @cached_property
    def _learner(self) -> Learner:
        base = self.registry.artifact(self._base)
        if self.encoder:
            if base.manifest.kind == "accurate":
                raise InputError("An accurate model keeps its encoder. Leave --encoder out.")
            base = base.amended(
                encoder=None, settings={**base.manifest.settings, "encoder": self.encoder}
            )
        codebook = extended(base.manifest.labels, self.items, self.production.manifest.labels)
        if base.manifest.settings["keep_rows"]:
            return learner_for(base, codebook, restore(self.registry, self._base))
        return Patcher(base, codebook)

    @cached_property
    def _gate(self) -> Gate:
        learner, holdout = self._learner, self.holdout

        def best() -> Attempt:
            """The best version so far, made again without whatever has been erased."""
            kept = survivors(read_record(self.registry, self._best), self.items)
            kept = [item for item in kept if fits(item, learner.codebook)]
            return learner.repeat(kept, self.registry.manifest(self._best).chosen)

        if holdout is not None:
            own = [row.text for row in getattr(learner, "rows", ()) if row.path]
            seen = [*own, *(item.text for item in self.items if item.label is not None)]
            given = (label for row in holdout for label in row.path)
            if not any(learner.codebook.keys() & members(x, learner.codebook) for x in given):
                raise InputError("No row of the --holdout file has one of the model's labels.")
            holdout = unseen_rows([row for row in holdout if row.path], seen)
        return Gate(self.production, self._best.version, best, holdout)
