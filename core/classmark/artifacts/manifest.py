"""The manifest: a version's labels, settings, data and scores."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, WrapValidator, with_config
from typing_extensions import TypedDict

from classmark.kernels.versions import FEATURISER_VERSION
from classmark.labels import Label

FORMAT_VERSION = 1
Verdict = Literal["kept", "within_chance", "broken", "untested", "not_made"]


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class DataSummary(BaseModel, frozen=True):
    """Counts of the rows that training read."""

    rows: int
    labelled: int
    unlabelled: int
    pool: int = Field(0, description="The unlabelled texts used: all, or a sample.")
    out_of_scope: int = Field(0, description="Examples of texts that fit no label.")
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


class Delivered(BaseModel, frozen=True):
    """The precision that a promise achieved. It is an average, so some labels fall below it."""

    decided: int
    coverage: float
    precision: float | None
    per_label: dict[str, float]
    target: float | None = None
    precision_low: float = Field(0, description="The ends of its exact 95% interval.")
    precision_high: float = 1
    verdict: Verdict = Field(
        "untested", description="A shortfall is within chance if the interval reaches the target."
    )


class Caught(BaseModel, frozen=True):
    """What is found of a label by reading the rows that get it or are for review."""

    rows: int = Field(description="The rows that have the label.")
    recall: float
    to_read: float = Field(description="The rows to read, as a share of all.")
    target: float | None = None
    verdict: Verdict = "not_made"


class Reviewed(BaseModel, frozen=True):
    """Counts of the rows that were sent to review."""

    rows: int
    flagged: int
    unfamiliar: int
    errors: int
    errors_flagged: int
    out_of_scope: int = Field(description="Rows marked so, or with a label that the model lacks.")
    out_of_scope_flagged: int
    watched: dict[str, Caught] = Field(
        {}, description="Labels that are rare or have a target recall."
    )


class Evaluation(BaseModel, frozen=True):
    """A classifier's scores. A row counts as right when the predicted path holds its label."""

    n: int
    accuracy: float
    accuracy_low: float = Field(0, description="The ends of its 95% Wilson interval.")
    accuracy_high: float = 1
    macro_f1: float
    micro_f1: float | None = None
    kappa: float | None = None
    kl: float | None = None
    kl_of_mean: float | None = Field(None, description="Of always giving the rows' mean shares.")
    ece: float
    promise: Delivered | None = None
    review: Reviewed | None = None
    no_label: int
    levels: list[LevelScores]
    per_label: dict[str, LabelScores]


class RegressionScores(BaseModel, frozen=True):
    """How near a model's values come to the true ones."""

    n: int
    correlation: float | None = Field(description="Pearson's. None if either side is constant.")
    rmse: float
    rmse_of_mean: float = Field(description="Of always giving the rows' mean.")

    @property
    def summary(self) -> str:
        correlation = "none" if self.correlation is None else f"{self.correlation:.3f}"
        return (
            f"{self.n:,} rows: correlation {correlation}, root mean square error {self.rmse:.4g} "
            f"(the mean value: {self.rmse_of_mean:.4g})"
        )


class About(BaseModel, frozen=True):
    """The maker's description of a model, for its card."""

    description: str = ""
    credit: str = ""
    licence: str = ""
    limits: list[str] = []


class FeedbackUse(BaseModel, frozen=True):
    """The feedback in a version. Its ids and revisions are kept beside it."""

    labelled: int
    pool: int
    set_aside: list[str] = []
    stores: list[str] = Field([], description="The identities of the store that it came from.")


@with_config(extra="allow", strict=True)
class RecordedOptions(TypedDict, total=False):
    """The options that training was given. Those that nothing reads by name are kept too."""

    text_columns: list[str]
    label_columns: list[str]
    share_columns: list[str]
    value_column: str | None
    learner: str
    lexicon: list[Any]
    words: list[str]
    projection: str | None
    encoder: str
    keep_rows: bool
    fields: list[str]  # An extractor's, as is `variant`.
    variant: str
    cues: list[list[str]]  # For a model of senses: pairs of a sense and a word.


def _in_stored_order(given: Any, validate: Any) -> Any:
    validate(given)  # Its result has the keys in another order.
    return dict(given)


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT_VERSION
    featuriser: int = Field(default=FEATURISER_VERSION, ge=1)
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
    settings: Annotated[RecordedOptions, WrapValidator(_in_stored_order)]
    chosen: dict[str, Any] = Field({}, description="The settings that training chose itself.")
    methods: dict[str, float] = Field({}, description="Held-out accuracy of each method tried.")
    seed: int
    data_hash: str
    data: DataSummary
    scores: Evaluation | None = Field(description="From cross-validation.")
    errors: RegressionScores | None = Field(
        None, description="In their place, for a model of a value."
    )
    calibrated: bool = Field(False, description="Whether the scores are a user's own sample's.")
    drift: float = Field(0, description="How far it has moved since its scores were measured.")
    no_promise: str | None = Field(None, description="Why no precision is promised.")
    feedback: FeedbackUse | None = None
    checksums: dict[str, str] = {}
