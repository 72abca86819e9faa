"""Chooses which feedback a version learns, so that a bad batch neither ships nor jams the loop."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from classmark.feedback import Item
from classmark.feedback.records import Key, key
from classmark_training.versions.retraining.gate import Gate, Verdict, named
from classmark_training.versions.retraining.intake import Batch, Intake
from classmark_training.versions.retraining.learners import Attempt, Retrainer, agrees

log = logging.getLogger(__name__)

# How many batches are left out in turn after a refusal. Each costs a cross-validation.
_MAX_RETRIES = 3


@dataclass(frozen=True)
class Trial:
    intake: Intake
    attempt: Attempt
    verdict: Verdict
    blamed: Sequence[Item] = ()  # What this trial, or one before it, found to do harm.


@dataclass(frozen=True)
class Selector:
    learner: Retrainer
    gate: Gate
    learnt: Collection[Key]  # What production has learnt, and may keep.
    waiting: Collection[Key] = ()  # What the last candidate learnt.
    change: str | None = None  # A ground for a new version, other than new feedback.
    # Production's recipe, if a version must be made whatever the gate says of the new feedback.
    fallback: dict[str, Any] | None = None

    def is_learnt(self, intake: Intake) -> bool:
        """Whether there is no ground for a new version."""
        return self.change is None and {*map(key, intake.items)} == {*self.learnt}

    def select(self, every: Intake, suspects: Sequence[Batch]) -> Trial:
        """Tries the feedback without the suspects, then with less of it or with more."""
        trusted = every.without(*suspects)
        first = None if self.is_learnt(trusted) and suspects else self._try(trusted)
        chosen = first if first is None or first.verdict.passed else self._salvage(first)
        for batches in self._second_chances(suspects, chosen):
            cleared = self._try_suspects(every, suspects, batches, chosen)
            first = first or cleared
            if cleared.verdict.passed:
                return cleared
        assert first
        if chosen is None and self.fallback is not None:
            return self._without_new_feedback(first, trusted, self.fallback)
        return chosen or first

    def _try(self, intake: Intake) -> Trial:
        """The first attempt that passes the gate, or else the one that came nearest."""
        log.info("Learning from %s items of feedback", f"{len(intake.items):,}")
        dropped = sum(own[1] is not None for own in {*self.learnt} - {*map(key, intake.items)})
        change = self.change or (f"drops {dropped:,} labels" if dropped else None)
        new, failed = self._new(intake.items), []
        for attempt in self.learner.attempts(intake.items):
            verdict = self.gate.judge(attempt, new, change)
            if verdict.passed:
                return Trial(intake, attempt, verdict)
            failed.append(Trial(intake, attempt, verdict, verdict.blamed))
            if verdict.final:
                break
        nearest = max(reversed(failed), key=lambda trial: trial.verdict.gain)
        # Harm that is plain at full weight is only diluted by a lower one.
        return nearest if nearest.blamed else replace(nearest, blamed=failed[0].blamed)

    def _salvage(self, refused: Trial) -> Trial | None:
        """Leaves out one batch at a time, so that honest labels do not fall with bad ones."""
        blamed = {*map(key, refused.blamed)}
        for batch in self._batches(refused)[:_MAX_RETRIES]:
            why = f"{batch.why}, since with them it {refused.verdict.reason}"
            rest = refused.intake.without(Batch(batch.items, why))
            if self._new(rest.items) and (trial := self._try(rest)).verdict.passed:
                return replace(trial, blamed=[i for i in batch.items if key(i) in blamed])
        return None

    def _batches(self, refused: Trial) -> list[Batch]:
        """The new feedback in parts, the likeliest cause of a refusal first."""
        parts = defaultdict(list)
        for item in refused.intake.sent:
            if key(item) in self.learnt:
                continue
            if item.label is None:
                parts["new texts in the pool"].append(item)
            elif key(item) in self.waiting:
                parts["labels that the last candidate had too"].append(item)
            else:
                parts[f"labels from {named(item.source)}"].append(item)
        blamed = {*map(key, refused.blamed)}

        def suspicion(batch: Batch) -> tuple[bool, int]:
            labelled = self._new(batch.items)
            is_blamed = any(key(item) in blamed for item in labelled)
            return is_blamed, int((~agrees(self.gate.production, labelled)).sum())

        batches = [Batch(items, why) for why, items in parts.items()]
        # Part of a source may be blamed, such as its rows of one new label.
        if refused.blamed and all(blamed != {*map(key, batch.items)} for batch in batches):
            culprits = [Batch(refused.blamed, "labels")]
        else:
            culprits = []
        return culprits + sorted(batches, key=suspicion, reverse=True)

    def _second_chances(
        self, suspects: Sequence[Batch], chosen: Trial | None
    ) -> Iterator[Sequence[Batch]]:
        """Yields the suspects to try again: all together, and then the newest alone."""
        measurable = self.gate.holdout is not None or not chosen or chosen.attempt.results
        if suspects and measurable:
            yield suspects
            if len(suspects) > 1:
                yield [max(suspects, key=lambda batch: batch.items[-1].revision)]

    def _try_suspects(
        self,
        every: Intake,
        suspects: Sequence[Batch],
        tried: Sequence[Batch],
        chosen: Trial | None,
    ) -> Trial:
        """Tries a version with some suspects. It passes only if it is better than without them."""
        left_out = [*(batch for batch in suspects if batch not in tried)]
        if chosen:
            left_out += (batch for batch in chosen.intake.left_out if batch not in suspects)
        trial = self._try(every.without(*left_out))
        rival = chosen.attempt if chosen else None
        if trial.verdict.passed and self.gate.proves_gain(trial.attempt, rival):
            return replace(trial, blamed=chosen.blamed if chosen else ())
        reason = f"has {' and '.join(map(str, tried))}, with no proof of a gain from them"
        reason += "" if trial.verdict.passed else f", and {trial.verdict.reason}"
        return replace(trial, verdict=Verdict(False, reason), blamed=())

    def _without_new_feedback(
        self, refused: Trial, trusted: Intake, recipe: dict[str, Any]
    ) -> Trial:
        """Remakes production by its own recipe, from what remains of its feedback."""
        news = trusted.unlearnt
        rest = trusted.without(
            Batch(news, f"new items, since with them it {refused.verdict.reason}")
        )
        verdict = Verdict(True, f"{self.change}, and is otherwise made as production was")
        return Trial(rest, self.learner.repeat(rest.items, recipe), verdict, refused.blamed)

    def _new(self, items: Sequence[Item]) -> list[Item]:
        return [item for item in items if item.label is not None and key(item) not in self.learnt]
