"""Stores the rows that trained or calibrated a version beside it. No route serves them.

An erasure writes the remaining rows under the next number, such as `rows.2.parquet`, before it
deletes the older file, so a crash in between loses no rows.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import orjson
import pyarrow as pa

from classmark.errors import ConflictError
from classmark.registry import Ref, Registry
from classmark.registry.parquet import from_parquet, to_parquet
from classmark_training.data.rows import Row

TRAINING, SAMPLE = "rows", "sample"


def _files(registry: Registry, ref: Ref, which: str) -> dict[int, str]:
    """Returns the names of the stored row files by their number, oldest first."""
    pattern = re.compile(rf"{which}(?:\.([0-9]+))?\.parquet")
    found = filter(None, map(pattern.fullmatch, registry.storage.children(ref.folder)))
    return dict(sorted((int(match[1] or 1), match[0]) for match in found))


def has_rows(registry: Registry, ref: Ref, which: str = TRAINING) -> bool:
    return bool(_files(registry, ref, which))


def replace_rows(registry: Registry, ref: Ref, which: str, rows: Sequence[Row]) -> None:
    older = _files(registry, ref, which)
    (data,) = snapshot(rows).values()
    if not registry.storage.create(f"{ref.folder}/{which}.{max(older) + 1}.parquet", data):
        raise ConflictError(f"The rows of {ref} were changed meanwhile. Run this again.")
    delete_replaced(registry, ref, which)


def delete_replaced(registry: Registry, ref: Ref, which: str) -> None:
    for file in list(_files(registry, ref, which).values())[:-1]:
        registry.storage.delete(f"{ref.folder}/{file}")


def snapshot(rows: Sequence[Row], which: str = TRAINING) -> dict[str, bytes]:
    strings = pa.list_(pa.large_string())
    columns = {
        "views": pa.array([row.views for row in rows], strings),
        "path": pa.array([row.path for row in rows], strings),
        "origin": pa.array([row.origin for row in rows], pa.string()),
        "shares": pa.array([orjson.dumps(row.shares) for row in rows], pa.binary()),
        "document": pa.array([row.document for row in rows], pa.large_string()),
    }
    return {f"{which}.parquet": to_parquet(pa.table(columns))}


def restore(registry: Registry, ref: Ref, which: str = TRAINING) -> list[Row]:
    *_, name = f"{which}.parquet", *_files(registry, ref, which).values()
    file = Path(ref.folder, name)
    columns = from_parquet(registry.file(ref, name), str(file))
    shares = (
        None if x is None else tuple(map(tuple, x)) for x in map(orjson.loads, columns["shares"])
    )
    documents = columns.get("document") or [""] * len(columns["path"])
    stored = columns["views"], columns["path"], columns["origin"]
    cells = zip(*stored, shares, documents, strict=True)
    return [
        Row(tuple(views), tuple(path), file, at, origin, shares=own, document=document)
        for at, (views, path, origin, own, document) in enumerate(cells, 1)
    ]
