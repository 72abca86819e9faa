"""What POST /feedback takes and gives."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from classmark.errors import InputError
from classmark.feedback.items import MOST_CHARACTERS, Entry
from classmark.label_sets import encode
from classmark_service.schemas import Body, check_texts
from classmark_service.settings import ServiceSettings

Short = Annotated[str, Field(min_length=1, max_length=MOST_CHARACTERS)]
_ONE_OF: list[Any] = [
    {"required": ["text"], "properties": {"text": {"type": "string"}}},
    {"required": ["items"], "properties": {"items": {"type": "array"}}},
]


class _Details(Body):
    label: Short | None = Field(None, description="The right label. With none, it joins the pool.")
    labels: list[Short] | None = Field(None, description="For a multi-label model: all of them.")
    id: Short | None = Field(None, description="By default, derived from source, model and text.")
    source: str | None = Field(None, max_length=MOST_CHARACTERS, description="Who says so.")
    version: Short | None = Field(None, description="The version that predicted.")
    new_label: bool = Field(False, description="Declares a label that the model does not have.")
    parent: Short | None = Field(None, description="Where a new label goes in a hierarchy.")

    def stored_label(self, several: bool) -> str | None:
        if self.labels is None:
            return encode([self.label]) if several and self.label else self.label
        if self.label or not several:
            raise InputError("Give labels only to a multi-label model, and then without label.")
        return encode(self.labels)


class FeedbackItem(_Details):
    text: str


class FeedbackRequest(_Details):
    """Give either `text` or `items`. Beside `items`, `source` and `version` are their defaults."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": _ONE_OF,
            "examples": [
                {"model": "joy", "text": "Oh my Gaga!!!", "label": "joy"},
                {"model": "joy", "source": "ana", "items": [{"text": "Ugh", "label": "not_joy"}]},
            ],
        }
    )

    model: str
    text: str | None = None
    items: Annotated[list[FeedbackItem], Field(fail_fast=True)] | None = None

    def _batch(self) -> "list[FeedbackItem] | list[FeedbackRequest]":
        return [self] if self.items is None else self.items

    def check(self, settings: ServiceSettings) -> None:
        if (self.text is None) == (self.items is None):
            raise InputError("Give either text or items.")
        if self.text is None and (
            self.label or self.labels is not None or self.id or self.new_label or self.parent
        ):
            raise InputError("With items, give label, id, new_label and parent in each item.")
        check_texts([item.text or "" for item in self._batch()], settings)

    def entries(self, version: str | None, several: bool) -> list[Entry]:
        return [
            Entry(
                item.text or "",
                item.stored_label(several),
                item.id,
                item.source or self.source or "",
                item.version or self.version or version,
                item.new_label,
                item.parent,
            )
            for item in self._batch()
        ]


class FeedbackReceipt(BaseModel):
    model: str = Field(examples=["joy"])
    ids: list[str] = Field(description="One for each item, in order.")
    stored: int = Field(description="How many items were new, or corrected a label.")
