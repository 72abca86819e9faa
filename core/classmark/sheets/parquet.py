"""Reads and writes Parquet files."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from classmark.sheets.cells import as_text, distinct
from classmark.sheets.limits import BATCH_CHARACTERS, MAX_CHARACTERS, check_expansion, too_long
from classmark.sheets.sheet import Append, Batch, Batches, Sheet
from classmark.sheets.streams import damaged, empty, open_seekable

_BUFFER = 1 << 20
_GROUP_BYTES = 32 << 20


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    with open_seekable(path) as stream:
        try:
            yield stream
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise damaged(path, "a Parquet file") from None


def read(path: Path, expect: Sequence[str]) -> Sheet:
    with _open(path) as stream:
        file = pq.ParquetFile(stream)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(path, sum(group.total_byte_size for group in groups))
        columns = file.schema_arrow.names
    if not columns:
        raise empty(path)
    return Sheet(path, columns, partial(_batches, path))


def _batches(path: Path, size: int) -> Batches:
    with _open(path) as stream:
        options = {"buffer_size": _BUFFER, "pre_buffer": False}
        file = pq.ParquetFile(stream, page_checksum_verification=True, **options)
        texts = [field.name for field in file.schema_arrow if _is_text(field.type)]
        coded = pq.ParquetFile(stream, metadata=file.metadata, read_dictionary=texts, **options)
        first = 1
        unpacked = 0
        for group in range(file.num_row_groups):
            count = max(1, min(size, BATCH_CHARACTERS // _row_size(coded, group)))
            for rows in file.iter_batches(count, row_groups=[group], use_threads=False):
                # Check again, as the metadata's sizes count a repeated text only once.
                check_expansion(path, unpacked := unpacked + rows.nbytes)
                rows.validate(full=True)
                for part in _split(path, first, rows):
                    yield Batch(path, range(first, first + len(part)), partial(_column, part))
                    first += len(part)


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _longest(array: Any) -> int:
    return (pc.max(pc.binary_length(array)).as_py() or 0) if _is_text(array.type) else 0


def _row_size(coded: Any, group: int) -> int:
    """Estimates a row's bytes. Metadata counts a repeated text once, so the longest is added."""
    about = coded.metadata.row_group(group)
    size: int = about.total_byte_size // max(1, about.num_rows) + 1
    if about.num_rows:
        sample = next(coded.iter_batches(1, row_groups=[group], use_threads=False))
        size += sum(_longest(c.dictionary) for c in sample if pa.types.is_dictionary(c.type))
    return size


def _split(path: Path, first: int, rows: Any) -> Iterator[Any]:
    if len(rows) > 1 and rows.nbytes > 2 * BATCH_CHARACTERS and _longest_in(rows):
        half = len(rows) // 2
        yield from _split(path, first, rows[:half])
        yield from _split(path, first + half, rows[half:])
    elif _longest_in(rows) > MAX_CHARACTERS:
        raise too_long(path, f"row {first}")
    else:
        yield rows


def _longest_in(rows: Any) -> int:
    return max(map(_longest, rows.columns))


def _column(rows: Any, index: int) -> list[Any]:
    array = rows.column(index)
    try:
        values: list[Any] = array.to_pylist()
    except (ValueError, OverflowError):
        # Python's times stop at microseconds and at the year 9999, where text loses nothing.
        values = array.cast(pa.string()).to_pylist()
    return values


def _text_array(values: Sequence[Any]) -> Any:
    return pa.array([None if value is None else as_text(value) for value in values], pa.string())


def _array(values: Sequence[Any]) -> Any:
    """Builds an Arrow array. Mixed types become text, or Arrow would turn True into 1.0."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds != {int, float}:
        return _text_array(values)
    for kind in (None, pa.uint64()) if kinds == {int} else (None,):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(values, kind)
            # Parquet cannot store an object without keys.
            if "struct<>" not in str(array.type):
                return array
    return _text_array(values)


class _Spool:
    """Buffers batches on disk until the end, because any of them may widen a column's type."""

    def __init__(self, file: IO[bytes], names: list[str]) -> None:
        self._file = file
        self._names = names
        self._sizes: list[tuple[Any, int]] = []

    def append(self, columns: Sequence[Sequence[Any]]) -> None:
        rows = pa.record_batch(list(map(_array, columns)), self._names)
        self._sizes.append((rows.schema, self._file.write(rows.serialize())))

    def _replay(self) -> Iterator[Any]:
        self._file.seek(0)
        for schema, size in self._sizes:
            yield pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), schema)

    def _common_type(self, index: int) -> Any:
        kinds = {schema.field(index).type for schema, _ in self._sizes} - {pa.null()}
        if len(kinds) == 1:
            return kinds.pop()
        if kinds:
            with suppress(pa.ArrowException):
                schemas = [pa.schema([("", kind)]) for kind in sorted(kinds, key=str)]
                common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
                for rows in self._replay():
                    rows.column(index).cast(common)
                return common
        return pa.string()

    def save(self, stream: IO[bytes]) -> None:
        kinds = list(map(self._common_type, range(len(self._names))))
        schema = pa.schema(zip(self._names, kinds, strict=True))
        with pq.ParquetWriter(stream, schema, write_page_checksum=True) as writer:
            group, size = [], 0
            for rows in self._replay():
                group.append(pa.record_batch(list(map(_cast, rows.columns, kinds)), schema=schema))
                size += rows.nbytes
                if size > _GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group, size = [], 0
            if group:
                writer.write_table(pa.Table.from_batches(group))


def _cast(array: Any, kind: Any) -> Any:
    if array.type == kind:
        return array
    return _text_array(array.to_pylist()) if kind == pa.string() else array.cast(kind)


@contextmanager
def write(path: Path, stream: IO[bytes], names: Sequence[str]) -> Iterator[Append]:
    with tempfile.TemporaryFile() as file:
        spool = _Spool(file, distinct(names))
        yield spool.append
        spool.save(stream)
