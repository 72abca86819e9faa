"""Keeps the registry and the store in step about what has been erased.

The registry remembers each erasure too, in `NAME/erasures/N`, whose last entry holds them all. So
restoring an old backup of the store brings no erased text back.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from classmark.errors import ArtifactError
from classmark.feedback.provenance import UNRECORDED, Provenance, Snapshot
from classmark.feedback.records import record_in_weights
from classmark.registry import Ref, Registry

if TYPE_CHECKING:
    from classmark.feedback.store import Store

_ERASURES = TypeAdapter(dict[str, int])


def read_feedback(registry: Registry, store: "Store", name: str) -> Snapshot:
    """Reads a model's feedback, after erasing whatever the registry knows to have been erased."""
    snapshot = store.snapshot(name)
    known = _last_entry(registry, name)[1]
    provenance = replace(snapshot.provenance, erasures=_latest(known, snapshot.provenance.erasures))
    revived = {item.id for item in snapshot.items if provenance.erased(item.id, item.revision)}
    if revived:
        store.erase(name, sorted(revived), keep_pool=True)
    return Snapshot([item for item in snapshot.items if item.id not in revived], provenance)


def follow_erasures(registry: Registry, store: "Store", name: str) -> None:
    """Records the store's erasures in the registry, and withdraws the versions that they touch."""
    erasures = dict(store.provenance(name).erasures)
    erasures.pop(UNRECORDED, None)  # It speaks of one store's own revisions.
    while True:
        number, known = _last_entry(registry, name)
        both = _latest(known, erasures)
        if both == known:
            break
        if registry.storage.create(f"{name}/erasures/{number + 1}", _ERASURES.dump_json(both)):
            break
    withdraw_erased(registry, name, Provenance(erasures=both).erased)


def withdraw_erased(registry: Registry, name: str, erased: Callable[[str, int], bool]) -> None:
    """Withdraws each version that learnt an erased item, or that was made from one that did."""
    withdrawn = set()
    for version in registry.versions(name):
        ref = Ref(name, version)
        with suppress(ArtifactError):  # A damaged version can be neither served nor promoted.
            if registry.withdrawn(ref):
                withdrawn.add(version)
            elif registry.manifest(ref).base in withdrawn or any(
                erased(id_, revision)
                for (id_, _), revision in record_in_weights(registry, ref).items()
            ):
                registry.withdraw(ref)
                withdrawn.add(version)


def _last_entry(registry: Registry, name: str) -> tuple[int, dict[str, int]]:
    """The log's last number, and the newest entry that can be read."""
    numbers = registry.numbers(f"{name}/erasures")
    for number in reversed(numbers):
        with suppress(ValidationError):
            data = registry.storage.get(f"{name}/erasures/{number}")
            return numbers[-1], _ERASURES.validate_json(data or b"")
    return max(numbers, default=0), {}


def _latest(one: Mapping[str, int], other: Mapping[str, int]) -> dict[str, int]:
    return {key: max(one.get(key, 0), other.get(key, 0)) for key in {*one, *other}}
