"""Decides whether a version that has learnt feedback may replace production."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

from scipy.special import bdtr

from classmark.feedback import Item
from classmark.label_sets import members
from classmark.model import Model
from classmark_training.data.rows import Row
from classmark_training.versions.retraining.evidence import (
    Comparison,
    LabelChange,
    NewLabel,
    Results,
)
from classmark_training.versions.retraining.learners import FEW_LABELS, Attempt, agrees
from classmark_training.versions.retraining.screening import mix_of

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
MIN_ROWS = 20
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

    def judge(self, attempt: Attempt, new: Sequence[Item], change: str | None) -> Verdict:
        """`new` holds the labels that production never saw.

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
        return comparison is not None and comparison.gain > _Z * comparison.error

    def _learning(
        self, attempt: Attempt, new: Sequence[Item], change: str | None, gain: float
    ) -> Verdict:
        before = agrees(self.production, new)
        if before.all():
            passed = change is not None or (len(new) > 0 and gain > 0)
            return Verdict(passed, change or "has no corrections to learn")
        after = agrees(Model(attempt.artifact()), new)
        wrong, learnt = int((~before).sum()), int((after & ~before).sum())
        if after.sum() > before.sum() and (2 * learnt >= wrong or wrong > _FEW_CORRECTIONS):
            also = f"{change}, " if change else ""
            return Verdict(True, f"{also}learnt {learnt:,} of {wrong:,} corrections")
        what = f"learnt only {learnt:,} of {wrong:,} corrections"
        if lost := int((before & ~after).sum()):
            what += f" and lost {lost:,} answers that feedback confirmed"
        return Verdict(False, what, blamed=list(compress(new, ~after)))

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
        changes = comparison.by_label
        if harmed := [label for label, change in changes.items() if _is_harmed(change)]:
            label = min(harmed, key=lambda label: changes[label].f1_change)
            before, after = changes[label].recalls
            cause, blamed = self._cause(label, new)
            fall = f"but its recall of {label!r} falls from {before:.0%} to {after:.0%}{cause}"
            return replace(refusal, reason=f"{scores}, {fall}", blamed=blamed)
        nets = _net_gains(comparison)
        if -sum(min(0, net) for net in nets.values()) > max(1, MARGIN * comparison.rows / 100):
            harmful = min(nets, key=nets.__getitem__)
            taken = f"and takes {harmful.taken:,} from other labels"
            blamed = [i for i in new if harmful.label in members(i.label or "", ())]
            reason = f"{scores}, but {_finds(harmful)} {taken}"
            return replace(refusal, reason=reason, blamed=blamed)
        # A new label's gain makes up for a slight loss, but never hides a bad batch beside it.
        bonus = min(MARGIN, max(0, 100 * sum(nets.values()) / comparison.rows))
        trusted = mix.noise < _NOISY or len(new) <= FEW_LABELS
        if gain + bonus - doubt < -MARGIN and not (trusted and comparison.loses_no_row):
            if gain + _Z * error < 0:
                return replace(refusal, blamed=new)
            reason = f"{scores}, which does not rule out a loss of {MARGIN:g}"
            return replace(refusal, reason=reason, blamed=new if mix.noise >= _NOISY else ())
        news = "".join(f"; it {_finds(own)}" for own in comparison.new_labels[:_LABELS_NAMED])
        return Verdict(True, scores + news, gain, comparison.gain > doubt)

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

    def _cause(self, label: str, new: Sequence[Item]) -> tuple[str, list[Item]]:
        """Finds the source that most often takes a label away. Returns words, and its items."""
        given = agrees(self.production, [replace(item, label=label) for item in new])
        against = compress(new, given & ~agrees(self.production, new))
        if not (counts := Counter((item.source, item.label) for item in against)):
            return "", list(new)
        (source, instead), count = counts.most_common(1)[0]
        cause = f": {named(source)} sent {instead!r} for {count:,} texts that now get {label!r}"
        return cause, [item for item in new if item.source == source]

    def _compare(self, attempt: Attempt, other: Attempt) -> Comparison | None:
        """None if they share too few held-out rows."""
        later, earlier = self._results(attempt), self._results(other)
        comparison = Comparison(later, earlier) if later and earlier else None
        return comparison if comparison and comparison.rows >= MIN_ROWS else None

    def _results(self, attempt: Attempt) -> Results | None:
        return attempt.results if self.holdout is None else attempt.results_on(self.holdout)

    @cached_property
    def _best(self) -> Attempt:
        return self.best()


def named(source: str) -> str:
    return f"source {source!r}" if source else "an unnamed source"


def _is_harmed(change: LabelChange) -> bool:
    """By the sign test on the rows that one version found and the other did not."""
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


def _finds(own: NewLabel) -> str:
    if not own.rows:
        return f"adds the label {own.label!r}, untested"
    return f"finds {own.found:,} of the {own.rows:,} held-out rows of the new label {own.label!r}"
