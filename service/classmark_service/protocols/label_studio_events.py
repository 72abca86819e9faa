"""Label Studio's webhook events, as feedback."""

import logging
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BeforeValidator, Field

from classmark.errors import ConflictError, InputError
from classmark.feedback import Entry
from classmark.label_sets import encode
from classmark.model import Model
from classmark_service.protocols.base import Foreign, classifier
from classmark_service.protocols.label_studio_form import Form, read_form
from classmark_service.schemas import check_texts
from classmark_service.service import Service

_UPDATED, _DELETED = "ANNOTATION_UPDATED", "ANNOTATIONS_DELETED"
ACTIONS = {"ANNOTATION_CREATED", "ANNOTATIONS_CREATED", _UPDATED, _DELETED}

log = logging.getLogger(__name__)

Item = TypeVar("Item")
OneOrMore = Annotated[
    list[Item],
    Field(fail_fast=True),
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]


class Task(Foreign):
    id: int | None = None
    data: dict[str, Any]


class Value(Foreign):
    choices: list[str | Annotated[list[str], Field(min_length=1)]] = Field([], fail_fast=True)
    taxonomy: list[Annotated[list[str], Field(min_length=1)]] = Field([], fail_fast=True)


class Result(Foreign):
    from_name: str | None = None
    value: Value = Value()


class Annotation(Foreign):
    id: int
    task: int | None = None
    completed_by: int | None = None
    was_cancelled: bool = False
    result: OneOrMore[Result] | None = None


class Project(Foreign):
    id: int
    created_at: AwareDatetime = Field(strict=False)
    label_config: str

    @property
    def name(self) -> str:
        """The time tells apart the projects of two installations, which both count from 1."""
        return f"label-studio:{self.id}.{int(self.created_at.timestamp())}"


class Action(Foreign):
    action: str


class Event(Action):
    project: Project
    annotation: OneOrMore[Annotation] = Field([])
    annotations: OneOrMore[Annotation] = Field([])
    task: OneOrMore[Task] = Field([])


def _label(annotation: Annotation, form: Form, model: Model) -> tuple[str, str | None] | None:
    """The label as it is stored, and its parent if it is new. None if there is none to store."""
    ids = model.label_set.ids
    chosen: dict[str, str | None] = {}
    for result in annotation.result or ():
        values = [*result.value.choices, *result.value.taxonomy]
        for value in values if result.from_name == form.from_name else ():
            choice = (value,) if isinstance(value, str) else tuple(value)
            node, above = form.nodes.get(choice), form.nodes.get(choice[:-1])
            if node is not None:
                chosen[ids[node]] = None
            elif above is not None and model.label_set.depth > 1:
                chosen[choice[-1]] = ids[above]
            else:
                chosen[choice[-1]] = None
    if model.manifest.task == "labels":
        return encode(chosen), None
    if len(chosen) > 1:
        log.warning("Annotation %d is left out: %s takes one label.", annotation.id, model.name)
    return chosen.popitem() if len(chosen) == 1 else None


def _learnable(text: str, label: str, model: Model) -> bool:
    """A sense needs its word in the text. One annotation without it must not cost the others."""
    try:
        model.spell(text, label)
    except InputError as error:
        log.warning("An annotation is left out: %s", error)
        return False
    return True


def _entries(event: Event, model: Model) -> dict[str, Entry | None]:
    """By id. A choice that the model lacks was put on the form on purpose: it is a new label."""
    form, project = read_form(event.project.label_config, model.label_set), event.project.name
    texts = {task.id: form.text(task.data) for task in event.task}
    entries: dict[str, Entry | None] = {}
    for annotation in event.annotation:
        if annotation.task not in texts:
            raise InputError("An annotation came without its task.")
        key, text = f"{project}:{annotation.id}", texts[annotation.task]
        entries[key] = None
        if text.strip() and not annotation.was_cancelled:
            source = f"{project}:user-{annotation.completed_by}"
            if (found := _label(annotation, form, model)) and _learnable(text, found[0], model):
                entries[key] = Entry(text, found[0], key, source, new_label=True, parent=found[1])
    return entries


async def apply(event: Event, reference: str, service: Service) -> None:
    """Doing this twice changes nothing."""
    model, feedback = await classifier(service, reference), service.feedback
    if event.action == _DELETED:
        ids = [f"{event.project.name}:{each.id}" for each in event.annotations]
        await feedback.erase(model.name, ids)
        return
    size = len(event.project.label_config) * 8 + len(event.annotation) * 1000
    found = await service.run(size, _entries, event, model)
    entries = [entry for entry in found.values() if entry]
    check_texts([entry.text for entry in entries], service.settings)
    if event.action == _UPDATED:
        await feedback.erase(model.name, [key for key, entry in found.items() if not entry])
    if not entries:
        return
    try:
        await feedback.add(model, entries)
    except ConflictError:
        if event.action != _UPDATED:
            raise
        await feedback.erase(model.name, list(found))  # The task's text has been edited.
        await feedback.add(model, entries)
