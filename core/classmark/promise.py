"""A promise that the answers not sent to review are right at least so often."""

from dataclasses import dataclass

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact, checked
from classmark.artifacts.drift import log_odds_moved
from classmark.errors import ArtifactError, InputError
from classmark.labels import LabelSet
from classmark.replies import ReviewRule

# The columns of an artifact's `promise` array, which has a row for each threshold, lowest first.
THRESHOLD, BOUND, COVERAGE = range(3)
CALIBRATE = "`classmark calibrate` it on a random sample of your own labelled texts."


@dataclass(frozen=True)
class Promise:
    target: float
    promised: bool
    threshold: float | None = None
    coverage: float = 0.0  # The share of held-out texts that it decided.
    depth: int = 0
    reason: str | None = None

    @property
    def rule(self) -> ReviewRule:
        if self.threshold is None:
            return ReviewRule(2.0, 0, b',"reason":' + orjson.dumps(self.reason))
        return ReviewRule(self.threshold, self.depth)


def _widened(table: NDArray[np.float64], moved: float) -> NDArray[np.float64]:
    """Raises each threshold's log odds by `moved`, to allow for the model's drift."""
    old = table[:, THRESHOLD].clip(0, 1)
    new = old / (old + (1 - old) * np.exp(-moved))
    coverage = np.interp(new, old, table[:, COVERAGE], right=0) if len(table) else old
    return np.column_stack([new, table[:, BOUND], coverage])


class Promises:
    """Finds the threshold at which a version reaches a target precision."""

    def __init__(self, artifact: Artifact) -> None:
        self._why_not = artifact.manifest.no_promise or f"It has no held-out rows. {CALIBRATE}"
        self._table, self._depth = np.empty((0, 3)), 0
        if "promise" in artifact.arrays:
            self._table = checked(artifact.arrays, "promise", np.float64, None, 3)
            self._depth = checked(artifact.arrays, "promise_depth", np.int64, 1).item()
            if not 0 < self._depth <= LabelSet(artifact.manifest.labels).depth:
                raise ArtifactError("promise_depth.npy is damaged: it does not fit the labels.")
            if moved := log_odds_moved(artifact.arrays):
                self._table = _widened(self._table, moved)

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
