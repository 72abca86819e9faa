"""Which of a model's feedback to learn from."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from classmark.artifacts.manifest import FeedbackUse
from classmark.errors import InputError
from classmark.feedback import Item, Snapshot, holds
from classmark.feedback.items import ANSWERED, resolve_votes
from classmark.feedback.records import Key, key
from classmark.label_sets import as_list, encode, members
from classmark.labels import MAX_LABELS, Label
from classmark.model import Model
from classmark.registry import Registry
from classmark.texts import plain
from classmark_training.data.rows import Row
from classmark_training.versions.retraining.screening import screen

_IDS_NAMED = 6


@dataclass(frozen=True, eq=False)
class Batch:
    """Items that are left out together, or tried together."""

    items: Sequence[Item]
    why: str  # Follows their number.

    def __str__(self) -> str:
        return f"{len(self.items):,} {self.why}"


@dataclass(frozen=True)
class Intake:
    sent: Sequence[Item]
    left_out: tuple[Batch, ...] = ()

    @cached_property
    def _votes(self) -> tuple[list[Item], list[Item]]:
        return resolve_votes(self.sent)

    @property
    def items(self) -> list[Item]:
        """One for each text, less those on which sources are tied."""
        return self._votes[0]

    @property
    def set_aside(self) -> list[str]:
        """Says what is left out, and why."""
        batches = list(self.left_out)
        if tied := self._votes[1]:
            ids = ", ".join(repr(item.id) for item in tied[:_IDS_NAMED])
            ids += " and more" * (len(tied) > _IDS_NAMED)
            batches.append(Batch(tied, f"labels on which sources disagree in a tie (ids {ids})"))
        return list(map(str, batches))

    def without(self, *batches: Batch) -> "Intake":
        sent, left_out = self.sent, list(self.left_out)
        for batch in batches:
            unwanted = {item.id for item in batch.items}
            if gone := [item for item in sent if item.id in unwanted]:
                sent = [item for item in sent if item.id not in unwanted]
                left_out.append(batch if len(gone) == len(batch.items) else Batch(gone, batch.why))
        return Intake(sent, tuple(left_out))

    def summary(self, snapshot: Snapshot) -> FeedbackUse:
        labelled = sum(item.label is not None for item in self.items)
        return FeedbackUse(
            labelled=labelled,
            pool=len(self.items) - labelled,
            set_aside=self.set_aside,
            stores=sorted(snapshot.provenance.identities),
        )


def extended(
    labels: Sequence[Label], items: Sequence[Item], served: Sequence[Label] = ()
) -> dict[str, Label]:
    """A model's labels, with those that feedback declared new, now or for the `served` version.

    A declared label is left out if it respells another, or if the model is full.
    """
    codebook = {entry.label: entry for entry in labels}
    declared = Counter(
        Label(label=label, name=label, parent=item.parent)
        for item in items
        if item.new_label and item.label
        for label in members(item.label, codebook)
    )
    # A flat model stays flat, though its name may once have had a hierarchy.
    nested = any(entry.parent for entry in labels)
    spellings = set(map(plain, codebook))
    for entry in (*served, *(entry for entry, _ in declared.most_common())):
        placed = entry.parent is None or (nested and entry.parent in codebook)
        if placed and plain(entry.label) not in spellings and len(codebook) < MAX_LABELS:
            codebook[entry.label] = entry
            spellings.add(plain(entry.label))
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
    registry: Registry,
    model: Model,
    snapshot: Snapshot,
    codebook: dict[str, Label],
    learnt: Collection[Key],
) -> Intake:
    """Leaves out answers that the model cannot give, and those that a rollback holds."""
    # Without rows, nothing can label a pool.
    pooled = model.manifest.settings["keep_rows"]
    items = [item for item in snapshot.active if pooled or item.label is not None]
    strange = [item for item in items if not fits(item, codebook)]
    intake = Intake(items).without(Batch(strange, "items with labels that the model lacks"))
    restated = {item.id: _restated(model, item, codebook) for item in intake.sent}
    foreign = [item for item in intake.sent if restated[item.id] is None]
    intake = intake.without(Batch(foreign, "answers that were given for another task"))
    intake = replace(intake, sent=list(filter(None, restated.values())))
    undone = holds.rolled_back(registry, model.name)
    return intake.without(*_held(undone, intake.sent, snapshot, learnt))


def suspects(
    registry: Registry, base: Model, every: Intake, snapshot: Snapshot, learnt: Collection[Key]
) -> list[Batch]:
    """The labels that the gate refused before, and the runs of labels that look like noise."""
    batches = _held(holds.refused(registry, base.name)[::-1], every.sent, snapshot, learnt)
    rest = every.without(*batches).sent
    for suspect in screen(base, [item for item in rest if key(item) not in learnt]):
        batches.append(Batch(suspect.items, suspect.description))
    return batches


def _held(
    found: Sequence[holds.Hold], items: Sequence[Item], snapshot: Snapshot, learnt: Collection[Key]
) -> list[Batch]:
    """What production has learnt is never held, and no item is in two batches."""
    free = {item.id: item for item in items if item.label and key(item) not in learnt}
    batches = []
    for hold in found:
        if covered := hold.covered(list(free.values()), snapshot):
            batches.append(Batch([free.pop(item.id) for item in covered], f"labels {hold.why}"))
    return batches


def rows_of(items: Sequence[Item], views: int = 1) -> list[Row]:
    """Numbered from 1. An item's text is its row's first view."""
    blanks, file = ("",) * (views - 1), Path("feedback")
    return [
        Row((item.text, *blanks), (item.label,) if item.label else (), file, at, "feedback")
        for at, item in enumerate(items, 1)
    ]
