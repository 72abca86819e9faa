"""Workbooks: xlsx, xls and ods are read, and xlsx is written."""

import datetime
import logging
import math
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from classmark.errors import InputError, LimitError
from classmark.sheets.cells import as_text, as_texts
from classmark.sheets.header import SAMPLE_ROWS, Header, find_header
from classmark.sheets.limits import BATCH_CHARACTERS, check_expansion, check_width
from classmark.sheets.sheet import Append, Batch, Batches, Sheet
from classmark.sheets.streams import damaged, empty, open_seekable

log = logging.getLogger(__name__)

_MAX_ROWS = 1_048_576
_MAX_CELL = 32_767
# Excel keeps 15 digits of a number.
_MAX_INTEGER = 10**15
# XlsxWriter misses the second of two _xHHHH_ escapes that share an underscore.
_GARBLED = re.compile(r"_x[0-9a-fA-F]{4}(?:_x[0-9a-fA-F]{4}_|[\0-\x08\x0b-\x1f\ufffe\uffff])")
_BLOCK = 1 << 20
_MAX_AREA = 40_000_000
_FURTHEST = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}

Rows = list[list[Any]]


def read(path: Path, expect: Sequence[str]) -> Sheet:
    first, rows = _load(path, expect)
    header = _header(rows, expect)
    if header is None:
        raise empty(path)
    columns = as_texts(map(_value, rows[header.index]))
    # An empty row is a spacer, except in one column, where it is how a blank text is saved.
    width = len(columns)
    kept = [
        index
        for index in range(header.index + 1, len(rows))
        if width == 1 or rows[index].count(None) < width
    ]
    numbers = [first + index for index in kept]
    return Sheet(path, columns, partial(_batches, path, numbers, [rows[i] for i in kept]))


def _header(rows: Rows, expect: Sequence[str]) -> Header | None:
    return find_header([as_texts(map(_value, row)) for row in rows[:SAMPLE_ROWS]], expect)


def _load(path: Path, expect: Sequence[str]) -> tuple[int, Rows]:
    """Returns the first row's number, and the rows, of the worksheet that holds the table."""
    merges = ".ods" not in path.name.lower()
    with open_seekable(path) as stream:
        try:
            _check_archive(path, stream)
            stream.seek(0)
            with CalamineWorkbook.from_filelike(stream) as book:
                sheet = _choose(path, _used_sheets(book, merges), expect)
                rows: Rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
                if merges:
                    _fill_merged(sheet, rows)
                return (sheet.start or (0, 0))[0] + 1, rows
        except PasswordError:
            raise InputError(f"{path} has a password. Save a copy without one.") from None
        except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            if "Cell limit exceeded" in str(error):
                raise _too_wide(path) from None
            raise damaged(path, "a workbook") from None


def _too_wide(path: Path) -> LimitError:
    return LimitError(
        f"{path} spans over {_MAX_AREA // 10**6} million cells. "
        "Delete stray cells far from the table, or save it as CSV."
    )


def _check_area(path: Path, start: bytes) -> None:
    """Refuses a huge sheet. Calamine allocates every cell up to the furthest, or aborts."""
    if found := _FURTHEST.search(start):
        letters, height = found.groups()
        width = sum((letter - ord("@")) * 26**at for at, letter in enumerate(reversed(letters)))
        if width * int(height) > _MAX_AREA:
            raise _too_wide(path)


def _check_archive(path: Path, stream: IO[bytes]) -> None:
    if not zipfile.is_zipfile(stream):
        return
    with zipfile.ZipFile(stream) as archive:
        check_expansion(path, sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as part:
                    _check_area(path, part.read(_BLOCK))
                    part.seek(0)
                    _check_formulas(path, part)


def _check_formulas(path: Path, xml: IO[bytes]) -> None:
    """Refuses a formula with no saved result, which Calamine would read as an empty cell."""
    block = b""
    while more := xml.read(_BLOCK):
        block = block[-_BLOCK // 4 :] + more
        if b"</f>" in block and (found := _UNCALCULATED.search(block)):
            raise InputError(
                f"{path}, cell {found[1].decode()}: a formula with no saved result. Open and save "
                "the file in a spreadsheet program, or store the cell as text."
            )


def _used_sheets(book: CalamineWorkbook, merges: bool) -> list[CalamineSheet]:
    # Hidden sheets hold such things as a drop-down's choices, and are not what the user sees.
    sheets = (
        book.get_sheet_by_name(about.name, load_merged_cells=merges)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    )
    return [sheet for sheet in sheets if sheet.height]


def _choose(path: Path, sheets: list[CalamineSheet], expect: Sequence[str]) -> CalamineSheet:
    if not sheets:
        raise empty(path)
    if len(sheets) == 1:
        return sheets[0]
    headers = (_header(sheet.to_python(nrows=SAMPLE_ROWS), expect) for sheet in sheets)
    matches = [header.matches if header else 0 for header in headers]
    # A codebook or a note may share one column name with the table, so require two if any has.
    enough = min(max(matches), 2)
    rivals = [sheet for sheet, count in zip(sheets, matches, strict=True) if count >= enough]
    if len(rivals) > 1:
        raise InputError(
            f"{path} has data on several sheets: {', '.join(repr(s.name) for s in rivals)}, and "
            f"{'each' if enough else 'none'} has the columns sought. "
            "Save the one you want as a file of its own, or hide the others."
        )
    _warn_once(path, rivals[0].name, ", ".join(repr(s.name) for s in sheets if s is not rivals[0]))
    return rivals[0]


@lru_cache(maxsize=8)  # A command may open one file several times.
def _warn_once(path: Path, chosen: str, others: str) -> None:
    log.warning("%s: reading the sheet %r, and not %s", path, chosen, others)


def _fill_merged(sheet: CalamineSheet, rows: Rows) -> None:
    """Copies a merged cell's value down to all its rows, since only the first stores it."""
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]


def _value(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < _MAX_INTEGER else cell
    return cell.value if isinstance(cell, CellError) else cell


def _column(rows: Rows, index: int) -> list[Any]:
    return [_value(row[index]) for row in rows]


def _batches(path: Path, numbers: list[int], rows: Rows, size: int) -> Batches:
    start = characters = 0
    for end, row in enumerate(rows, 1):
        characters += sum([len(cell) for cell in row if type(cell) is str])
        if end - start == size or characters > BATCH_CHARACTERS or end == len(rows):
            yield Batch(path, numbers[start:end], partial(_column, rows[start:end]))
            start, characters = end, 0


class _Worksheet:
    def __init__(self, path: Path, book: Any) -> None:
        self._path = path
        self._sheet = book.add_worksheet()
        self._dates = {
            kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()
        }
        self._row = 0

    def append(self, columns: Sequence[Sequence[Any]]) -> None:
        if self._row + len(columns[0]) > _MAX_ROWS:
            raise LimitError(
                f"{self._path}: Excel holds at most {_MAX_ROWS:,} rows. "
                "Write .csv or .parquet instead."
            )
        for values in zip(*columns, strict=True):
            for column, value in enumerate(values):
                if value is not None:
                    self._put(column, value)
            self._row += 1

    def _put(self, column: int, value: Any) -> None:
        kind = type(value)
        if kind is bool:
            self._sheet.write_boolean(self._row, column, value)
        elif (kind is int and abs(value) < _MAX_INTEGER) or (
            kind is float and math.isfinite(value)
        ):
            self._sheet.write_number(self._row, column, value)
        elif kind in self._dates and _fits_calendar(value):
            self._sheet.write_datetime(self._row, column, value, self._dates[kind])
        else:
            self._put_text(column, as_text(value))

    def _put_text(self, column: int, text: str) -> None:
        if _GARBLED.search(text):
            cause = "Excel would take part of this text for an _xHHHH_ escape"
        elif self._sheet.write_string(self._row, column, text):
            cause = f"an Excel cell holds at most {_MAX_CELL:,} characters"
        else:
            return
        raise LimitError(
            f"{self._path}, row {self._row + 1}, column {column + 1}: {cause}. "
            "Write .csv or .parquet instead."
        )


def _fits_calendar(value: Any) -> bool:
    """Whether Excel can store this date or time: it must have no time zone, and be after 1900."""
    return getattr(value, "tzinfo", None) is None and getattr(value, "year", 2000) > 1900


@contextmanager
def write(path: Path, stream: IO[bytes], names: Sequence[str]) -> Iterator[Append]:
    import xlsxwriter

    check_width(path, len(names))
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as packed:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        # The zip writer seeks, which a gzip stream cannot do.
        with xlsxwriter.Workbook(packed, options) as book:
            sheet = _Worksheet(path, book)
            sheet.append([[name] for name in names])
            yield sheet.append
        packed.seek(0)
        shutil.copyfileobj(packed, stream)
