"""The labels that a rollback or the gate keeps out of training, until they are sent again.

The registry holds these facts, so they are the same whichever store is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from classmark.feedback.items import Item, microseconds
from classmark.feedback.provenance import Snapshot
from classmark.feedback.records import Record, key, read_record
from classmark.registry import BLAMED, INTRODUCED, Ref, Registry, steps_back


@dataclass(frozen=True)
class Hold:
    version: str
    labels: Record
    until: int  # The last revision that it covers.
    why: str  # Follows "3 labels".

    def covered(self, items: Sequence[Item], snapshot: Snapshot) -> list[Item]:
        """Returns the items that this holds, with any other vote for the same text and label."""
        stored = snapshot.by_id
        held = {(stored[id_].text, label) for id_, label in self.labels if id_ in stored}
        return [i for i in items if i.revision <= self.until and (i.text, i.label) in held]


def held_ids(registry: Registry, name: str, snapshot: Snapshot) -> set[str]:
    """The items that a rollback or the gate keeps out of production."""
    learnt = read_record(registry, registry.resolve(name))
    items = [item for item in snapshot.active if key(item) not in learnt]
    every = (*rolled_back(registry, name), *refused(registry, name))
    return {item.id for hold in every for item in hold.covered(items, snapshot)}


def rolled_back(registry: Registry, name: str) -> list[Hold]:
    """The labels that each step back took out of production, unless its version came back."""
    history, holds = registry.history(name), []
    last_promoted = {entry.version: entry.number for entry in history}
    for undone, entry in steps_back(history):
        if last_promoted[undone.version] == undone.number:
            labels = _lost(registry, Ref(name, undone.version), Ref(name, entry.version))
            until = max([microseconds(entry.time), *labels.values()])
            why = f"from version {undone.version}, which was rolled back"
            holds.append(Hold(undone.version, labels, until, why))
    return holds


def _lost(registry: Registry, undone: Ref, restored: Ref) -> Record:
    """The labels that one version has and the other lacks."""
    kept = read_record(registry, restored)
    # A version that lists what it introduced may have lost its full record to pruning.
    learnt = read_record(registry, undone) or read_record(registry, undone, INTRODUCED)
    return {own: at for own, at in learnt.items() if own[1] is not None and own not in kept}


def refused(registry: Registry, name: str) -> list[Hold]:
    """The labels that the gate has found to do harm, oldest first."""
    holds = []
    for number in registry.numbers(f"{name}/versions"):
        ref = Ref(name, str(number))
        labels = read_record(registry, ref, BLAMED)
        if not labels and registry.refused(ref):
            labels = read_record(registry, ref, INTRODUCED)
        if labels:
            why = f"that the gate refused for version {number}"
            holds.append(Hold(ref.version, labels, max(labels.values()), why))
    return holds
