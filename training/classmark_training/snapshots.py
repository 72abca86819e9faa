"""The rows that trained a version, kept beside it for retraining. No route serves them."""

import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from classmark.errors import ArtifactError
from classmark.registry import Ref, Registry
from classmark_training.datasets import Dataset
from classmark_training.tables import Row

ROWS = "rows.parquet"


def snapshot(dataset: Dataset) -> dict[str, bytes]:
    rows = [*dataset.labelled, *dataset.pool]
    strings = pa.list_(pa.large_string())
    table = pa.table(
        {
            "views": pa.array([row.views for row in rows], strings),
            "path": pa.array([row.path for row in rows], strings),
        }
    )
    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd", write_page_checksum=True)
    return {ROWS: buffer.getvalue()}


def restore(registry: Registry, ref: Ref) -> list[Row]:
    file = Path(ref.folder, ROWS)
    try:
        source = pa.BufferReader(registry.file(ref, ROWS) or b"")
        columns = pq.ParquetFile(source, page_checksum_verification=True).read().to_pydict()
    except (pa.ArrowException, OSError) as error:
        raise ArtifactError(f"{file} is missing or damaged. Restore it, or train again.") from error
    pairs = enumerate(zip(columns["views"], columns["path"], strict=True), 1)
    return [Row(tuple(views), tuple(path), file, number) for number, (views, path) in pairs]
