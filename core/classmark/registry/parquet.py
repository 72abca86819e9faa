"""The tables that are stored beside a version."""

import io
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from classmark.errors import ArtifactError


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
