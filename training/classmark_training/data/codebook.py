"""A codebook: the labels that may be used, with their names, parents and descriptions."""

from pathlib import Path

from classmark.errors import InputError
from classmark.labels import Label, LabelSet
from classmark.sheets import open_sheet
from classmark_training.data.rows import strings_or_blank

_WORDS = ("description", "examples")


def read_codebook(path: Path) -> dict[str, Label]:
    with open_sheet(path, expect=("label", "name")) as sheet:
        codes = [sheet.column("label"), sheet.find("parent")]
        texts = [sheet.column("name"), *map(sheet.find, _WORDS)]
        batch = sheet.read()
    columns = [*map(batch.codes, codes), *(strings_or_blank(batch, at) for at in texts)]
    labels: dict[str, Label] = {}
    rows: dict[str, int] = {}
    for row, label, parent, name, *words in zip(batch.rows, *columns, strict=True):
        if not label and (name or parent or any(words)):
            raise InputError(f"{path}, row {row}: the label is blank. Fill it in, or drop the row.")
        if label in labels:
            raise InputError(
                f"{path}: rows {rows[label]} and {row} both define {label!r}. Keep one"
                + (f", or rename one: {label}.0 is read as {label}." if label.isdigit() else ".")
            )
        if label:
            description = "\n".join(filter(None, words))
            labels[label] = Label(
                label=label, name=name or label, parent=parent or None, description=description
            )
            rows[label] = row
    for entry in labels.values():
        if entry.parent and entry.parent not in labels:
            raise InputError(
                f"{path}, row {rows[entry.label]}: the parent {entry.parent!r} has no row. Add one."
            )
    if not labels:
        raise InputError(f"{path} lists no labels. Add a row for each.")
    try:
        LabelSet(list(labels.values()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return labels
