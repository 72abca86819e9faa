"""Labels the rest of one partly labelled sheet, from its texts or its numbers. No model is kept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from classmark.errors import InputError
from classmark.predict import free_names
from classmark.sheets import Batch, Sheet, open_sheet, write_sheet
from classmark.sheets.numbers import NumberError, read_numbers
from classmark_training.data.dataset import Dataset, assemble
from classmark_training.data.rows import read_rows
from classmark_training.numerics.neighbours import Matrix
from classmark_training.numerics.sgt import spectra, transduce
from classmark_training.teachers.views import Views

_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|row|unnamed: \d+|)|.*[a-z]I[dD]")
# With fewer rows, a real measurement could look like an id by chance.
_ROWS_TO_TELL_IDS = 20


@dataclass(frozen=True)
class TransduceOptions:
    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    neighbours: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Transduction:
    rows: int
    labelled: int
    predicted: int
    undecided: int
    labels: list[str]
    features: str  # "text" or "numeric"
    columns: list[str]
    left_out: dict[str, str]  # Each column that a numeric run did not use, and why.
    neighbours: list[int]


def _is_id(name: str, values: NDArray[np.float64]) -> bool:
    """Guesses whether a column is an id: by its name, or as distinct rising or dense integers."""
    count = len(values)
    return bool(_ID_NAME.fullmatch(name.strip())) or bool(
        _ROWS_TO_TELL_IDS <= count == len(np.unique(values))
        and (values == values.round()).all()
        and ((np.diff(values) > 0).all() or np.ptp(values) < 1.5 * count)
    )


def numeric_columns(
    sheet: Sheet, batch: Batch, label_columns: Sequence[str]
) -> tuple[dict[str, NDArray[np.float64]], dict[str, str]]:
    """The columns that measure something, and why each other one is left out."""
    labels = [sheet.column(name, "--label-column") for name in label_columns or ["label"]]
    used, left_out = {}, {}
    for index, name in enumerate(sheet.columns):
        if index in labels:
            continue
        try:
            values = np.array(read_numbers(batch.cells(index)), np.float64)
        except NumberError as error:
            left_out[name] = f"row {batch.rows[error.at]} {error}"
            continue
        values[np.isinf(values)] = np.nan
        if name.startswith("score_") and "predicted_label" in sheet.columns:
            left_out[name] = "an earlier run's scores"
        elif len(np.unique(values[~np.isnan(values)])) < 2:
            left_out[name] = "it never varies"
        elif _is_id(name, values):
            left_out[name] = "it looks like an id"
        else:
            used[name] = values
    if not used:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:10])
        raise InputError(
            f"{sheet.path} has no column 'text', and no numeric column to use "
            f"({reasons or 'it has only labels'}). Name the column of texts with --text-column."
        )
    return used, left_out


def numeric_view(table: NDArray[np.float64]) -> NDArray[np.float32]:
    """Maps numeric rows to unit vectors whose cosines fall with distance, whatever the units.

    Columns are scaled by their range without outliers, since scaling by the deviation would inflate
    those that seldom vary. A blank is its column's mean. An added constant column separates rows
    that lie in the same direction from the centre.
    """
    low = np.nanquantile(table, 0.01, axis=0, method="higher")
    high = np.nanquantile(table, 0.99, axis=0, method="lower")
    low, high = np.where(low < high, [low, high], [np.nanmin(table, 0), np.nanmax(table, 0)])
    scaled = (np.clip(table, low, high) - low) / np.where(low < high, high - low, 1)
    centred = np.nan_to_num(scaled - np.nanmean(scaled, axis=0))
    radius = np.sqrt((centred**2).sum(axis=1).mean())
    lifted = np.column_stack([centred, radius * ~np.isnan(table).all(axis=1)])
    return np.asarray(normalize(lifted), np.float32)


def _scores(
    dataset: Dataset, views: Sequence[Matrix], options: TransduceOptions
) -> tuple[NDArray[np.float64], list[int]]:
    """Returns every row's scores, and the graphs' sizes. A labelled row keeps its label."""
    under = dataset.labels.leaves_under[dataset.nodes]
    count = len(dataset.labelled)
    found = spectra(views, under.shape[1], options.neighbours, options.seed)
    scores = transduce(found, np.arange(count), normalize(under, "l1"), np.ones(count))
    scores[:count] = normalize(under * (scores[:count] + 1e-12), "l1")
    return scores, [graph.neighbours for graph in found.graphs]


def transduce_sheet(source: Path, target: Path, options: TransduceOptions) -> Transduction:
    expected = [*(options.text_columns or ["text"]), *(options.label_columns or ["label"])]
    with open_sheet(source, expect=expected) as sheet:
        batch, header = sheet.read(), sheet.columns
        numeric = not options.text_columns and sheet.find("text") is None
        used, left_out = (
            numeric_columns(sheet, batch, options.label_columns) if numeric else ({}, {})
        )
    columns = list(used or options.text_columns or ["text"])
    rows = read_rows(source, columns, options.label_columns)
    dataset = assemble(rows)
    labels = [dataset.labels.ids[leaf] for leaf in dataset.labels.leaves]
    for name in ["predicted_label", *(f"score_{label}" for label in labels)]:
        header = [*header, *free_names([name], header)]
    with write_sheet(target, header, inputs=[source]) as writer:
        place = {id(row): at for at, row in enumerate(rows)}
        order = [place[id(row)] for row in (*dataset.labelled, *dataset.pool)]
        if numeric:
            views: Sequence[Matrix] = [numeric_view(np.column_stack(list(used.values())))[order]]
        else:
            views = Views(dataset).columns
        scores = np.zeros((len(rows), len(labels)))
        scores[order], neighbours = _scores(dataset, views, options)
        added = np.vstack([np.array(labels, object)[scores.argmax(axis=1)], scores.T])
        decided = scores.any(axis=1)
        added[:, ~decided] = None
        writer.write([*map(batch.cells, range(len(sheet.columns))), *added.tolist()])
    return Transduction(
        rows=len(rows),
        labelled=len(dataset.labelled),
        predicted=int(decided.sum()) - len(dataset.labelled),
        undecided=int((~decided).sum()),
        labels=labels,
        features="numeric" if numeric else "text",
        columns=columns,
        left_out=left_out,
        neighbours=neighbours,
    )
