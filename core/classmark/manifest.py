"""What a version says about itself."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from classmark.labels import Label

FORMAT_VERSION = 1
FEATURISER_VERSION = 1


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class DataSummary(BaseModel, frozen=True):
    """What training read."""

    rows: int
    labelled: int
    unlabelled: int
    pool: int = Field(0, description="The unlabelled texts used: all, or a sample.")
    blank_texts: int
    duplicates: int
    near_duplicates: int
    rare_labels: list[str]


class LabelScores(BaseModel, frozen=True):
    precision: float
    recall: float
    f1: float
    support: int


class LevelScores(BaseModel, frozen=True):
    n: int
    accuracy: float
    macro_f1: float


class Evaluation(BaseModel, frozen=True):
    """A row counts as right when the predicted path holds its label."""

    n: int
    accuracy: float
    macro_f1: float
    ece: float
    no_label: int
    levels: list[LevelScores]
    per_label: dict[str, LabelScores]


class About(BaseModel, frozen=True):
    """What only a model's maker can say. It goes on the card."""

    description: str = ""
    credit: str = ""
    licence: str = ""
    limits: list[str] = []


class FeedbackUse(BaseModel, frozen=True):
    """The feedback in a version. Its ids and revisions are kept beside it."""

    labelled: int
    pool: int
    set_aside: list[str] = []


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT_VERSION
    featuriser: int = FEATURISER_VERSION
    name: str
    version: str = ""
    parent: str | None = Field(None, description="The production version that was retrained.")
    base: str | None = Field(None, description="The trained version that retraining starts from.")
    best: str | None = Field(None, description="An earlier version that scored better, if any.")
    created: datetime = Field(default_factory=now)
    kind: str
    encoder: str | None = Field(None, description="The sentence encoder that scoring needs.")
    task: str
    about: About = About()
    labels: list[Label]
    settings: dict[str, Any] = Field(description="The options that training was given.")
    chosen: dict[str, Any] = Field({}, description="The settings that training chose itself.")
    methods: dict[str, float] = Field({}, description="Held-out accuracy of each method tried.")
    seed: int
    data_hash: str
    data: DataSummary
    scores: Evaluation | None = Field(description="From cross-validation.")
    feedback: FeedbackUse | None = None
    checksums: dict[str, str] = {}
