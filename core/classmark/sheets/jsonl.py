"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import orjson

from classmark.errors import InputError
from classmark.sheets.cells import as_json, distinct
from classmark.sheets.limits import BATCH_CHARACTERS, check_width
from classmark.sheets.sheet import Append, Batch, Batches, Sheet
from classmark.sheets.streams import empty, open_lines

Record = dict[str, Any]


def read(path: Path, expect: Sequence[str]) -> Sheet:
    # Any line may bring a new key, so the columns take a pass of their own.
    keys: Record = {}
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            record = _parse(path, number, line)
            # orjson keeps the last of a repeated key. Counting finds the lines that may have one.
            if line.count('":') > len(record):
                _parse_exactly(path, number, line)
            if not record.keys() <= keys.keys():
                keys |= dict.fromkeys(record)
                check_width(path, len(keys))
    if not keys:
        raise empty(path)
    return Sheet(path, list(keys), partial(_batches, path, list(keys)))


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

    def column(index: int) -> list[Any]:
        key = keys[index]
        return [record.get(key) for record in records]

    return Batch(path, numbers, column)


_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def _parse(path: Path, number: int, line: str) -> Record:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        record = None
    return record if isinstance(record, dict) else _parse_exactly(path, number, line)


def _parse_exactly(path: Path, number: int, line: str) -> Record:
    """The slower parser, which also takes the NaN that Python writes for a missing value."""
    try:
        record = _DECODER.decode(line)
        if isinstance(record, dict):
            if "\\u" in line:
                as_json(record)
            return record
        cause = "not a JSON object"
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at character {error.pos + 1} ({error.msg})"
    except UnicodeEncodeError:
        cause = "a \\u escape is half of a surrogate pair"
    except RecursionError:
        cause = "nested too deeply"
    except ValueError as error:
        cause = str(error)
    raise InputError(
        f'{path}, line {number}: {cause}. Each line must be one object, such as {{"text": "..."}}.'
    )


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
        records = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        try:
            lines = list(map(orjson.dumps, records))
        except orjson.JSONEncodeError:
            lines = list(map(as_json, records))
        stream.write(b"\n".join(lines) + b"\n")

    yield append
