"""CSV, TSV and plain text."""

import csv
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter, length_hint
from pathlib import Path
from typing import IO, Any

from classmark.errors import InputError
from classmark.sheets.cells import as_texts, guard, unguard
from classmark.sheets.header import SAMPLE_ROWS, find_header
from classmark.sheets.limits import BATCH_CHARACTERS, MAX_COLUMNS, too_long
from classmark.sheets.records import Dialect, quote, quoted_records, split_records
from classmark.sheets.sheet import Append, Batch, Batches, Sheet
from classmark.sheets.streams import empty, open_lines

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 2_000_000
_SAMPLE_LINES = 1000

Rows = Iterator[tuple[int, list[str]]]  # Each with its number.


@dataclass(frozen=True)
class _Layout:
    dialect: Dialect
    columns: list[str]
    header_row: int
    header_lines: int
    matches: int  # How many of the expected names the header has.
    agreement: float  # The fraction of the rows below the header that have its width.

    @property
    def rank(self) -> tuple[float, ...]:
        wide = self.dialect.width > 1
        return self.matches, -self.header_row if self.matches else 0, wide, wide * self.agreement


def read(path: Path, expect: Sequence[str], delimiter: str) -> Sheet:
    sample = _sample(path)
    return _table(path, sample, _best_layout(path, sample, expect, delimiter))


def read_text(path: Path, expect: Sequence[str]) -> Sheet:
    """Reads a .txt file: as a table if it looks like one, and else as one text a line."""
    sample = _sample(path)
    layout = _best_layout(path, sample, expect, "\t")
    tabbed = layout.dialect.delimiter == "\t" and layout.dialect.width > 1 and layout.agreement == 1
    if tabbed or layout.matches > 1 or (layout.matches and layout.header_row == 1):
        return _table(path, sample, layout)
    return Sheet(path, ["text"], partial(_batches, path, _lines))


def _sample(path: Path) -> list[str]:
    sample: list[str] = []
    with open_lines(path) as lines:
        for line in islice(lines, _SAMPLE_LINES):
            sample.append(line[:_SAMPLE_CHARACTERS])
            if lines.characters > _SAMPLE_CHARACTERS and line.strip():
                break
    return sample


def _best_layout(path: Path, sample: list[str], expect: Sequence[str], delimiter: str) -> _Layout:
    # The extension's own delimiter goes first, and so wins a tie.
    candidates = dict.fromkeys(delimiter + _DELIMITERS)
    layouts = [_layout(sample, candidate, expect) for candidate in candidates]
    if layouts[0] is None:
        raise empty(path)
    return max(filter(None, layouts), key=lambda layout: layout.rank)


def _table(path: Path, sample: list[str], layout: _Layout) -> Sheet:
    # The sample was parsed leniently, and an unclosed quote in it would swallow rows.
    if layout.header_lines > layout.header_row:
        try:
            list(quoted_records(sample[: layout.header_lines], layout.dialect.delimiter))
        except csv.Error:
            raise _bad_quote(path, layout.header_row) from None
    return Sheet(path, layout.columns, partial(_batches, path, partial(_rows, path, layout)))


def _layout(sample: list[str], delimiter: str, expect: Sequence[str]) -> _Layout | None:
    unread = iter(sample)
    rows, ends = [], []
    for record in islice(quoted_records(unread, delimiter, strict=False), SAMPLE_ROWS):
        rows.append(record[: MAX_COLUMNS + 1])
        ends.append(len(sample) - length_hint(unread))
    header = find_header(rows, expect)
    if header is None:
        return None
    names = rows[header.index]
    width = len(names)
    below = [len(row) == width for row in rows[header.index + 1 :] if row]
    agreement = sum(below) / len(below) if below else 1
    columns = [name or "" for name in unguard(names)]
    dialect = Dialect(delimiter, width)
    return _Layout(
        dialect, columns, header.index + 1, ends[header.index], header.matches, agreement
    )


def _batches(path: Path, split: Callable[[Iterable[str]], Rows], size: int) -> Batches:
    with open_lines(path) as lines:
        numbers: list[int] = []
        records: list[list[str]] = []
        full = BATCH_CHARACTERS
        for number, record in split(lines):
            numbers.append(number)
            records.append(record)
            if len(records) == size or lines.characters > full:
                yield Batch(path, numbers, partial(_column, records))
                numbers, records, full = [], [], lines.characters + BATCH_CHARACTERS
        if records:
            yield Batch(path, numbers, partial(_column, records))


def _column(records: list[list[str]], index: int) -> list[str | None]:
    return unguard(map(itemgetter(index), records))


def _lines(lines: Iterable[str]) -> Rows:
    return ((row, [line.rstrip("\r\n")]) for row, line in enumerate(lines, 1) if line.strip())


def _rows(path: Path, layout: _Layout, lines: Iterable[str]) -> Rows:
    lines = islice(lines, layout.header_lines, None)
    width = layout.dialect.width
    number = layout.header_row
    # Hold blank rows back until another row follows, since trailing ones are only padding. With one
    # column, an empty line is how a blank text is saved.
    waiting = array("q")
    blank = [""] * width
    try:
        records = split_records(lines, layout.dialect)
        for number, record in enumerate(records, layout.header_row + 1):
            if record == blank if width > 1 else not record:
                waiting.append(number)
            elif len(record) == width:
                if waiting:
                    yield from ((row, blank) for row in waiting)
                    del waiting[:]
                yield number, record
            elif any(map(str.strip, record)):
                raise InputError(
                    f"{path}, row {number}: {len(record)} cell{'s' * (len(record) > 1)}, "
                    f"but the header in row "
                    f"{layout.header_row} has {width}. Give each row a cell for every column, and "
                    f"put double quotes around text that holds {layout.dialect.delimiter!r} or a "
                    "line break."
                )
    except csv.Error as error:
        if "field limit" in str(error):
            advice = "Look for an unclosed quote mark, or shorten the cell."
            raise too_long(path, f"row {number + 1}", advice) from None
        raise _bad_quote(path, number + 1) from None


def _bad_quote(path: Path, row: int) -> InputError:
    return InputError(
        f"{path}, row {row}: a cell opens with a quote mark that is not closed at its end. "
        'Put double quotes around the whole cell, and write each one inside it twice ("").'
    )


@contextmanager
def write(path: Path, stream: IO[bytes], names: Sequence[str], delimiter: str) -> Iterator[Append]:
    def append(columns: Sequence[Sequence[Any]]) -> None:
        texts = [guard(as_texts(column)) for column in columns]
        lines = list(map(delimiter.join, zip(*map(quoted, texts), strict=True)))
        if len(names) == 1:
            lines = [line or '""' for line in lines]
        elif delimiter == "\t":
            # Quote every cell of such a row, or it would look like several rows with stray quotes.
            for row, line in enumerate(lines):
                if ("\n" in line or "\r" in line) and line.count("\t") >= len(names):
                    lines[row] = "\t".join(quote(column[row]) for column in texts)
        stream.write(("\n".join(lines) + "\n").encode())

    def quoted(texts: list[str]) -> list[str]:
        # Spreadsheets in many countries split CSV at semicolons, so those are quoted too.
        other = ";" if delimiter == "," else "\t"
        whole = "".join(texts)
        if not any(mark in whole for mark in (delimiter, other, *'"\n\r')):
            return texts
        return [
            quote(t) if delimiter in t or '"' in t or "\n" in t or "\r" in t or other in t else t
            for t in texts
        ]

    append([[name] for name in names])
    yield append
