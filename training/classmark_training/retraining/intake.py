"""Which of a model's feedback to learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from classmark.errors import InputError
from classmark.feedback import Item, settle
from classmark.feedback.items import ANSWERED
from classmark.label_sets import as_list, encode, members
from classmark.labels import Label
from classmark.manifest import FeedbackUse
from classmark.model import Model
from classmark.registry import INTRODUCED, Ref, Registry, standing
from classmark_training.retraining.records import Key, key, read_record
from classmark_training.retraining.screening import screen
from classmark_training.tables import Row


@dataclass(frozen=True)
class Intake:
    sent: Sequence[Item]
    set_aside: tuple[str, ...] = ()

    @cached_property
    def items(self) -> list[Item]:
        """One for each text."""
        return settle(list(self.sent))

    def without(self, keys: Iterable[Key], why: str) -> "Intake":
        """`why` may hold {}, for the number left out."""
        unwanted = set(keys)
        kept = [item for item in self.sent if key(item) not in unwanted]
        if len(kept) == len(self.sent):
            return self
        return Intake(
            kept, (*self.set_aside, why.replace("{}", f"{len(self.sent) - len(kept):,}", 1))
        )

    def screened(self, model: Model) -> "Intake":
        intake = self
        for suspect in screen(model, self.sent):
            intake = intake.without(map(key, suspect.items), "{} " + suspect.description)
        return intake

    def summary(self) -> FeedbackUse:
        labelled = sum(item.label is not None for item in self.items)
        return FeedbackUse(
            labelled=labelled, pool=len(self.items) - labelled, set_aside=list(self.set_aside)
        )


def extended(
    labels: Sequence[Label], items: Sequence[Item], served: Sequence[Label] = ()
) -> dict[str, Label]:
    """A model's labels, with those that feedback declared new, now or for the `served` version."""
    codebook = {entry.label: entry for entry in labels}
    declared = [
        Label(label=label, name=label, parent=item.parent)
        for item in items
        if item.new_label and item.label
        for label in members(item.label, codebook)
    ]
    # A flat model stays flat, though its name may once have had a hierarchy.
    nested = any(entry.parent for entry in labels)
    for entry in (*served, *declared):
        placed = entry.parent is None or (nested and entry.parent in codebook)
        if entry.label not in codebook and placed:
            codebook[entry.label] = entry
    return codebook


def fits(item: Item, codebook: dict[str, Label]) -> bool:
    return item.label is None or all(label in codebook for label in members(item.label, codebook))


def _restated(model: Model, item: Item, codebook: dict[str, Label]) -> Item | None:
    """As this model would store it, if at all. Its name may have had another task at the time."""
    task, label = model.manifest.task, item.label
    if label is None:
        return item
    listed = [label] if label in codebook else as_list(label)
    if task == "labels":
        return None if listed is None else replace(item, label=encode(listed))
    if task not in ANSWERED:
        return replace(item, label=listed[0]) if listed and len(listed) == 1 else None
    try:
        spelt = model.spell(item.text, label)
    except InputError:
        return None
    return item if task == "fields" else replace(item, label=spelt)


def usable(
    registry: Registry, model: Model, items: Sequence[Item], codebook: dict[str, Label]
) -> Intake:
    """Leaves out answers that the model cannot give, and those of a rolled-back version."""
    name, strange = model.name, (key(item) for item in items if not fits(item, codebook))
    intake = Intake(items).without(strange, "{} items with labels that the model lacks")
    restated = {key(item): _restated(model, item, codebook) for item in intake.sent}
    foreign = (own for own, item in restated.items() if item is None)
    intake = intake.without(foreign, "{} answers that were given for another task")
    intake = replace(intake, sent=list(filter(None, restated.values())))
    history = registry.history(name)
    for version in sorted({entry.version for entry in history} - {*standing(history)}, key=int):
        undone = read_record(registry, Ref(name, version), INTRODUCED)
        intake = intake.without(
            undone, f"{{}} labels from version {version}, which was rolled back"
        )
    return intake


def refused_keys(registry: Registry, name: str) -> set[Key]:
    """The labels that the gate has blamed for a refusal."""
    refs = (Ref(name, str(number)) for number in registry.numbers(f"{name}/versions"))
    return {
        k for ref in refs if registry.refused(ref) for k in read_record(registry, ref, INTRODUCED)
    }


def rows_of(items: Sequence[Item], views: int = 1) -> list[Row]:
    """Numbered from 1. An item's text is its row's first view."""
    blanks, file = ("",) * (views - 1), Path("feedback")
    return [
        Row((item.text, *blanks), (item.label,) if item.label else (), file, at, "feedback")
        for at, item in enumerate(items, 1)
    ]
