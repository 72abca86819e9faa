"""The entries of a model's logs, and what its promotions say about its history."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel, Field

from classmark.artifacts.manifest import now


class Promotion(BaseModel, frozen=True):
    number: int
    version: str
    action: Literal["promote", "rollback"] = "promote"
    reason: str
    time: datetime = Field(default_factory=now)


class Outcome(BaseModel, frozen=True):
    """How a retraining ended."""

    promoted: bool
    reason: str
    version: str | None = None
    set_aside: list[str] = []
    ranking: list[str] = Field([], description="The ids in the pool most worth labelling.")
    digest: str = Field("", description="Of all that it had to learn from.")
    time: datetime = Field(default_factory=now)


def standing_versions(history: Sequence[Promotion]) -> list[str]:
    """The promotions that no rollback has undone, as versions, oldest first."""
    stack: list[str] = []
    for entry in history:
        if entry.action == "rollback":
            stack.pop()
        elif stack[-1:] != [entry.version]:
            stack.append(entry.version)
    return stack


def steps_back(history: Sequence[Promotion]) -> list[tuple[Promotion, Promotion]]:
    """Each rollback, and each promotion of an older production version, with the entry before."""
    firsts = {entry.version: entry.number for entry in reversed(history)}
    return [
        (undone, entry)
        for undone, entry in pairwise(history)
        if entry.action == "rollback" or firsts[entry.version] < firsts[undone.version]
    ]
