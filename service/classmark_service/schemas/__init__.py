"""Requests and replies. The same classes check requests and describe them in OpenAPI."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from classmark.artifacts.manifest import Manifest
from classmark.errors import InputError, LimitError
from classmark.labels import MAX_LABELS
from classmark.model import MAX_CONTRIBUTIONS, Options
from classmark.promise import Promise, RecallPromise
from classmark.replies import Prediction
from classmark.review import Targets, recall_targets
from classmark_service.settings import ServiceSettings

_DEFAULTS = Options()
_BILL = "To amend the Higher Education Act of 1965 to expand student loan forgiveness"


def documented_by(*examples: dict[str, Any], text_or: str = "") -> ConfigDict:
    """Gives a request its OpenAPI examples. `text_or` names a list that may replace `text`."""
    schema: dict[str, Any] = {"examples": list(examples)}
    if text_or:
        schema["oneOf"] = [
            {"required": [name], "properties": {name: {"type": kind}}}
            for name, kind in (("text", "string"), (text_or, "array"))
        ]
    return ConfigDict(json_schema_extra=schema)


class Body(BaseModel):
    """The base of every JSON request."""

    model_config = ConfigDict(strict=True, extra="forbid")

    def check(self, settings: ServiceSettings) -> None:
        """Raises for whatever the fields' types cannot rule out."""


def check_texts(texts: list[str], settings: ServiceSettings) -> None:
    if len(texts) > settings.max_texts:
        raise LimitError(f"Send at most {settings.max_texts:,} texts in a request.")
    limit = settings.max_text_bytes
    for text in texts:
        # A code point takes four bytes at most, so short texts need no encoding.
        if len(text) * 4 > limit and len(text.encode()) > limit:
            raise LimitError(f"Text {texts.index(text)} is over {limit:,} bytes. Split it.")


@lru_cache(maxsize=16)
def _predict_options(top_k: int, precision: float | None) -> Options:
    return Options(top_k, targets=Targets(precision))


class PredictRequest(Body):
    """Give either `text` or `texts`."""

    model_config = documented_by(
        {"model": "bill-topics", "text": _BILL},
        {"model": "joy", "texts": ["What a lovely day!", "I am not happy"], "top_k": 2},
        text_or="texts",
    )

    model: str = Field(description="`joy` (the production version), `joy@3` or `joy@candidate`.")
    text: str | None = None
    texts: Annotated[list[str], Field(fail_fast=True)] | None = None
    top_k: int = Field(_DEFAULTS.top_k, ge=1, description="How many labels to list in `top`.")
    target_precision: float | None = Field(
        None, gt=0, lt=1, description="How often the answers not sent to review must be right."
    )
    target_recall: dict[str, Annotated[float, Field(gt=0, lt=1)]] | None = Field(
        None,
        max_length=MAX_LABELS,
        description="For a label, the share of its texts that must get it or be sent to review.",
    )

    def batch(self) -> list[str]:
        return (self.texts or []) if self.text is None else [self.text]

    def options(self) -> Options:
        options = _predict_options(self.top_k, self.target_precision)
        if not self.target_recall:
            return options
        return options._replace(
            targets=Targets(self.target_precision, recall_targets(self.target_recall))
        )

    def check(self, settings: ServiceSettings) -> None:
        if (self.text is None) == (self.texts is None):
            raise InputError("Give either text or texts.")
        check_texts(self.batch(), settings)


class ExplainRequest(PredictRequest):
    """Give either `text` or `texts`."""

    model_config = documented_by(
        {"model": "bill-topics", "text": _BILL},
        {"model": "joy", "text": "I am not happy", "label": "joy", "max_contributions": 5},
        text_or="texts",
    )

    label: str | None = Field(None, description="The label to explain. By default, the best.")
    max_contributions: int = Field(
        _DEFAULTS.max_contributions,
        ge=1,
        le=MAX_CONTRIBUTIONS,
        description="How many spans to list for a text. The others add up to `rest`.",
    )

    def options(self) -> Options:
        targets = super().options().targets
        return Options(self.top_k, True, self.label, self.max_contributions, targets)


class Predictions(BaseModel):
    model: str = Field(examples=["joy"])
    version: str = Field(examples=["1"])
    promise: Promise | None = Field(None, description="Given with `target_precision`.")
    recall_promises: dict[str, RecallPromise] | None = Field(
        None, description="Given with `target_recall`."
    )
    predictions: list[Prediction] = Field(description="One for each text, in order.")


class ModelSummary(BaseModel):
    name: str = Field(examples=["joy"])
    version: str = Field(description="The version that is being served.", examples=["1"])
    kind: str
    task: str
    description: str
    labels: list[str] = Field(examples=[["joy", "not_joy"]])


class Models(BaseModel):
    models: list[ModelSummary]


class ModelDetails(ModelSummary):
    production: str = Field(description="Differs from `version` until that version has loaded.")
    candidate: str | None
    versions: list[str]
    answer_field: str = Field(description="The field of /feedback that takes a whole answer.")
    manifest: Manifest
    card: str = Field(description="The model card, in Markdown.")


class Status(BaseModel):
    status: str = Field(examples=["ok"])
