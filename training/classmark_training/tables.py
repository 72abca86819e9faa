"""Texts and labels as a user's sheet gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from classmark.errors import InputError
from classmark.manifest import Manifest
from classmark.sheets import Sheet, open_sheet
from classmark.texts import text_indices

LONGEST_LABEL = 200


@dataclass(frozen=True)
class Row:
    views: tuple[str, ...]  # One for each text column.
    path: tuple[str, ...]  # Its labels, top level first. Empty for unlabelled text.
    file: Path
    number: int
    # How it came to be labelled. Feedback and actively chosen rows are no sample of anything.
    origin: Literal["given", "random", "active", "feedback"] = "given"
    weight: float = 1.0
    correction: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.views)

    @property
    def where(self) -> str:
        return f"{self.file}, row {self.number}"


def _label_indices(sheet: Sheet, named: Sequence[str], manifest: Manifest | None) -> list[int]:
    """The columns that were named; or else `label`, unless the model was trained on others."""
    trained = manifest.settings.get("label_columns", ()) if manifest else ()
    if not named and "label" not in trained and None not in map(sheet.find, trained):
        named = trained
    return [sheet.column(name, "--label-column") for name in named or ["label"]]


def read_rows(
    file: Path,
    text_columns: Sequence[str],
    label_columns: Sequence[str],
    manifest: Manifest | None = None,
) -> list[Row]:
    with open_sheet(
        file, expect=[*(text_columns or ["text"]), *(label_columns or ["label"])]
    ) as sheet:
        texts = text_indices(sheet, text_columns, manifest)
        labels = _label_indices(sheet, label_columns, manifest)
        if len({*texts, *labels}) < len(texts) + len(labels):
            raise InputError(f"{file}: a column is named twice. Give each column one job.")
        batch = sheet.read()
    views = zip(*map(batch.strings, texts), strict=True)
    cells = zip(*map(batch.strings, labels), strict=True)
    return [
        Row(view, _path(path, file, number), file, number)
        for view, path, number in zip(views, cells, batch.rows, strict=True)
    ]


def _path(cells: tuple[str, ...], file: Path, number: int) -> tuple[str, ...]:
    path = [cell.strip() for cell in cells]
    while path and not path[-1]:
        path.pop()
    if "" in path:
        raise InputError(
            f"{file}, row {number}: a lower level is labelled, but not the one above it. Fill that "
            "in, and give the --label-column options top level first."
        )
    if any(len(label) > LONGEST_LABEL for label in path):
        raise InputError(
            f"{file}, row {number}: a label has over {LONGEST_LABEL} characters. "
            "Check that --label-column does not name a column of texts."
        )
    return tuple(path)
