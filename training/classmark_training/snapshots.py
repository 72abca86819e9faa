"""The rows that trained a version, kept beside it for retraining. No route serves them."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from classmark.errors import ArtifactError
from classmark.registry import Ref, Registry
from classmark_training.tables import Row

ROWS = "rows.parquet"


def to_parquet(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd", write_page_checksum=True)
    return buffer.getvalue()


def from_parquet(data: bytes | None, where: str) -> dict[str, list[Any]]:
    try:
        file = pq.ParquetFile(pa.BufferReader(data or b""), page_checksum_verification=True)
        return dict(file.read().to_pydict())
    except (pa.ArrowException, OSError) as error:
        raise ArtifactError(
            f"{where} is missing or damaged. Restore it, or train again."
        ) from error


def snapshot(rows: Sequence[Row]) -> dict[str, bytes]:
    strings = pa.list_(pa.large_string())
    columns = {
        "views": pa.array([row.views for row in rows], strings),
        "path": pa.array([row.path for row in rows], strings),
        "origin": pa.array([row.origin for row in rows], pa.string()),
        "shares": pa.array([orjson.dumps(row.shares) for row in rows], pa.binary()),
        "document": pa.array([row.document for row in rows], pa.large_string()),
    }
    return {ROWS: to_parquet(pa.table(columns))}


def restore(registry: Registry, ref: Ref) -> list[Row]:
    file = Path(ref.folder, ROWS)
    columns = from_parquet(registry.file(ref, ROWS), str(file))
    shares = (
        None if x is None else tuple(map(tuple, x)) for x in map(orjson.loads, columns["shares"])
    )
    documents = columns.get("document") or [""] * len(columns["path"])
    cells = zip(
        columns["views"], columns["path"], columns["origin"], shares, documents, strict=True
    )
    return [
        Row(tuple(views), tuple(path), file, at, origin, shares=own, document=document)
        for at, (views, path, origin, own, document) in enumerate(cells, 1)
    ]
