"""Which of a model's feedback to learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from classmark.feedback import Item, settle
from classmark.label_sets import members
from classmark.labels import Label
from classmark.manifest import FeedbackUse
from classmark.model import Model
from classmark.registry import INTRODUCED, Ref, Registry, standing
from classmark_training.retraining.records import Key, key, read_record
from classmark_training.retraining.screening import screen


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
    for entry in (*served, *declared):
        if entry.label not in codebook and entry.parent in (None, *codebook):
            codebook[entry.label] = entry
    return codebook


def fits(item: Item, codebook: dict[str, Label]) -> bool:
    return item.label is None or all(label in codebook for label in members(item.label, codebook))


def usable(
    registry: Registry, name: str, items: Sequence[Item], codebook: dict[str, Label]
) -> Intake:
    """Leaves out labels that the model lacks, and those that a rolled-back version brought in."""
    strange = (key(item) for item in items if not fits(item, codebook))
    intake = Intake(items).without(strange, "{} items with labels that the model lacks")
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
