"""Promises of a precision for the answers not sent to review, and of a recall for a label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact, checked
from classmark.artifacts.drift import log_odds_moved
from classmark.errors import ArtifactError, InputError
from classmark.labels import LabelSet, nearest
from classmark.review import NEVER, Limits, ReviewRule, Targets
from classmark.tasks import TASKS

# The columns of an artifact's `promise` array, which has a row for each threshold, lowest first.
THRESHOLD, BOUND, COVERAGE = range(3)
# `promise_recall` has these columns, then a node. A node's lowest threshold comes first.
NODE = 3
CALIBRATE = "`classmark calibrate` it on a random sample of your own labelled texts."


@dataclass(frozen=True)
class Promise:
    """A promise that this share of the answers that are not sent to review are right."""

    target: float
    promised: bool
    threshold: float | None = None
    coverage: float = 0.0  # The share of held-out texts that it decided.
    depth: int = 0
    reason: str | None = None


@dataclass(frozen=True)
class RecallPromise:
    """A promise that this share of a label's texts get that label, or go to review."""

    target: float
    promised: bool
    threshold: float | None = None  # The label's probability from which a text is flagged.
    to_read: float = 1.0  # The share of held-out texts that reached it.
    reason: str | None = None


def _moved(thresholds: NDArray[np.float64], log_odds: float) -> NDArray[np.float64]:
    old = thresholds.clip(0, 1)
    return np.asarray(old / (old + (1 - old) * np.exp(-log_odds)))


def _widened(table: NDArray[np.float64], moved: float) -> NDArray[np.float64]:
    """Raises each threshold's log odds by `moved`, to allow for the model's drift."""
    old, new = table[:, THRESHOLD].clip(0, 1), _moved(table[:, THRESHOLD], moved)
    coverage = np.interp(new, old, table[:, COVERAGE], right=0) if len(table) else old
    return np.column_stack([new, table[:, BOUND], coverage])


class Promises:
    """Finds the thresholds at which a version reaches its targets."""

    def __init__(self, artifact: Artifact) -> None:
        self._why_not = artifact.manifest.no_promise or f"It has no held-out rows. {CALIBRATE}"
        self._why_no_recall = artifact.manifest.no_promise or f"It has none measured. {CALIBRATE}"
        if not TASKS[artifact.manifest.task].one_label:
            self._why_no_recall = "Only a model of one label a text can."
        self._labels = LabelSet(artifact.manifest.labels)
        self._limits = Limits(artifact.arrays, self._labels)
        self._table, self._depth, self._recalls = np.empty((0, 3)), 0, np.empty((0, 4))
        moved = log_odds_moved(artifact.arrays)
        if "promise_recall" in artifact.arrays:
            self._recalls = checked(artifact.arrays, "promise_recall", np.float64, None, 4).copy()
            if moved:
                self._recalls[:, THRESHOLD] = _moved(self._recalls[:, THRESHOLD], -moved)
        if "promise" in artifact.arrays:
            self._table = checked(artifact.arrays, "promise", np.float64, None, 3)
            self._depth = checked(artifact.arrays, "promise_depth", np.int64, 1).item()
            if not 0 < self._depth <= self._labels.depth:
                raise ArtifactError("promise_depth.npy is damaged: it does not fit the labels.")
            if moved:
                self._table = _widened(self._table, moved)

    def rule(self, targets: Targets) -> ReviewRule:
        """The rule that meets the targets. If one cannot be promised, it flags every text."""
        rule = self._limits.rule()
        if targets.precision is not None:
            promise = self.at(targets.precision)
            threshold = NEVER if promise.threshold is None else promise.threshold
            rule = self._limits.rule(threshold, promise.depth, promise.reason)
        for label, own in self.recalls(targets).items():
            if own.threshold is None:
                rule = self._limits.rule(NEVER, reason=own.reason)
            else:
                rule = rule.with_alerts({self._labels.index[label]: own.threshold})
        return rule

    def recalls(self, targets: Targets) -> dict[str, RecallPromise]:
        return {label: self._recall(label, target) for label, target in targets.recall}

    def _recall(self, label: str, target: float) -> RecallPromise:
        """Picks the highest threshold whose lower bound on recall reaches the target."""
        if label not in self._labels.index:
            raise InputError(
                "A target recall names a label that the model lacks. "
                f"The nearest: {nearest(label, self._labels.ids)}."
            )
        if not len(self._recalls):
            reason = f"This version promises no recall. {self._why_no_recall}"
            return RecallPromise(target, False, reason=reason)
        rows = self._recalls[self._recalls[:, NODE] == self._labels.index[label]]
        reached = rows[rows[:, BOUND] >= target]
        if not len(reached):
            most = np.floor(1000 * rows[:, BOUND].max(initial=0)) / 1000
            reason = (
                f"This version cannot promise a recall of {target:g} for {label!r}: it has too "
                f"few held-out rows of it to show more than {most:g}. Label more random rows."
            )
            return RecallPromise(target, False, reason=reason)
        threshold, _, to_read, _ = reached[-1].tolist()
        return RecallPromise(target, True, threshold, round(to_read, 4))

    def at(self, target: float) -> Promise:
        """Picks the lowest threshold whose lower bound on precision reaches the target."""
        if not 0 < target < 1:
            raise InputError("The target precision must lie between 0 and 1, such as 0.95.")
        if not len(self._table):
            return Promise(target, False, reason=f"This version promises nothing. {self._why_not}")
        reached = np.flatnonzero(self._table[:, BOUND] >= target)
        if not len(reached):
            most = np.floor(1000 * self._table[:, BOUND].max()) / 1000
            reason = (
                f"This version cannot promise a precision of {target:g}: its held-out rows are too "
                f"few or too often wrong to show more than {most:g}. Label more random rows."
            )
            return Promise(target, False, reason=reason)
        threshold, _, coverage = self._table[reached[0]].tolist()
        return Promise(target, True, threshold, round(coverage, 4), self._depth)
