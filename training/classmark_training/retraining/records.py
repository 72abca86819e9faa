"""Which feedback a version used: ids, revisions and labels, never texts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from classmark.feedback import Item
from classmark.registry import Ref, Registry
from classmark_training.snapshots import from_parquet, to_parquet

USED = "feedback.parquet"
Key = tuple[str, int]
Record = dict[Key, str | None]


def key(item: Item) -> Key:
    return item.id, item.revision


def record_of(items: Iterable[Item]) -> Record:
    return {key(item): item.label for item in items}


def encode(items: Sequence[Item]) -> bytes:
    columns = {
        "id": pa.array([item.id for item in items], pa.string()),
        "revision": pa.array([item.revision for item in items], pa.int64()),
        "label": pa.array([item.label for item in items], pa.string()),
    }
    return to_parquet(pa.table(columns))


def read_record(registry: Registry, ref: Ref, file: str = USED) -> Record:
    data = registry.file(ref, file)
    if data is None:
        return {}
    columns = from_parquet(data, f"{ref.folder}/{file}")
    return dict(
        zip(zip(columns["id"], columns["revision"], strict=True), columns["label"], strict=True)
    )


def survivors(record: Record, items: Sequence[Item]) -> list[Item]:
    """The recorded items that are still in the store, as they were when recorded."""
    was = {id_: (revision, label) for (id_, revision), label in record.items()}
    kept = (
        replace(item, revision=was[item.id][0], label=was[item.id][1])
        for item in items
        if item.id in was
    )
    return sorted(kept, key=lambda item: item.revision)
