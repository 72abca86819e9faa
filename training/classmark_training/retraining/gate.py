"""Decides whether a retrained version may replace production."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np
from numpy.typing import NDArray

from classmark.feedback import Item
from classmark.kinds.linear import Linear
from classmark.model import Model
from classmark_training.retraining.learners import Attempt, agrees
from classmark_training.tables import Row
from classmark_training.tasks import TASKS

# In points of accuracy against the best version: the most that the estimate may show as lost, and
# the loss that must be ruled out with 90% confidence.
MOST_LOSS, MARGIN, _Z = 0.3, 1.0, 1.282
FEWEST_ROWS = 20
MOST_DRIFT = 0.05
# Up to so many corrections, half must be learnt. More are mostly noise or hard cases.
_FEW_CORRECTIONS = 100
_ADVICE = "a --holdout file could show that it does no harm"
_MORE_ROWS = "the --holdout file needs more labelled rows that no version has learnt from"


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    gain: float = 0.0  # In points, over the best version.
    proven: bool = False  # Whether the gain is beyond chance.
    # The new feedback that caused a refusal. What merely failed to prove itself is not blamed.
    blamed: Sequence[Item] = ()


@dataclass(frozen=True)
class Gate:
    production: Model
    best_version: str
    best: Callable[[], Attempt]
    holdout: Sequence[Row] | None

    def judge(self, attempt: Attempt, new: Sequence[Item], owed: bool) -> Verdict:
        """`new` holds the labels that production never saw; `owed`, that it holds erased ones."""
        harm = self._harm(attempt, new)
        if not harm.passed:
            return harm
        learning = self._learning(attempt, new, owed, harm.gain)
        passed = learning.passed or harm.proven
        reason = f"{learning.reason}, {'and' if passed else 'though it'} {harm.reason}"
        return Verdict(passed, reason, harm.gain, harm.proven, learning.blamed)

    def _learning(self, attempt: Attempt, new: Sequence[Item], owed: bool, gain: float) -> Verdict:
        before = agrees(self.production, new)
        if before.all():
            what = "drops erased feedback" if owed else "has no corrections to learn"
            return Verdict(owed or (len(new) > 0 and gain > 0), what)
        after = agrees(Model(attempt.artifact()), new)
        wrong, learnt = int((~before).sum()), int((after & ~before).sum())
        if after.sum() > before.sum() and (2 * learnt >= wrong or wrong > _FEW_CORRECTIONS):
            return Verdict(True, f"learnt {learnt:,} of {wrong:,} corrections")
        what = f"learnt only {learnt:,} of {wrong:,} corrections"
        if lost := int((before & ~after).sum()):
            what += f" and lost {lost:,} answers that feedback confirmed"
        return Verdict(False, what, blamed=list(compress(new, ~after)))

    def _harm(self, attempt: Attempt, new: Sequence[Item]) -> Verdict:
        if self.holdout is None and attempt.drift is not None:
            moves = f"moves scores by {attempt.drift:.3f}"
            if attempt.drift <= MOST_DRIFT:
                return Verdict(True, f"{moves}, within the bound of {MOST_DRIFT}")
            return Verdict(False, f"{moves}, past the bound of {MOST_DRIFT}; {_ADVICE}", blamed=new)
        mine = self._credits(attempt)
        if mine is None or self._best_credits is None or len(mine) < FEWEST_ROWS:
            advice = _ADVICE if self.holdout is None else _MORE_ROWS
            return Verdict(False, f"has under {FEWEST_ROWS} held-out rows to check on; {advice}")
        changes = 100 * (mine - self._best_credits)
        gain, doubt = float(changes.mean()), float(_Z * changes.std(ddof=1) / np.sqrt(len(changes)))
        scores = f"scores {gain:+.1f} ± {doubt:.1f} points against version {self.best_version} "
        scores += f"on {len(mine):,} held-out rows"
        if gain < -MOST_LOSS:
            return Verdict(False, scores, gain, blamed=new if gain < -doubt else ())
        if gain - doubt < -MARGIN:
            return Verdict(False, f"{scores}, which does not rule out a loss of {MARGIN:g}", gain)
        return Verdict(True, scores, gain, gain > doubt)

    @cached_property
    def _best_credits(self) -> NDArray[np.float64] | None:
        return self._credits(self.best())

    def _credits(self, attempt: Attempt) -> NDArray[np.float64] | None:
        if self.holdout is None:
            return attempt.credits
        model = Model(attempt.artifact())
        labels, task = model.label_set, model.manifest.task
        if task not in TASKS:
            texts, answers = [r.text for r in self.holdout], [r.path[-1] for r in self.holdout]
            return model.agrees(texts, answers).astype(np.float64)
        known = np.flatnonzero(
            [task != "label" or row.path[-1] in labels.index for row in self.holdout]
        )
        rows, found = [self.holdout[at] for at in known.tolist()], np.zeros(len(self.holdout))
        margins = cast(Linear, model.kind).margins([row.text for row in rows])
        found[known] = TASKS[task].credits(margins, rows, labels)
        return found
