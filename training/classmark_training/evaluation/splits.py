"""Sets rows aside for a study, at random, by group or by date, and finds rows that are unseen."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import compress, filterfalse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.errors import InputError
from classmark.texts import plain
from classmark_training.data.dataset import Dataset
from classmark_training.data.rows import Row, open_table
from classmark_training.features.corpus import featurise
from classmark_training.options import TrainOptions

# What completes a year, or a year and a month, to a date.
_PARTIAL = {"a year": (r"[12]\d{3}", "-01-01"), "a month": (r"\d{4}-\d\d", "-01")}


@dataclass(frozen=True)
class Cell:
    text: str
    where: str


@dataclass(frozen=True)
class Design:
    """How to split the rows. `groups` and `dates` have a cell for every row with a text."""

    held_out: float = 0.2
    groups: Mapping[Row, Cell] | None = None
    dates: Mapping[Row, Cell] | None = None


@dataclass(frozen=True)
class Split:
    held: list[Row]
    construction: list[Row]  # Labelled or not.
    left_out: int  # Rows dropped because they would leak the held-out ones.
    first_date: str | None


def with_strays(parts: Split, dataset: Dataset, design: Design, seed: int) -> Split:
    """Places the rows that are out of scope: by date, by group, or else by chance."""
    dates, groups = design.dates, design.groups
    first = min(_moment(dates[row])[1] for row in parts.held) if dates else 0
    held_groups = {plain(groups[row].text) for row in parts.held} if groups else set()

    def is_held(row: Row) -> bool:
        if row.origin != dataset.sample_origin:
            return False
        if dates:
            return _moment(dates[row])[1] >= first
        if groups:
            return plain(groups[row].text) in held_groups
        return bool(_hashes([plain(row.text)], seed)[0] < design.held_out * 2**64)

    held = [*parts.held, *filter(is_held, dataset.strays)]
    construction = [*parts.construction, *filterfalse(is_held, dataset.strays)]
    return replace(parts, held=held, construction=construction)


def unseen_rows(rows: Sequence[Row], seen: Sequence[str]) -> list[Row]:
    """Returns the rows that are no near-duplicate of a text that was seen."""
    groups = featurise([*seen, *(row.text for row in rows)]).groups
    fresh = ~np.isin(groups[len(seen) :], groups[: len(seen)])
    return [row for row, keep in zip(rows, fresh, strict=True) if keep]


def read_cells(
    sources: Sequence[tuple[Path, Sequence[Row]]], column: str, option: str, options: TrainOptions
) -> dict[Row, Cell]:
    """Reads each row's cell in `column`. Each file comes with its rows, in order."""
    cells = {}
    for file, rows in sources:
        with open_table(file, options.text_columns, options.label_columns) as sheet:
            index = sheet.column(column, option)
            batch = sheet.read()
        for row, text, number in zip(rows, batch.codes(index), batch.rows, strict=True):
            if not row.text.strip():
                continue
            if not text:
                raise InputError(
                    f"{file}, row {number}: {column!r} is blank, so {option} cannot place the row. "
                    "Fill it in, or drop the row."
                )
            cells[row] = Cell(text, f"{file}, row {number}")
    return cells


def _moment(cell: Cell) -> tuple[str, float]:
    """Parses a date into its precision (a day, a month or a year) and its timestamp."""
    kind, text = "a day", cell.text
    for name, (pattern, rest) in _PARTIAL.items():
        if re.fullmatch(pattern, cell.text):
            kind, text = name, text + rest
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{cell.where}: {cell.text[:40]!r} is ambiguous, or no date. Write it as 2024-03-31, "
            "2024-03 or 2024, or save it in Excel as a date."
        ) from None
    return kind, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _times(cells: Sequence[Cell]) -> NDArray[np.float64]:
    kinds, times = zip(*map(_moment, cells), strict=True)
    for cell, kind in zip(cells, kinds, strict=True):
        if kind != kinds[0]:
            raise InputError(
                f"{cell.where} gives {kind}, {cell.text!r}, but {cells[0].where} gives {kinds[0]}, "
                "so their order is ambiguous. Make all the dates equally exact."
            )
    return np.array(times)


def _hashes(values: Sequence[object], seed: int) -> NDArray[np.uint64]:
    keys = (f"{seed} {value}".encode(errors="surrogatepass") for value in values)
    return np.frombuffer(b"".join(hashlib.blake2b(k, digest_size=8).digest() for k in keys), "<u8")


def units_of(dataset: Dataset, design: Design, seed: int) -> NDArray[np.uint64]:
    """Hashes each text's unit: its group, or its near-duplicates. A unit is never split."""
    names: list[object] = dataset.corpus.groups.tolist()
    if design.groups:
        for at, row in enumerate((*dataset.labelled, *dataset.pool)):
            if row.origin != "description":
                names[at] = plain(design.groups[row].text)
    return _hashes(names, seed)


def _cut(order: NDArray[Any], fraction: float, what: str) -> Any:
    """The threshold that about `fraction` of the values reach. At least one is below it."""
    values, counts = np.unique(order, return_counts=True)
    if len(values) < 2:
        raise InputError(f"The rows that can be held out are all {what}. Add rows that differ.")
    beyond = len(order) - np.cumsum(counts)[:-1]
    return values[1 + np.abs(beyond - fraction * len(order)).argmin()]


def split(dataset: Dataset, design: Design, seed: int) -> Split:
    """Divides the rows into a held-out set and a construction set.

    Near-duplicates of held-out rows are dropped. Moving them across would chain groups and dates
    together, until one side had everything.
    """
    if not len(dataset.sample):
        raise InputError(
            "No labelled row is part of a random sample, so none can be held out. Label a sheet "
            "from classmark suggest --random, and hand it back with --labels."
        )
    rows = [*dataset.labelled, *dataset.pool]
    sample = dataset.sample
    real = np.array([row.origin != "description" for row in rows])
    units = units_of(dataset, design, seed)
    near = dataset.corpus.groups
    order: NDArray[Any] = units
    what = "of one group" if design.groups else "near-duplicates of one text"
    if design.dates:
        what = "of one date"
        order = np.zeros(len(rows))
        order[real] = _times([design.dates[row] for row in compress(rows, real)])
    cut = _cut(order[sample], design.held_out, what)
    held = sample[order[sample] >= cut]
    hidden = np.isin(near, near[held]) | np.isin(units, units[held])
    first_date = None
    if design.dates:
        hidden |= order >= cut
        first_date = design.dates[rows[held[order[held].argmin()]]].text
    if hidden[sample].all():
        raise InputError(
            "Every row of the sample shares a group or a text with a held-out row, so none is left "
            "to learn from. Lower --held-out, or split another way."
        )
    kept = [rows[at] for at in np.flatnonzero(real & ~hidden)]
    return Split(
        [rows[at] for at in held], kept, int(real.sum()) - len(kept) - len(held), first_date
    )
