"""Decides whether a version that has learnt feedback may replace production."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from classmark.feedback import Item
from classmark.labels import OUT_OF_SCOPE
from classmark.model import Model
from classmark_training.data.rows import Row
from classmark_training.versions.retraining.evidence import (
    Comparison,
    LabelChange,
    NewLabel,
    Results,
)
from classmark_training.versions.retraining.learners import FEW_LABELS, Attempt, agrees
from classmark_training.versions.retraining.screening import mix_of, swaps

# The loss, in points of accuracy against the best version, that `_Z` standard errors must rule out.
MARGIN, _Z = 0.5, 1.3
# In standard errors, for labels that are all noise: what they must prove beyond that.
_NOISE_DOUBT = 2.0
# The same, for labels that are all honest complaints: how far the held-out rows understate them.
# A complaint undoes what production learnt from some row, which may be the one that is held out.
_COMPLAINT_BIAS = 2.0
# Labels with this share of noise are blamed for a refusal, even one that may be chance.
_NOISY = 0.25
# A label is harmed when it loses this much recall, beyond this chance, and loses F1 too.
MAX_RECALL_LOSS, _LABEL_RISK = 0.15, 0.05
MIN_ROWS, _ROWS_TO_CLEAR = 20, 5
# With so many rows, a new label must find this share of them.
_ROWS_TO_JUDGE, _MIN_NEW_RECALL = 20, 0.15
MAX_DRIFT, MAX_LABEL_DRIFT = 0.05, 0.2
# Up to so many corrections, half must be learnt. More are mostly noise or hard cases.
_FEW_CORRECTIONS = 100
_LABELS_NAMED = 3
_ADVICE = "a --holdout file could show that it does no harm"
_MORE_ROWS = "the --holdout file needs more labelled rows that no version has learnt from"


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str  # Follows "it".
    gain: float = 0.0  # In points, over the best version.
    proven: bool = False  # Whether the gain is beyond chance.
    # The new feedback that caused a refusal. What merely failed to prove itself is not blamed.
    blamed: Sequence[Item] = ()
    final: bool = False  # The feedback is mostly wrong, so a lower weight would only hide the harm.


@dataclass(frozen=True)
class Gate:
    production: Model
    best: Callable[[], Attempt]
    best_name: str  # Such as "version 3".
    holdout: Sequence[Row] | None = None
    # In `train`, a version is made in any case. The gate only keeps harmful feedback out of it.
    harm_only: bool = False
    untaught: Callable[[], Attempt] | None = None  # The base with no feedback, if `best` has some.

    def judge(self, attempt: Attempt, new: Sequence[Item], change: str | None) -> Verdict:
        """Checks an attempt for harm, and that it has learnt the `new` labels.

        `change` is any other ground for a new version, such as "drops erased feedback".
        """
        harm = self._harm(attempt, new)
        if not harm.passed or self.harm_only:
            return harm
        learning = self._learning(attempt, new, change, harm.gain)
        passed = learning.passed or harm.proven
        reason = f"{learning.reason}, {'and' if passed else 'though it'} {harm.reason}"
        return Verdict(passed, reason, harm.gain, harm.proven, () if passed else learning.blamed)

    def proves_gain(self, attempt: Attempt, over: Attempt | None) -> bool:
        """Whether an attempt is ahead of another, or of the best version, beyond chance."""
        comparison = self._compare(attempt, over or self._best)
        if comparison is None:
            return False
        gain = comparison.gain + _bonus(_net_gains(comparison), comparison.rows)
        return gain > _Z * comparison.error

    def _learning(
        self, attempt: Attempt, new: Sequence[Item], change: str | None, gain: float
    ) -> Verdict:
        before = agrees(self.production, new)
        if before.all():
            if change is None and (count := self._made_familiar(attempt, new)):
                change = f"no longer finds {count:,} labelled texts unfamiliar"
            passed = change is not None or (len(new) > 0 and gain > 0)
            confirms = f"adds {len(new):,} labels that agree with production"
            return Verdict(passed, change or (confirms if new else "has no new labels to learn"))
        after = agrees(Model(attempt.artifact()), new)
        wrong, learnt = int((~before).sum()), int((after & ~before).sum())
        if after.sum() > before.sum() and (2 * learnt >= wrong or wrong > _FEW_CORRECTIONS):
            also = f"{change}, " if change else ""
            return Verdict(True, f"{also}learnt {learnt:,} of {wrong:,} corrections")
        what = f"learnt only {learnt:,} of {wrong:,} corrections"
        if lost := int((before & ~after).sum()):
            what += f" and lost {lost:,} answers that feedback confirmed"
        return Verdict(False, what, blamed=list(compress(new, ~after)))

    def _made_familiar(self, attempt: Attempt, new: Sequence[Item]) -> int:
        texts = [item.text for item in new if item.label != OUT_OF_SCOPE]
        if not (texts := list(compress(texts, _unfamiliar(self.production, texts)))):
            return 0
        return int((~_unfamiliar(Model(attempt.artifact()), texts)).sum())

    def _harm(self, attempt: Attempt, new: Sequence[Item]) -> Verdict:
        if self.holdout is None and attempt.drift is not None:
            return self._harm_by_drift(attempt, attempt.drift, new)
        comparison = self._compare(attempt, self._best)
        if comparison is None:
            advice = _ADVICE if self.holdout is None else _MORE_ROWS
            reason = f"has under {MIN_ROWS} held-out rows to check on; {advice}"
            return Verdict(self.harm_only, reason)
        mix, error = mix_of(self.production, new), comparison.error
        gain = comparison.gain + _COMPLAINT_BIAS * mix.complaints * error
        doubt = (_Z + _NOISE_DOUBT * mix.noise) * error
        scores = f"scores {gain:+.1f} ± {doubt:.1f} points against {self.best_name} "
        scores += f"on {comparison.rows:,} held-out rows"
        refusal = Verdict(False, scores, gain, final=mix.noise > 0.5 and len(new) > FEW_LABELS)
        if harm := self._harm_to_a_label(attempt, comparison, new):
            label, what = harm
            cause, blamed = self._cause(label, new)
            return replace(refusal, reason=f"{scores}, but {what}{cause}", blamed=blamed)
        nets = _net_gains(comparison)
        if harmful := _harmful(nets, comparison.rows):
            taken = f"and takes {harmful.taken:,} from other labels"
            blamed = [item for item in new if self._names(item, harmful.label)]
            reason = f"{scores}, but {_finds(harmful)} {taken}"
            return replace(refusal, reason=reason, blamed=blamed)
        bonus = _bonus(nets, comparison.rows)
        trusted = mix.noise < _NOISY or len(new) <= FEW_LABELS
        if gain + bonus - doubt < -MARGIN and not (trusted and comparison.loses_no_row):
            if gain + _Z * error < 0:
                return replace(refusal, blamed=new)
            reason = f"{scores}, which does not rule out a loss of {MARGIN:g}"
            return replace(refusal, reason=reason, blamed=new if mix.noise >= _NOISY else ())
        news = "".join(f"; it {_finds(own)}" for own in comparison.new_labels[:_LABELS_NAMED])
        return Verdict(True, scores + news, gain, comparison.gain > doubt)

    def _harm_to_a_label(
        self, attempt: Attempt, comparison: Comparison, new: Sequence[Item]
    ) -> tuple[str, str] | None:
        """The label that is harmed most, if any is, and words for how."""
        changes = comparison.by_label
        harmed = {label: change for label, change in changes.items() if _is_harmed(change)}
        falling = [label for label, change in changes.items() if change.lost > change.won]
        # Falls that are each too small to see may add up over the nights.
        if falling and not harmed and self._untaught:
            since_base = self._compare(attempt, self._untaught)
            totals = since_base.by_label if since_base else {}
            harmed = {x: totals[x] for x in falling if x in totals and _is_harmed(totals[x])}
        if harmed:
            label = min(harmed, key=lambda label: harmed[label].f1_change)
            before, after = harmed[label].recalls
            return label, f"its recall of {label!r} falls from {before:.0%} to {after:.0%}"
        for swap in sorted(swaps(self.production, new), key=lambda swap: -swap.count):
            change = changes.get(swap.label, LabelChange())
            # Held-out rows can clear a label only where it has enough of them.
            cleared = change.kept >= _ROWS_TO_CLEAR and change.lost - change.won <= change.kept / 5
            if not cleared and swap.count >= change.rows / 2:
                return (
                    swap.label,
                    f"it would unlearn {swap.label!r}, which {named(swap.source)} never sends",
                )
        return None

    def _harm_by_drift(self, attempt: Attempt, drift: float, new: Sequence[Item]) -> Verdict:
        moves = f"moves scores by {drift:.3f}"
        if drift > MAX_DRIFT:
            return Verdict(False, f"{moves}, past the bound of {MAX_DRIFT}; {_ADVICE}", blamed=new)
        label, moved = max(attempt.label_drift.items(), key=lambda pair: pair[1], default=("", 0))
        if moved > MAX_LABEL_DRIFT:
            cause, blamed = self._cause(label, new)
            reason = f"lowers the scores of {label!r} by {moved:.2f}, past the bound of "
            return Verdict(False, f"{reason}{MAX_LABEL_DRIFT}{cause}; {_ADVICE}", blamed=blamed)
        return Verdict(True, f"{moves}, within the bound of {MAX_DRIFT}")

    def _names(self, item: Item, label: str) -> bool:
        return label in self.production.task.labels_in(item.label or "")

    def _cause(self, label: str, new: Sequence[Item]) -> tuple[str, list[Item]]:
        """Finds the source that most often takes a label away. Returns words, and its items."""
        given = agrees(self.production, [replace(item, label=label) for item in new])
        if self.production.task.multi_label:
            replies = self.production.predict([item.text for item in new])
            given = np.array([label in reply["labels"] for reply in replies], np.bool_)
        missed = compress(new, given & ~agrees(self.production, new))
        against = [item for item in missed if not self._names(item, label)]
        if not (counts := Counter((item.source, item.label) for item in against)):
            return "", list(new)
        (source, instead), count = counts.most_common(1)[0]
        cause = f": {named(source)} sent {instead!r} for {count:,} texts that now get {label!r}"
        return cause, [item for item in new if item.source == source]

    def _compare(self, attempt: Attempt, other: Attempt) -> Comparison | None:
        """Compares two attempts, unless they share too few held-out rows."""
        later, earlier = self._results(attempt), self._results(other)
        comparison = Comparison(later, earlier) if later and earlier else None
        return comparison if comparison and comparison.rows >= MIN_ROWS else None

    def _results(self, attempt: Attempt) -> Results | None:
        return attempt.results if self.holdout is None else attempt.results_on(self.holdout)

    @cached_property
    def _untaught(self) -> Attempt | None:
        return self.untaught() if self.untaught else None

    @cached_property
    def _best(self) -> Attempt:
        return self.best()


def _unfamiliar(model: Model, texts: Sequence[str]) -> NDArray[np.bool_]:
    return model.unfamiliar(model.kind.score(texts))


def named(source: str) -> str:
    return f"source {source!r}" if source else "an unnamed source"


def _is_harmed(change: LabelChange) -> bool:
    """Whether a label lost recall and F1, beyond chance by the sign test."""
    before, after = change.recalls
    beyond_chance = bdtr(change.won, change.won + change.lost, 0.5) < _LABEL_RISK
    return bool(before - after >= MAX_RECALL_LOSS and change.f1_change < 0 and beyond_chance)


def _net_gains(comparison: Comparison) -> dict[NewLabel, float]:
    """How many more held-out rows each new label gets right than wrong.

    Nobody knows how common a new label is, so it counts as no commoner than the average one.
    """
    usual = comparison.rows / max(1, len(comparison.by_label))
    return {
        own: own.found * min(1, usual / max(1, own.rows)) - own.taken
        for own in comparison.new_labels
    }


def _bonus(nets: dict[NewLabel, float], rows: int) -> float:
    """The points that new labels gain. They are capped, so that they never hide a bad batch."""
    return min(MARGIN, max(0, 100 * sum(nets.values()) / rows))


def _harmful(nets: dict[NewLabel, float], rows: int) -> NewLabel | None:
    """A new label that cannot be told from the others, or that takes more than it finds."""
    for own in nets:
        if own.rows >= _ROWS_TO_JUDGE and own.found < _MIN_NEW_RECALL * own.rows:
            return own
    lost = -sum(min(0, net) for net in nets.values())
    return min(nets, key=nets.__getitem__) if lost > max(1, MARGIN * rows / 100) else None


def _finds(own: NewLabel) -> str:
    if not own.rows:
        return f"adds the label {own.label!r}, untested"
    return f"finds {own.found:,} of the {own.rows:,} held-out rows of the new label {own.label!r}"
