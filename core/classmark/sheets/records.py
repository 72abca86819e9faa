"""Lines of CSV or TSV, split into records. An empty line gives an empty record."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from classmark.sheets.limits import MAX_CHARACTERS


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int


def split_records(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    if dialect.width > 1 and dialect.delimiter != "\t":
        return quoted_records(lines, dialect.delimiter)
    return _loose_records(iter(lines), dialect)


def quoted_records(
    lines: Iterable[str], delimiter: str, strict: bool = True
) -> Iterator[list[str]]:
    # The csv module has one limit for the whole process, so it is only ever raised.
    if csv.field_size_limit() < MAX_CHARACTERS:
        csv.field_size_limit(MAX_CHARACTERS)
    return csv.reader(lines, delimiter=delimiter, strict=strict)


def _loose_records(lines: Iterator[str], dialect: Dialect) -> Iterator[list[str]]:
    """TSV and one-column files, which some programs quote and others write as they are."""
    tabs = dialect.delimiter == "\t"
    returned: list[str] = []

    def following(taken: list[str]) -> Iterator[str]:
        yield taken[0]
        while line := returned.pop() if returned else next(lines, ""):
            taken.append(line)
            yield line

    while line := returned.pop() if returned else next(lines, ""):
        if line[0] == '"' or (tabs and '\t"' in line):
            taken = [line]
            record = _unquote(following(taken), taken, dialect)
            if record:
                yield record
                continue
            returned.extend(reversed(taken[1:]))
        line = line.rstrip("\r\n")
        yield (line.split("\t") if tabs else [line]) if line else []


def _unquote(lines: Iterator[str], taken: list[str], dialect: Dialect) -> list[str] | None:
    """The next record if it is properly quoted, or None if its quote marks are part of the text."""
    try:
        record = next(quoted_records(lines, dialect.delimiter))
    except csv.Error:
        if dialect.delimiter != "\t" and (len(taken) > 1 or taken[0].count('"') == 1):
            raise
        return None
    if len(record) != dialect.width:
        return None
    if len(taken) > 1 and _are_rows(taken, dialect.width) and not _all_quoted(taken, record):
        return None
    return record


def _are_rows(lines: list[str], width: int) -> bool:
    """Two stray quote marks can pair up, and would swallow the whole rows between them."""
    return all(line.count("\t") == width - 1 for line in lines if line.strip("\r\n"))


def _all_quoted(lines: list[str], record: list[str]) -> bool:
    return "".join(lines).rstrip("\r\n") == "\t".join(map(quote, record))


def quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
