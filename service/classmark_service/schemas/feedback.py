"""What POST /feedback takes and gives."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from classmark.errors import InputError
from classmark.feedback.items import MAX_CHARACTERS, Entry
from classmark.model import Model
from classmark.tasks import TASKS
from classmark_service.schemas import Body, check_texts, documented_by
from classmark_service.settings import ServiceSettings

Short = Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS)]
_ANSWER_FIELDS = tuple(dict.fromkeys(task.answer_field for task in TASKS.values()))


class _Details(Body):
    label: Short | None = Field(
        None, description="The right label, or `(out of scope)`. With none, it joins the pool."
    )
    labels: list[Short] | None = Field(None, description="For a multi-label model: all of them.")
    uses: list[Short | None] | None = Field(None, description="The sense of each use of a word.")
    fields: dict[Short, str | None] | None = Field(None, description="A page's fields' values.")
    value: float | None = Field(None, description="For a model of a value: the right one.")
    id: Short | None = Field(None, description="By default, derived from source, model and text.")
    source: str | None = Field(None, max_length=MAX_CHARACTERS, description="Who says so.")
    version: Short | None = Field(None, description="The version that predicted.")
    new_label: bool = Field(False, description="Declares a label that the model does not have.")
    parent: Short | None = Field(None, description="Where a new label goes in a hierarchy.")

    @property
    def answered(self) -> list[str]:
        """The fields that hold an answer."""
        return [name for name in _ANSWER_FIELDS if getattr(self, name) is not None]

    def stored_label(self, model: Model, text: str) -> str | None:
        field, given = model.task.answer_field, self.answered
        if given not in ([], ["label"], [field]):
            own = field if field == "label" else f"either label or {field}"
            raise InputError(f"This model takes {own}, not {' with '.join(given)}.")
        return model.spell(text, getattr(self, given[0])) if given else None


class FeedbackItem(_Details):
    text: str


class FeedbackRequest(_Details):
    """Give either `text` or `items`. Beside `items`, `source` and `version` are their defaults."""

    model_config = documented_by(
        {"model": "joy", "text": "Oh my Gaga!!!", "label": "joy"},
        {"model": "joy", "source": "ana", "items": [{"text": "Ugh", "label": "not_joy"}]},
        text_or="items",
    )

    model: str
    text: str | None = None
    items: Annotated[list[FeedbackItem], Field(fail_fast=True)] | None = None

    def _batch(self) -> "Sequence[FeedbackItem | FeedbackRequest]":
        return [self] if self.items is None else self.items

    def check(self, settings: ServiceSettings) -> None:
        if (self.text is None) == (self.items is None):
            raise InputError("Give either text or items.")
        if self.text is None and (self.answered or self.id or self.new_label or self.parent):
            raise InputError("With items, give label, id, new_label and parent in each item.")
        check_texts([item.text or "" for item in self._batch()], settings)

    def entries(self, model: Model) -> list[Entry]:
        version = self.version or (model.version if "@" in self.model else None)
        entries = []
        for at, item in enumerate(self._batch()):
            text, source = item.text or "", item.source or self.source or ""
            try:
                label = item.stored_label(model, text)
            except InputError as error:
                raise InputError(f"Item {at}: {error} Nothing was stored.") from None
            details = item.id, source, item.version or version, item.new_label, item.parent
            entries.append(Entry(text, label, *details))
        return entries


class FeedbackReceipt(BaseModel):
    model: str = Field(examples=["joy"])
    ids: list[str] = Field(description="One for each item, in order.")
    stored: int = Field(description="How many items were new, or corrected a label.")
