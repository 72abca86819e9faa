"""Feedback as a table. What `write_snapshot` writes, `read_submission` reads back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from classmark.errors import InputError
from classmark.feedback.items import Entry, Submission
from classmark.feedback.provenance import Provenance, Snapshot
from classmark.feedback.states import read_states, write_states
from classmark.label_sets import encode, spelt, split_cells
from classmark.model import Model
from classmark.sheets import open_sheet, write_sheet
from classmark.sheets.cells import as_texts
from classmark.texts import read_texts, text_indices, text_names

_DETAILS = ("id", "source", "version", "new_label", "parent", "time", "set_aside")
_COLUMNS = ("text", "label", *_DETAILS)
_ENTRY = TypeAdapter(Entry)


@dataclass(frozen=True)
class Layout:
    text_columns: Sequence[str] = ()
    label_column: str = "label"
    source: str = ""


def write_snapshot(path: Path, model: str, snapshot: Snapshot, ranking: Sequence[str] = ()) -> None:
    items, ranks = snapshot.items, {id_: rank for rank, id_ in enumerate(ranking, 1)}
    # As text, so that no format rounds a time or guesses a column's type.
    columns = [as_texts(getattr(item, name) for item in items) for name in _COLUMNS]
    cells = [[cell or None for cell in column] for column in columns]
    ranked = [None if item.label else ranks.get(item.id) for item in items]
    states = write_states(model, snapshot)
    # Many erasures beside few items need rows that hold a state alone.
    padding: list[str | None] = [None] * (len(states) - len(items))
    with write_sheet(path, (*_COLUMNS, "rank", "state")) as writer:
        writer.write([*(column + padding for column in cells), [*ranked, *padding], states])


def read_submission(path: Path, model: Model, layout: Layout) -> tuple[Submission, Provenance]:
    """Reads a table as feedback, with its provenance if it is an export."""
    manifest, labels = model.manifest, model.label_set
    expected = [*text_names(layout.text_columns, manifest), layout.label_column]
    with open_sheet(path, expected) as sheet:
        texts = text_indices(sheet, layout.text_columns, manifest)
        indices = {
            name: at for name in (*_DETAILS, "state") if (at := sheet.find(name)) is not None
        }
        indices["label"] = sheet.column(layout.label_column, "--label-column")
        batch = sheet.read()
        columns = {name: batch.strings(at) for name, at in indices.items()}
        columns["text"] = read_texts(batch, texts)
    cells_as_read = columns["label"]
    revisions, provenance = read_states(manifest.name, columns.pop("state", ()), cells_as_read)
    if model.task.multi_label:
        given_labels = [cell.strip() for cell in columns["label"]]
        sets = zip(given_labels, split_cells(given_labels, labels.index), strict=True)
        columns["label"] = [cell and encode(own) for cell, own in sets]
    entries, rows = [], []
    for at, (row, *cells) in enumerate(zip(batch.rows, *columns.values(), strict=True)):
        if any(map(str.strip, cells)):
            given = {name: cell for name, cell in zip(columns, cells, strict=True) if cell}
            entry = _entry({"text": "", "source": layout.source, **given}, row)
            if at in revisions:
                entry = replace(entry, label=cells_as_read[at] or None, revision=revisions[at])
            else:
                entry = _as_stored(entry, model, row)
            entries.append(entry)
            rows.append(row)
    return Submission(manifest.name, entries, labels, rows, manifest.task), provenance


def _entry(cells: dict[str, str], row: int) -> Entry:
    try:
        entry = _ENTRY.validate_python(cells)
    except ValidationError as error:
        found = error.errors()[0]
        raise InputError(
            f"Row {row}, column {found['loc'][0]}: {found['msg']}. Nothing was stored."
        ) from None
    if entry.time and not entry.time.tzinfo:
        entry = replace(entry, time=entry.time.replace(tzinfo=UTC))
    return entry


def _as_stored(entry: Entry, model: Model, row: int) -> Entry:
    if entry.label and not entry.new_label:
        entry = replace(entry, label=spelt(entry.label, model.label_set.index) or None)
    if entry.label is None or model.task.multi_label:
        return entry
    try:
        return replace(entry, label=model.spell(entry.text, entry.label))
    except InputError as error:
        raise InputError(f"Row {row}: {error} Nothing was stored.") from None
