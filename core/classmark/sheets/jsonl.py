"""JSON Lines, with one object a line, and JSON that is a list of objects."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import orjson

from classmark.errors import InputError
from classmark.sheets.cells import as_json, distinct
from classmark.sheets.limits import BATCH_CHARACTERS, MAX_CHARACTERS, check_width, too_long
from classmark.sheets.sheet import Append, Batch, Batches, Sheet
from classmark.sheets.streams import empty, open_lines

Record = dict[str, Any]


def read(path: Path, expect: Sequence[str]) -> Sheet:
    # Any line may add a key, so finding the columns takes a pass over the whole file.
    keys: Record = {}
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            record = _parse(path, number, line)
            # orjson silently keeps the last of a repeated key, so reparse lines that may have one.
            if line.count('":') > len(record):
                _parse_exactly(path, number, line)
            if not record.keys() <= keys.keys():
                keys |= dict.fromkeys(record)
                check_width(path, len(keys))
    if not keys:
        raise empty(path)
    return Sheet(path, list(keys), partial(_batches, path, list(keys)))


def read_list(path: Path, expect: Sequence[str]) -> Sheet:
    records = _parse_list(path)
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise empty(path)

    def batches(size: int) -> Batches:
        for start in range(0, len(records), size):
            part = records[start : start + size]
            yield Batch(path, range(start + 1, start + 1 + len(part)), partial(_column, keys, part))

    return Sheet(path, keys, batches)


def _parse_list(path: Path) -> list[Record]:
    text = io.StringIO()
    with open_lines(path) as lines:
        for line in lines:
            if lines.characters > MAX_CHARACTERS:
                raise too_long(path, "as a whole", "Save it as JSON Lines (.jsonl).")
            text.write(line)
    try:
        records = _decode(text.getvalue())
        if isinstance(records, list) and all(isinstance(record, dict) for record in records):
            return records
        cause = "not a list of objects"
    except ValueError as error:
        cause = str(error)
    raise InputError(
        f'{path}: {cause}. Give a list such as [{{"text": "..."}}] (in pandas, orient="records"), '
        "or name the file .jsonl if it has one object a line."
    )


def _column(keys: list[str], records: list[Record], index: int) -> list[Any]:
    key = keys[index]
    return [record.get(key) for record in records]


def _batches(path: Path, keys: list[str], size: int) -> Batches:
    with open_lines(path) as lines:
        numbers: list[int] = []
        sources: list[str] = []
        characters = 0
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            numbers.append(number)
            sources.append(line)
            characters += len(line)
            if len(numbers) == size or characters > BATCH_CHARACTERS:
                yield _batch(path, keys, numbers, sources)
                numbers, sources, characters = [], [], 0
        if numbers:
            yield _batch(path, keys, numbers, sources)


def _batch(path: Path, keys: list[str], numbers: list[int], lines: list[str]) -> Batch:
    # orjson rounds integers past 64 bits, and those have at least 19 digits.
    long_number = b"0" * 19 in "".join(lines).encode().translate(_DIGITS_TO_ZERO)
    parse = _parse_exactly if long_number else _parse
    records = [parse(path, number, line) for number, line in zip(numbers, lines, strict=True)]
    return Batch(path, numbers, partial(_column, keys, records))


_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def _parse(path: Path, number: int, line: str) -> Record:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        record = None
    return record if isinstance(record, dict) else _parse_exactly(path, number, line)


def _parse_exactly(path: Path, number: int, line: str) -> Record:
    try:
        record = _decode(line.rstrip("\r\n"))
        if isinstance(record, dict):
            return record
        cause = "not a JSON object"
    except ValueError as error:
        cause = str(error)
    advice = " If the file is one list, name it .json." * line.startswith("[")
    raise InputError(
        f"{path}, line {number}: {cause}. "
        f'Each line must be one object, such as {{"text": "..."}}.{advice}'
    )


def _decode(text: str) -> Any:
    """Parses strictly with the slower `json` module, which also accepts NaN as a missing value."""
    try:
        value = _DECODER.decode(text)
        if "\\u" in text:
            as_json(value)
        return value
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " * (error.lineno > 1)
        raise ValueError(f"not valid JSON at {line}character {error.colno} ({error.msg})") from None
    except UnicodeEncodeError:
        raise ValueError("a \\u escape is half of a surrogate pair") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _record(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("an object has the same key twice")
    return record


_DECODER = json.JSONDecoder(
    object_pairs_hook=_record, parse_constant=lambda name: None if name == "NaN" else float(name)
)


@contextmanager
def write(path: Path, stream: IO[bytes], names: Sequence[str]) -> Iterator[Append]:
    keys = distinct(names)

    def append(columns: Sequence[Sequence[Any]]) -> None:
        records = [dict(zip(keys, row, strict=False)) for row in zip(*columns, strict=True)]
        lines = io.BytesIO()
        try:
            # Do not join a list: each of orjson's results holds a few kilobytes until it is freed.
            lines.writelines(map(partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE), records))
            stream.write(lines.getbuffer())
        except orjson.JSONEncodeError:
            stream.writelines(as_json(record) + b"\n" for record in records)

    yield append
