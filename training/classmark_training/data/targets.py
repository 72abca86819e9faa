"""Reads what a task learns from: a text's label or labels, its shares of votes, or its value."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import orjson

from classmark.artifacts.manifest import Manifest
from classmark.errors import InputError
from classmark.label_sets import as_list, split_cells
from classmark.sheets import open_sheet
from classmark.sheets.numbers import NumberError, read_numbers
from classmark.tasks import MAX_VALUE, TASKS
from classmark.texts import text_indices, text_names
from classmark_training.data.coder_sheets import read_master
from classmark_training.data.rows import Row, read_rows
from classmark_training.options import TrainOptions


@dataclass(frozen=True)
class Targets:
    """Reads a file's rows, with one label a text. Other tasks override these methods."""

    file: Path
    text_columns: Sequence[str]
    label_columns: Sequence[str]
    sheets: Sequence[Path] = ()
    need_labels: bool = True

    def for_training(self, options: TrainOptions) -> list[Row]:
        return read_master(self.file, self.sheets, options, self.need_labels).rows

    def for_model(self, manifest: Manifest) -> list[Row]:
        return read_rows(self.file, self.text_columns, self.label_columns, manifest)

    def with_pages(self, manifest: Manifest, pages: Path) -> list[Row]:
        raise InputError("--pages goes with an extractor alone.")

    @staticmethod
    def from_feedback(row: Row, known: Container[str]) -> Row:
        """Converts a row whose label is a stored answer."""
        return row


class LabelSets(Targets):
    def for_training(self, options: TrainOptions) -> list[Row]:
        return _training_sets(super().for_training(options), options)

    def for_model(self, manifest: Manifest) -> list[Row]:
        return _as_sets(super().for_model(manifest), {label.label for label in manifest.labels})

    @staticmethod
    def from_feedback(row: Row, known: Container[str]) -> Row:
        return with_set(row, TASKS["labels"].labels_in(row.path[0], known))


class Votes(Targets):
    def for_training(self, options: TrainOptions) -> list[Row]:
        return _read_votes(self.file, self.text_columns, options.share_columns)

    def for_model(self, manifest: Manifest) -> list[Row]:
        if self.label_columns or not (names := manifest.settings["share_columns"]):
            return super().for_model(manifest)
        return _read_votes(self.file, self.text_columns, names, manifest)


class Values(Targets):
    def for_training(self, options: TrainOptions) -> list[Row]:
        column = options.value_column or self.label_columns[0]
        return _read_values(self.file, self.text_columns, column)

    def for_model(self, manifest: Manifest) -> list[Row]:
        trained_on = manifest.settings["value_column"] or manifest.settings["label_columns"][0]
        column = (*self.label_columns, trained_on)[0]
        return _read_values(self.file, self.text_columns, column, manifest)

    @staticmethod
    def from_feedback(row: Row, known: Container[str]) -> Row:
        return with_value(row, *orjson.loads(row.path[0]).popitem())


def targets_for(task: str) -> type[Targets]:
    targets: type[Targets] = resolve_name(TASKS[task].targets)
    return targets


def read_training(
    file: Path, sheets: Sequence[Path], options: TrainOptions, need_labels: bool
) -> tuple[list[Row], TrainOptions]:
    """Reads rows to train on. A label column of nothing but lists makes the task multi-label."""
    task = TASKS[options.task]
    of_values = options.value_column or not task.gives_labels
    if of_values and (sheets or options.share_columns or task.gives_labels):
        raise InputError("--value-column takes no --labels, --multi-label or --share-column.")
    if options.share_columns and (sheets or not task.share_columns):
        raise InputError("--share-column goes with neither --labels nor --multi-label.")
    columns = options.text_columns, options.label_columns
    rows = targets_for(options.task)(file, *columns, sheets, need_labels).for_training(options)
    cells = [row.path[-1] for row in rows if row.path]
    if task.one_label and cells and all(as_list(cell) is not None for cell in cells):
        return _training_sets(rows, options), options.model_copy(update={"task": "labels"})
    return rows, options


def read_for(
    manifest: Manifest,
    file: Path,
    text_columns: Sequence[str] = (),
    label_columns: Sequence[str] = (),
    pages: Path | None = None,
) -> list[Row]:
    """Reads rows to check a model against. For an extractor, they may name `pages` by id."""
    targets = targets_for(manifest.task)(file, text_columns, label_columns)
    return targets.with_pages(manifest, pages) if pages else targets.for_model(manifest)


def _training_sets(rows: Sequence[Row], options: TrainOptions) -> list[Row]:
    if len(options.label_columns) > 1:
        raise InputError("Several labels a text go in one --label-column, as in a;b.")
    return _as_sets(rows)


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
        named = [sheet.column(name, option) for name in names]
        batch = sheet.read()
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
        if not abs(value) <= MAX_VALUE:
            raise InputError(
                f"{rows[at].where}: {column} must be a number within {MAX_VALUE:,.0f} of 0. "
                "Use a larger unit, or leave it blank if it is not known."
            )
        rows[at] = with_value(rows[at], name, value)
    if not any(row.path for row in rows):
        raise InputError(f"No row of {file} has a number in {column!r}. Check --value-column.")
    return rows


def _read_votes(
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
