"""Label Studio's webhook events, as feedback."""

import asyncio
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BeforeValidator, Field

from classmark.errors import ConflictError, InputError
from classmark.feedback import Entry
from classmark.model import Model
from classmark_service.feedback.intake import Feedback
from classmark_service.protocols.base import LenientBody, classifier
from classmark_service.protocols.label_studio.form import Form, read_form
from classmark_service.protocols.label_studio.labels import Result, check_form, read_answer
from classmark_service.schemas import check_texts
from classmark_service.service import Service
from classmark_service.settings import ServiceSettings

_UPDATED, _DELETED = "ANNOTATION_UPDATED", "ANNOTATIONS_DELETED"
ACTIONS = {"ANNOTATION_CREATED", "ANNOTATIONS_CREATED", _UPDATED, _DELETED}

_Reading = Entry | InputError | None
Item = TypeVar("Item")
OneOrMore = Annotated[
    list[Item],
    Field(fail_fast=True),
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]


class Task(LenientBody):
    id: int | None = None
    data: dict[str, Any]


class Identified(LenientBody):
    id: int


class Annotation(Identified):
    task: int | None = None
    completed_by: int | None = None
    was_cancelled: bool = False
    result: OneOrMore[Result] | None


class Project(LenientBody):
    id: int
    created_at: AwareDatetime = Field(strict=False)
    label_config: str

    @property
    def name(self) -> str:
        """A unique name. It has the creation time, since every installation's ids start at 1."""
        return f"label-studio:{self.id}.{int(self.created_at.timestamp())}"

    def key(self, annotation: Identified) -> str:
        """The id of an annotation's item in the feedback store."""
        return f"{self.name}:{annotation.id}"


class Action(LenientBody):
    action: str


class Event(Action):
    project: Project
    annotation: OneOrMore[Annotation] = Field([])
    annotations: OneOrMore[Identified] = Field([])
    task: OneOrMore[Task] = Field([])


def _entry(
    annotation: Annotation, text: str | None, form: Form, model: Model, project: Project
) -> Entry | None:
    """Converts an annotation to feedback, or returns None if it gives no label.

    A choice that the model lacks was put on the form on purpose, so it is a new label.
    """
    if annotation.was_cancelled:
        return None
    if not (answer := read_answer(annotation.result or (), form, model)):
        return None
    if not text:
        raise InputError("Its task is missing, or has no text where the form looks for one.")
    model.spell(text, answer.label)  # A sense needs its word in the text.
    key = project.key(annotation)
    source = f"{project.name}:user-{annotation.completed_by}"
    return Entry(text, answer.label, key, source, new_label=True, parent=answer.parent)


def _entries(event: Event, model: Model, settings: ServiceSettings) -> list[_Reading]:
    """Converts each annotation. An error is returned in its place, so that the others are kept."""
    form = read_form(event.project.label_config, model.label_set)
    check_form(form, model)
    texts = {task.id: form.text(task.data) for task in event.task}
    readings: list[_Reading] = []
    for annotation in event.annotation:
        try:
            entry = _entry(annotation, texts.get(annotation.task), form, model, event.project)
            check_texts([entry.text] if entry else [], settings)
            readings.append(entry)
        except InputError as error:
            readings.append(error)
    return readings


async def _store(
    reading: _Reading, key: str, updated: bool, model: Model, feedback: Feedback
) -> None:
    if isinstance(reading, InputError):
        raise reading
    if reading is None:
        if updated:
            await feedback.erase(model.name, [key])
        return
    try:
        await feedback.add(model, [reading])
    except ConflictError:
        if not updated:
            raise
        await feedback.erase(model.name, [key])  # The task's text has been edited.
        await feedback.add(model, [reading])


async def apply(event: Event, reference: str, service: Service) -> None:
    """Commits an event, or raises after committing what it can. Doing it twice changes nothing."""
    model = await classifier(service, reference)
    feedback = service.feedback
    annotations = event.annotations if event.action == _DELETED else event.annotation
    if not (keys := [event.project.key(each) for each in annotations]):
        raise InputError("The event names no annotation. Have the webhook send its payload.")
    if event.action == _DELETED:
        await feedback.erase(model.name, keys)
        return
    size = len(event.project.label_config) * 8 + len(keys) * 1000
    readings = await service.threads.run_if_large(size, _entries, event, model, service.settings)
    writes = (
        _store(reading, key, event.action == _UPDATED, model, feedback)
        for reading, key in zip(readings, keys, strict=True)
    )
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    refused: dict[str, list[str]] = {}
    for key, error in zip(keys, outcomes, strict=True):
        if isinstance(error, InputError | ConflictError):
            refused.setdefault(str(error), []).append(key)
        elif error:
            raise error
    if refused:
        raise InputError(" ".join(f"{', '.join(ids)}: {why}" for why, ids in refused.items()))
