"""The rules that send a text to review, and a version's limits for them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from classmark.artifacts.artifact import Arrays, checked
from classmark.errors import ArtifactError, InputError
from classmark.kernels.review import (
    ALERT,
    BLANK,
    DECIDED,
    DOUBTFUL,
    UNFAMILIAR,
    UNREADABLE,
    UNUSUAL,
)
from classmark.labels import LabelSet

# A version's arrays. One that lacks any does without its rule.
FAMILIAR = "review_familiar"  # The least scope and the least seen share.
FITS = "review_fits"  # Rows of a threshold, and the least fit to go with it.
RARE = "review_rare"  # For each node, the probability that sends a text to review, or NEVER.
NEVER = 2.0  # Above any probability.
NO_LIMIT = -1e6  # Below any scope.

REASONS = {
    DECIDED: None,
    BLANK: "The text is blank, or has no words.",
    UNREADABLE: "The model knows none of this text's words.",
    UNFAMILIAR: "The text is unlike those that the model learnt from, and may fit no label.",
    DOUBTFUL: None,
    UNUSUAL: "The text is unusual for this label, so it may be about something else.",
}


class Targets(NamedTuple):
    """What a caller asks of the answers that are not sent to review."""

    precision: float | None = None
    recall: tuple[tuple[str, float], ...] = ()  # Pairs of a label and its target.


NO_TARGETS = Targets()


def recall_targets(given: Mapping[str, float] | None) -> tuple[tuple[str, float], ...]:
    if not isinstance(given, Mapping | None):
        raise InputError('Give a target recall for each label by name, as in {"spam": 0.9}.')
    if not all(isinstance(x, int | float) and 0 < x < 1 for x in (given or {}).values()):
        raise InputError("A target recall must lie between 0 and 1, such as 0.9.")
    return tuple((str(label), target) for label, target in (given or {}).items())


@dataclass(frozen=True)
class ReviewRule:
    """When an answer goes to review. See `classmark.kernels.review`."""

    threshold: float  # The least probability.
    depth: int = 0  # Above 0, the deepest level to answer at, and a doubtful answer may back off.
    reason: str | None = None  # Given for each text that falls short of the threshold.
    min_scope: float = NO_LIMIT
    min_seen: float = 0.0
    min_fit: float = 0.0
    # Pairs of a node and a probability. A text that reaches it, but has another answer, is flagged.
    alerts: tuple[tuple[int, float], ...] = ()

    @cached_property
    def packed(self) -> bytes:
        """The rule as kernels read it. Bytes are quicker to pass to them than an array."""
        limits = self.threshold, self.depth, self.min_scope, self.min_seen, self.min_fit
        return np.array([*limits, *np.ravel(self.alerts)], np.float64).tobytes()

    def with_alerts(self, alerts: Mapping[int, float]) -> "ReviewRule":
        return replace(self, alerts=tuple((dict(self.alerts) | dict(alerts)).items()))


USUAL = ReviewRule(0.7)


def reasons(labels: LabelSet) -> list[str | None]:
    """The words for each verdict of `judge`, by its number."""
    alerts = [f"The text may be {name!r}, which should not be missed." for name in labels.names]
    return [*map(REASONS.get, range(ALERT)), *alerts]


class Limits:
    """What a version's held-out rows showed about familiar texts and rare labels."""

    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        self._familiar = [NO_LIMIT, 0.0]
        self._fits = np.zeros((1, 2))
        self.rare: dict[int, float] = {}
        if FAMILIAR in arrays:
            self._familiar = checked(arrays, FAMILIAR, np.float64, 2).tolist()
        if FITS in arrays:
            self._fits = checked(arrays, FITS, np.float64, None, 2)
            if not len(self._fits):
                raise ArtifactError(f"{FITS}.npy is damaged: it is empty.")
        if RARE in arrays:
            levels = checked(arrays, RARE, np.float64, len(labels)).tolist()
            self.rare = {node: level for node, level in enumerate(levels) if level != NEVER}

    def rule(
        self, threshold: float = USUAL.threshold, depth: int = 0, reason: str | None = None
    ) -> ReviewRule:
        min_scope, min_seen = self._familiar
        min_fit = float(np.interp(threshold, *self._fits.T))
        alerts = tuple(self.rare.items())
        return ReviewRule(threshold, depth, reason, min_scope, min_seen, min_fit, alerts)
