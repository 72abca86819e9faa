"""Reads what a task learns from: a text's label or labels, its shares of votes, or its value."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from classmark.errors import InputError
from classmark.kinds.kernel import LARGEST_VALUE, number
from classmark.label_sets import as_list, split_cells
from classmark.manifest import Manifest
from classmark.sheets import open_sheet
from classmark.texts import text_indices
from classmark_training.extraction.inputs import read_answers, read_pages
from classmark_training.options import TrainOptions
from classmark_training.rounds import read_master
from classmark_training.tables import Row, read_rows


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
) -> Iterator[tuple[Row, tuple[str, ...]]]:
    """Each row, as yet unlabelled, and its cells in the named columns."""
    with open_sheet(file, expect=[*(columns or ["text"]), *names]) as sheet:
        texts = text_indices(sheet, columns, manifest)
        named, batch = [sheet.column(name, option) for name in names], sheet.read()
    views, cells = (zip(*map(batch.strings, part), strict=True) for part in (texts, named))
    for view, own, place in zip(views, cells, batch.rows, strict=True):
        yield Row(view, (), file, place), own


def _read_values(
    file: Path, text_columns: Sequence[str], column: str, manifest: Manifest | None = None
) -> list[Row]:
    """A row with a blank value is unlabelled."""
    name, rows = manifest.labels[0].label if manifest else column, []
    for row, (cell,) in _read_cells(file, text_columns, [column], "--value-column", manifest):
        if (value := number(cell)) is None and cell.strip():
            raise InputError(
                f"{row.where}: {column} must be a number within {LARGEST_VALUE:,.0f} of 0, with a "
                "decimal point and no other marks, such as -2.5. Leave it blank if it is not known."
            )
        rows.append(row if value is None else with_value(row, name, value))
    if not any(row.path for row in rows):
        raise InputError(f"No row of {file} has a number in {column!r}. Check --value-column.")
    return rows


def _read_shares(
    file: Path, text_columns: Sequence[str], names: Sequence[str], manifest: Manifest | None = None
) -> list[Row]:
    """A row with no votes at all is unlabelled."""
    if len(set(names)) < max(2, len(names)):
        raise InputError("Give --share-column once for each label, and for at least two.")
    rows = []
    for row, own in _read_cells(file, text_columns, names, "--share-column", manifest):
        votes = {name: _votes(cell, name, row) for name, cell in zip(names, own, strict=True)}
        if total := sum(votes.values()):
            shares = tuple((name, count / total) for name, count in votes.items() if count)
            row = replace(row, path=(max(votes, key=votes.__getitem__),), shares=shares)
        rows.append(row)
    return rows


def _votes(cell: str, name: str, row: Row) -> float:
    try:
        votes = float(cell.strip().removesuffix("%") or 0)
    except ValueError:
        votes = math.nan
    if not 0 <= votes < math.inf:
        raise InputError(f"{row.where}: {name} must be a number of 0 or more, such as 3 or 0.25.")
    return votes
