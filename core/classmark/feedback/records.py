"""Which feedback a version learnt: ids, revisions and labels, never texts."""

from collections.abc import Sequence

import pyarrow as pa

from classmark.feedback.items import Item
from classmark.registry import LEARNT, Ref, Registry
from classmark.registry.parquet import from_parquet, to_parquet

# An item's id and label. The label is None in the pool.
Key = tuple[str, str | None]
# The revision that each item had.
Record = dict[Key, int]


def key(item: Item) -> Key:
    return item.id, item.label


def write_record(items: Sequence[Item]) -> bytes:
    columns = {
        "id": pa.array([item.id for item in items], pa.string()),
        "revision": pa.array([item.revision for item in items], pa.int64()),
        "label": pa.array([item.label for item in items], pa.string()),
    }
    return to_parquet(pa.table(columns))


def read_record(registry: Registry, ref: Ref, file: str = LEARNT) -> Record:
    data = registry.file(ref, file)
    if data is None:
        return {}
    columns = from_parquet(data, f"{ref.folder}/{file}")
    keys = zip(columns["id"], columns["label"], strict=True)
    return dict(zip(keys, columns["revision"], strict=True))


def record_in_weights(registry: Registry, ref: Ref) -> Record:
    """A version's record, less the pool if its weights owe nothing to that."""
    manifest = registry.manifest(ref)
    if manifest.feedback is None:
        return {}
    record, settings = read_record(registry, ref), manifest.settings
    linear = settings.get("learner") == "linear" and not settings.get("projection")
    if linear and manifest.chosen.get("method") == "supervised":
        return {own: revision for own, revision in record.items() if own[1] is not None}
    return record
