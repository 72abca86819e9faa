"""Which of a model's feedback to learn from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from classmark.artifacts.manifest import FeedbackUse
from classmark.errors import InputError
from classmark.feedback import Item, Snapshot, holds
from classmark.feedback.items import resolve_votes
from classmark.feedback.records import Key, key, read_record
from classmark.label_sets import as_list, encode
from classmark.labels import MAX_LABELS, OUT_OF_SCOPE, Label
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark.tasks import labels_in_any
from classmark.texts import plain
from classmark_training.data.rows import Row
from classmark_training.versions.retraining.screening import screen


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
    # What production learnt, by id. It takes the place of a correction that is left out.
    previous: Mapping[str, Item] = field(default_factory=dict)

    @cached_property
    def _votes(self) -> tuple[list[Item], list[Item]]:
        return resolve_votes(self.sent)

    @property
    def items(self) -> list[Item]:
        """One item for each text, less the texts on which sources are tied."""
        return self._votes[0]

    @property
    def learnt(self) -> set[Key]:
        """What production has learnt, and may keep."""
        return {*map(key, self.previous.values())}

    @property
    def unlearnt(self) -> list[Item]:
        learnt = self.learnt
        return [item for item in self.sent if key(item) not in learnt]

    @property
    def tied(self) -> list[Item]:
        return self._votes[1]

    @property
    def set_aside(self) -> list[str]:
        """Says what is left out, and why."""
        batches = list(self.left_out)
        if self.tied:
            batches.append(Batch(self.tied, "labels on which sources disagree in a tie"))
        return list(map(str, batches))

    def without(self, *batches: Batch) -> "Intake":
        sent, left_out = self.sent, list(self.left_out)
        for batch in batches:
            unwanted = {*map(key, batch.items)}
            if gone := [item for item in sent if key(item) in unwanted]:
                instead = (self.previous.get(i.id) if key(i) in unwanted else i for i in sent)
                sent = [item for item in instead if item and key(item) not in unwanted]
                left_out.append(batch if len(gone) == len(batch.items) else Batch(gone, batch.why))
        return Intake(sent, tuple(left_out), self.previous)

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
        for label in labels_in_any(item.label, codebook)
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
    return item.label in (None, OUT_OF_SCOPE) or all(
        label in codebook for label in labels_in_any(item.label or "", codebook)
    )


def _restated(model: Model, item: Item, codebook: dict[str, Label]) -> Item | None:
    """Converts an answer that may have been given for another task. None if it cannot be."""
    task, label = model.task, item.label
    if label is None:
        return item
    if label == OUT_OF_SCOPE and label not in codebook:
        settings = model.manifest.settings
        linear = settings.get("learner") == "linear" and not settings.get("projection")
        return item if linear and task.one_label else None
    listed = [label] if label in codebook else as_list(label)
    if task.multi_label:
        return None if listed is None else replace(item, label=encode(listed))
    if task.stored_as is str:
        return replace(item, label=listed[0]) if listed and len(listed) == 1 else None
    try:
        spelt = model.spell(item.text, label)
    except InputError:
        return None
    return replace(item, label=spelt) if task.respelt else item


def still_learnt(registry: Registry, ref: Ref, snapshot: Snapshot) -> list[Item]:
    """What a version learnt, with the labels that it had, less what is erased or set aside."""
    stored = snapshot.by_id
    return [
        replace(stored[id_], label=label)
        for (id_, label), revision in read_record(registry, ref).items()
        if id_ in stored and not stored[id_].set_aside and not snapshot.erased(id_, revision)
    ]


def usable(
    registry: Registry,
    model: Model,
    snapshot: Snapshot,
    codebook: dict[str, Label],
    learnt: Sequence[Item],
) -> Intake:
    """Leaves out answers that the model cannot give, and those that a rollback holds."""
    # Without rows, nothing can label a pool.
    pooled = model.manifest.settings["keep_rows"]

    def convertible(items: Sequence[Item]) -> dict[str, Item]:
        fitting = (item for item in items if (pooled or item.label) and fits(item, codebook))
        return {i.id: i for i in (_restated(model, item, codebook) for item in fitting) if i}

    current, previous = convertible(snapshot.active), convertible(learnt)
    unfit = [item for item in snapshot.active if item.label and item.id not in current]
    strange = [item for item in unfit if not fits(item, codebook)]
    strays = [item for item in unfit if item.label == OUT_OF_SCOPE]
    foreign = [item for item in unfit if fits(item, codebook)]
    intake = Intake([*current.values(), *unfit], previous=previous).without(
        Batch(strange, "items with labels that the model lacks"),
        Batch(strays, "texts that are out of scope, which this kind of model cannot learn"),
        Batch(foreign, "answers that were given for another task"),
    )
    return intake.without(*_held(holds.rolled_back(registry, model.name), intake, snapshot))


def suspects(registry: Registry, base: Model, every: Intake, snapshot: Snapshot) -> list[Batch]:
    """The labels that the gate refused before, and the runs of labels that look like noise."""
    batches = _held(holds.refused(registry, base.name)[::-1], every, snapshot)
    for suspect in screen(base, every.without(*batches).unlearnt):
        batches.append(Batch(suspect.items, suspect.description))
    return batches


def _held(found: Sequence[holds.Hold], intake: Intake, snapshot: Snapshot) -> list[Batch]:
    """Groups the held labels by their hold. What production has learnt is never held."""
    free = {item.id: item for item in intake.unlearnt if item.label}
    batches = []
    for hold in found:
        if covered := hold.covered(list(free.values()), snapshot):
            batches.append(Batch([free.pop(item.id) for item in covered], f"labels {hold.why}"))
    return batches


def rows_of(items: Sequence[Item], views: int = 1) -> list[Row]:
    """Converts items to training rows, numbered from 1, with the text as the first view."""
    blanks, file = ("",) * (views - 1), Path("feedback")
    return [
        Row((item.text, *blanks), (item.label,) if item.label else (), file, at, "feedback")
        for at, item in enumerate(items, 1)
    ]
