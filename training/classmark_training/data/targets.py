"""Reads what a task learns from: a text's label or labels, its shares of votes, or its value."""

import math
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from classmark.artifacts.manifest import Manifest
from classmark.errors import InputError
from classmark.kinds.kernel_machine import LARGEST_VALUE
from classmark.label_sets import as_list, split_cells
from classmark.sheets import open_sheet
from classmark.sheets.numbers import NumberError, read_numbers
from classmark.texts import text_indices, text_names
from classmark_training.data.coder_sheets import read_master
from classmark_training.data.pages import read_answers, read_pages
from classmark_training.data.rows import Row, read_rows
from classmark_training.options import TrainOptions


def read_training(
    file: Path, sheets: Sequence[Path], options: TrainOptions, need_labels: bool
) -> tuple[list[Row], TrainOptions]:
    """A label column that holds nothing but lists makes the task multi-label."""
    if options.value_column:
        if sheets or options.share_columns or options.task != "value":
            raise InputError("--value-column takes no --labels, --multi-label or --share-column.")
        return _read_values(file, options.text_columns, options.value_column), options
    if options.share_columns:
        if sheets or options.task != "distribution":
            raise InputError("--share-column goes with neither --labels nor --multi-label.")
        return _read_shares(file, options.text_columns, options.share_columns), options
    rows = read_master(file, sheets, options, need_labels).rows
    cells = [row.path[-1] for row in rows if row.path]
    if options.task == "label" and not (cells and all(as_list(cell) is not None for cell in cells)):
        return rows, options
    if len(options.label_columns) > 1:
        raise InputError("Several labels a text go in one --label-column, as in a;b.")
    return _as_sets(rows), options.model_copy(update={"task": "labels"})


def read_for(
    manifest: Manifest,
    file: Path,
    text_columns: Sequence[str] = (),
    label_columns: Sequence[str] = (),
    pages: Path | None = None,
) -> list[Row]:
    """Rows to check a model against. For an extractor, they may name `pages` by id."""
    if manifest.task == "fields":
        if label_columns or len(text_columns) > 1:
            raise InputError("An extractor takes one --text-column, and no --label-column.")
        column = (text_columns or manifest.settings["text_columns"])[0]
        named = read_pages(pages, column if text_columns else None)[0] if pages else None
        return read_answers(file, manifest.settings["fields"], column, named)
    if pages:
        raise InputError("--pages goes with an extractor alone.")
    if manifest.task == "value":
        column = (*label_columns, manifest.settings["value_column"])[0]
        return _read_values(file, text_columns, column, manifest)
    if manifest.task == "distribution" and manifest.settings["share_columns"] and not label_columns:
        return _read_shares(file, text_columns, manifest.settings["share_columns"], manifest)
    rows = read_rows(file, text_columns, label_columns, manifest)
    known = {label.label for label in manifest.labels}
    return _as_sets(rows, known) if manifest.task == "labels" else rows


def with_set(row: Row, labels: Sequence[str]) -> Row:
    return replace(
        row, path=(labels[0] if labels else "",), shares=tuple(dict.fromkeys(labels, 1.0).items())
    )


def _as_sets(rows: Sequence[Row], known: Container[str] = ()) -> list[Row]:
    sets = split_cells([row.path[-1] if row.path else "" for row in rows], known)
    return [with_set(row, own) if row.path else row for row, own in zip(rows, sets, strict=True)]


def with_value(row: Row, name: str, value: float) -> Row:
    return replace(row, path=(name,), shares=((name, value),))


def _read_cells(
    file: Path, columns: Sequence[str], names: Sequence[str], option: str, manifest: Manifest | None
) -> tuple[list[Row], list[Any]]:
    """The rows, as yet unlabelled, and the cells of the named columns, row after row."""
    with open_sheet(file, expect=[*text_names(columns, manifest), *names]) as sheet:
        texts = text_indices(sheet, columns, manifest)
        named, batch = [sheet.column(name, option) for name in names], sheet.read()
    views = zip(*map(batch.strings, texts), strict=True)
    rows = [Row(view, (), file, place) for view, place in zip(views, batch.rows, strict=True)]
    return rows, [cell for own in zip(*map(batch.cells, named), strict=True) for cell in own]


def _numbers(cells: Sequence[Any], rows: Sequence[Row], names: Sequence[str]) -> list[float | None]:
    try:
        return read_numbers(cells)
    except NumberError as error:
        row, column = divmod(error.at, len(names))
        raise InputError(
            f"{rows[row].where}: {names[column]} {error}. Write numbers with a decimal point and "
            "no other marks, such as 1234.5, and leave blank those that are not known."
        ) from None


def _read_values(
    file: Path, text_columns: Sequence[str], column: str, manifest: Manifest | None = None
) -> list[Row]:
    """A row with a blank value is unlabelled."""
    name = manifest.labels[0].label if manifest else column
    rows, cells = _read_cells(file, text_columns, [column], "--value-column", manifest)
    for at, value in enumerate(_numbers(cells, rows, [column])):
        if value is None:
            continue
        if not abs(value) <= LARGEST_VALUE:
            raise InputError(
                f"{rows[at].where}: {column} must be a number within {LARGEST_VALUE:,.0f} of 0. "
                "Use a larger unit, or leave it blank if it is not known."
            )
        rows[at] = with_value(rows[at], name, value)
    if not any(row.path for row in rows):
        raise InputError(f"No row of {file} has a number in {column!r}. Check --value-column.")
    return rows


def _read_shares(
    file: Path, text_columns: Sequence[str], names: Sequence[str], manifest: Manifest | None = None
) -> list[Row]:
    """A row with no votes at all is unlabelled."""
    if len(set(names)) < max(2, len(names)):
        raise InputError("Give --share-column once for each label, and for at least two.")
    rows, cells = _read_cells(file, text_columns, names, "--share-column", manifest)
    cells = [cell.strip().removesuffix("%") if type(cell) is str else cell for cell in cells]
    numbers = iter(_numbers(cells, rows, names))
    for at, row in enumerate(rows):
        votes = {name: _votes(next(numbers) or 0.0, name, row) for name in names}
        if total := sum(votes.values()):
            shares = tuple((name, count / total) for name, count in votes.items() if count)
            rows[at] = replace(row, path=(max(votes, key=votes.__getitem__),), shares=shares)
    return rows


def _votes(votes: float, name: str, row: Row) -> float:
    if not 0 <= votes < math.inf:
        raise InputError(f"{row.where}: {name} must be a number of 0 or more, such as 3 or 0.25.")
    return votes
