"""Reads what a task learns from: a text's one label, its several labels, or its shares of votes."""

import math
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

from classmark.errors import InputError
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
    if manifest.task == "distribution" and not label_columns:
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


def _read_shares(
    file: Path, text_columns: Sequence[str], names: Sequence[str], manifest: Manifest | None = None
) -> list[Row]:
    """A row with no votes at all is unlabelled."""
    if len(set(names)) < max(2, len(names)):
        raise InputError("Give --share-column once for each label, and for at least two.")
    with open_sheet(file, expect=[*(text_columns or ["text"]), *names]) as sheet:
        texts = text_indices(sheet, text_columns, manifest)
        columns, batch = [sheet.column(name, "--share-column") for name in names], sheet.read()
    views, cells = (zip(*map(batch.strings, part), strict=True) for part in (texts, columns))
    rows = []
    for view, own, number in zip(views, cells, batch.rows, strict=True):
        row = Row(view, (), file, number)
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
