"""Texts and labels as a user's sheet gives them."""

import hashlib
import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from classmark.artifacts.manifest import Manifest
from classmark.errors import InputError
from classmark.labels import OUT_OF_SCOPE
from classmark.sheets import Batch, Sheet, open_sheet
from classmark.texts import text_indices, text_names

log = logging.getLogger(__name__)

MAX_LABEL_CHARACTERS = 500
# What R, Excel, Python and SQL write for a blank. NA is also North America, so none is dropped.
_MISSING = frozenset({"NA", "#N/A", "NaN", "nan", "NULL"})
# The columns by which a coder's sheet says which row it means, and how that row was chosen.
ID, CHOSEN = "classmark_id", "classmark_chosen"
RANDOM, RANDOM_KNOWN = "random", "random (already labelled)"

# "declared" is feedback with a label that the training rows lack.
Origin = Literal["given", "random", "active", "feedback", "declared", "description"]


@dataclass(frozen=True)
class Row:
    views: tuple[str, ...]  # One for each text column.
    path: tuple[str, ...]  # Its labels, top level first. Empty for unlabelled text.
    file: Path
    number: int
    # How it came to be labelled. Feedback and actively chosen rows are no sample of anything.
    origin: Origin = "given"
    weight: float = 1.0
    correction: bool = False
    # Several labels, or shares of votes. `path` then holds the first of them, or "" for none.
    shares: tuple[tuple[str, float], ...] | None = None
    document: str = ""  # Rows that share one are parts of one discourse.

    @property
    def text(self) -> str:
        return "\n".join(self.views)

    @property
    def targets(self) -> tuple[tuple[str, float], ...]:
        return (
            tuple((label, 1.0) for label in self.path[-1:]) if self.shares is None else self.shares
        )

    @property
    def where(self) -> str:
        return f"{self.file}, row {self.number}"


def _label_indices(sheet: Sheet, named: Sequence[str], manifest: Manifest | None) -> list[int]:
    """The columns that were named; or else `label`, unless the model was trained on others."""
    trained = manifest.settings.get("label_columns", ()) if manifest else ()
    if not named and "label" not in trained and None not in map(sheet.find, trained):
        named = trained
    return [sheet.column(name, "--label-column") for name in named or ["label"]]


def open_table(
    file: Path,
    text_columns: Sequence[str],
    label_columns: Sequence[str],
    manifest: Manifest | None = None,
) -> Sheet:
    trained = manifest.settings.get("label_columns", ()) if manifest else ()
    labels = label_columns or ["label", *trained]
    return open_sheet(file, expect=[*text_names(text_columns, manifest), *labels, ID])


def read_rows(
    file: Path,
    text_columns: Sequence[str],
    label_columns: Sequence[str],
    manifest: Manifest | None = None,
    *,
    need_labels: bool = True,
) -> list[Row]:
    """Without `need_labels`, a label column that the file lacks counts as blank."""
    with open_table(file, text_columns, label_columns, manifest) as sheet:
        texts = text_indices(sheet, text_columns, manifest)
        labels: Sequence[int | None] = (
            _label_indices(sheet, label_columns, manifest)
            if need_labels
            else [_optional(sheet, name) for name in label_columns or ["label"]]
        )
        used = [index for index in (*texts, *labels) if index is not None]
        if len(set(used)) < len(used):
            raise InputError(f"{file}: a column is named twice. Give each column one job.")
        batch = sheet.read()
        views = list(zip(*map(batch.strings, texts), strict=True))
        paths = read_paths(batch, labels)
        origins = read_origins(sheet, batch, paths, ["\n".join(view) for view in views])
    return [
        Row(view, path, file, number, origin if path else "given")
        for view, path, number, origin in zip(views, paths, batch.rows, origins, strict=True)
    ]


def read_unlabelled(file: Path, text_columns: Sequence[str]) -> list[Row]:
    """Reads only the texts, even if the file has labels."""
    with open_sheet(file, expect=text_names(text_columns)) as sheet:
        texts = text_indices(sheet, text_columns)
        batch = sheet.read()
    views = zip(*map(batch.strings, texts), strict=True)
    return [Row(view, (), file, number) for view, number in zip(views, batch.rows, strict=True)]


def _optional(sheet: Sheet, name: str) -> int | None:
    index = sheet.find(name)
    if index is None:
        log.info("%s has no column %r, so that counts as blank", sheet.path, name)
    return index


def strings_or_blank(batch: Batch, index: int | None) -> list[str]:
    return [""] * len(batch) if index is None else [cell.strip() for cell in batch.strings(index)]


def read_paths(batch: Batch, indices: Sequence[int | None]) -> list[tuple[str, ...]]:
    columns = [batch.codes(index) for index in indices]
    for mark in sorted({mark for column in columns for mark in _MISSING.intersection(column)}):
        log.warning(
            "%s: %r counts as a label. Clear those cells if it means none", batch.path, mark
        )
    cells = zip(*columns, strict=True)
    return [_path(path, batch.path, number) for path, number in zip(cells, batch.rows, strict=True)]


def fingerprint(text: str) -> str:
    """Hashes a text, ignoring what a spreadsheet may change: line ends, spacing, accents' form."""
    plain = unicodedata.normalize("NFC", " ".join(text.split()))
    return hashlib.blake2b(plain.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def read_origins(
    sheet: Sheet, batch: Batch, paths: Sequence[tuple[str, ...]], keys: Sequence[str]
) -> list[Origin]:
    """How each row was chosen. One with an id and no mark may have been chosen actively.

    A random draw also meets rows that were labelled before. They count in step with the rest of
    the draw, in an order that `keys` fix: a sheet left half done would otherwise be mostly those.
    """
    ids = strings_or_blank(batch, sheet.find(ID))
    marks = [mark.casefold() for mark in strings_or_blank(batch, sheet.find(CHOSEN))]
    origins: list[Origin] = [
        "random" if mark == RANDOM else "active" if mark or row_id else "given"
        for row_id, mark in zip(ids, marks, strict=True)
    ]
    done = [bool(path) for path, mark in zip(paths, marks, strict=True) if mark == RANDOM]
    known = [at for at, mark in enumerate(marks) if mark == RANDOM_KNOWN]
    known.sort(key=lambda at: fingerprint(keys[at]))
    for at in known[: round(len(known) * sum(done) / len(done)) if done else None]:
        origins[at] = "random"
    return origins


def _path(cells: tuple[str, ...], file: Path, number: int) -> tuple[str, ...]:
    if cells and cells[0].casefold() == OUT_OF_SCOPE:
        return (OUT_OF_SCOPE,)
    path = list(cells)
    while path and not path[-1]:
        path.pop()
    if "" in path:
        raise InputError(
            f"{file}, row {number}: a lower level is labelled, but not the one above it. Fill that "
            "in, and give the --label-column options top level first."
        )
    if any(len(label) > MAX_LABEL_CHARACTERS for label in path):
        raise InputError(
            f"{file}, row {number}: a label has over {MAX_LABEL_CHARACTERS} characters. "
            "Check that --label-column does not name a column of texts."
        )
    return tuple(path)
