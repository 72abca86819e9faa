"""Works out the label that a Label Studio annotation gives. What is unclear is an error."""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

from classmark.errors import InputError
from classmark.label_sets import encode
from classmark.labels import LabelSet
from classmark.model import Model
from classmark_service.protocols.base import LenientBody
from classmark_service.protocols.label_studio.form import Choice, Control, Form

_SEVERAL = "It has several choices, and the model takes one label."

Path = Annotated[list[str], Field(min_length=1)]


class Value(LenientBody):
    choices: list[str | Path] | None = Field(None, fail_fast=True)
    taxonomy: list[Path] | None = Field(None, fail_fast=True)


class Result(LenientBody):
    type: str = ""
    from_name: str | None = None
    value: Value = Value()


class Answer(NamedTuple):
    """A label as it is stored, and its parent if it is new."""

    label: str
    parent: str | None = None


class _Pick(NamedTuple):
    control: Control
    choice: Choice

    @property
    def nodes(self) -> Sequence[int]:
        """The labels that this choice may mean. If there are none, it is a new label."""
        return self.control.nodes.get(self.choice, ())


def check_form(form: Form, model: Model) -> None:
    """Raises if the form cannot give a whole answer: a label left out would be stored as absent."""
    if not model.task.multi_label:
        return
    offered = {node for control in form.controls for node in control.choices}
    if missing := [model.label_set.ids[n] for n in model.label_set.leaves if n not in offered]:
        raise InputError(
            f"{model.name} takes a whole set of labels, so the form must list them all. "
            f"It lacks {len(missing)}, such as {missing[0]!r}."
        )
    if len(form.controls) == 1 and not form.controls[0].multiple:
        raise InputError(f'{model.name} takes several labels. Give <Choices> choice="multiple".')


def read_answer(results: Sequence[Result], form: Form, model: Model) -> Answer | None:
    """Returns the annotation's answer, or None if the coder chose no label."""
    picks = list(_picks(results, form))
    labels = model.label_set
    if not picks and any(result.from_name in form.rivals for result in results):
        raise InputError("It answers only a control that is not read. Keep one for these labels.")
    if model.task.multi_label:
        return Answer(encode(_one_label([pick], labels).label for pick in picks))
    return _one_label(picks, labels) if picks else None


def _picks(results: Sequence[Result], form: Form) -> Iterator[_Pick]:
    controls = {control.name: control for control in form.controls}
    for result in results:
        if result.from_name not in form.names and result.type != "relation":
            raise InputError("It answers a control that the form does not have.")
        if control := controls.get(result.from_name or ""):
            values = getattr(result.value, control.kind)
            if values is None:
                raise InputError(f"Its result has no `{control.kind}`.")
            for value in values:
                yield _Pick(control, (value,) if isinstance(value, str) else tuple(value))


def _one_label(picks: Sequence[_Pick], labels: LabelSet) -> Answer:
    """Returns the deepest label picked. Raises unless all picks lie on one path from the top."""
    known = [pick.nodes for pick in picks if pick.nodes]
    new = [pick for pick in picks if not pick.nodes]
    if not new:
        return Answer(labels.ids[_path_end(known, labels)])
    node = _path_end(known, labels) if known else None
    control, choice = new[0]
    parent = _parent(control, choice, node, labels)
    beside = node is not None and (parent is None or node not in labels.paths[parent])
    if beside or any(pick.choice != choice for pick in new):
        raise InputError(_SEVERAL)
    return Answer(choice[-1], None if parent is None else labels.ids[parent])


def _path_end(picked: Sequence[Sequence[int]], labels: LabelSet) -> int:
    candidates = {node for nodes in picked for node in nodes}
    ends = [n for n in candidates if all({*nodes} & {*labels.paths[n]} for nodes in picked)]
    if not ends:
        raise InputError(_SEVERAL)
    highest = min(ends, key=lambda node: len(labels.paths[node]))
    if sum(len(labels.paths[node]) == len(labels.paths[highest]) for node in ends) > 1:
        raise InputError("Its choice is the name of several labels. Give each its id as an alias.")
    return highest


def _parent(control: Control, choice: Choice, chosen: int | None, labels: LabelSet) -> int | None:
    """Returns a new label's parent: the choice above it, or the one picked in another control."""
    if labels.depth == 1:
        return None
    if len(choice) > 1:
        if above := control.nodes.get(choice[:-1]):
            return _path_end([above], labels)
        raise InputError("Its choice is new, and so is the one above it. Add one level at a time.")
    if chosen is None:
        return control.parent
    depths = {len(labels.paths[node]) for node in control.choices}
    return chosen if len(labels.paths[chosen]) == min(depths) - 1 else None
