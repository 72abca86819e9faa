"""What the client sends and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from classmark.interop.results import PredictionList, Tabular


class Item(TypedDict):
    """An item of feedback. Without a label, its text joins the pool."""

    text: str
    label: NotRequired[str | int | None]
    labels: NotRequired[Sequence[str | int]]
    uses: NotRequired[list[str | None]]
    fields: NotRequired[dict[str, str | None]]
    value: NotRequired[float]
    id: NotRequired[str]
    source: NotRequired[str]
    version: NotRequired[str]
    new_label: NotRequired[bool]
    parent: NotRequired[str | int]


class Share(TypedDict):
    estimate: float | None
    low: float | None
    high: float | None


class Estimate(TypedDict):
    model: str
    version: str
    level: int
    method: str
    corrected: bool
    reason: str | None
    texts: int
    blank: int
    unfamiliar: int
    no_label: int
    labelled_in_training: int
    unmeasured: list[str]
    proportions: dict[str, Share]


class ModelSummary(TypedDict):
    name: str
    version: str
    kind: str
    task: str
    description: str
    labels: list[str]


@dataclass(frozen=True, slots=True)
class Predictions(Tabular):
    """A prediction for each text, in order, all from one version."""

    model: str
    version: str
    predictions: PredictionList
    promise: dict[str, Any] | None = None
    recall_promises: dict[str, dict[str, Any]] | None = None

    def to_records(self) -> list[dict[str, Any]]:
        return self.predictions.to_records()


@dataclass(frozen=True, slots=True)
class Receipt:
    ids: list[str]
    stored: int
