"""Puts a Python caller's columns into the table that a command would read from a file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from classmark.errors import InputError
from classmark.interop.columns import as_column, as_table, as_text_list, is_table
from classmark.sheets.memory import MemoryTable

Table = dict[str, list[Any]]


def text_columns(texts: Any, names: Sequence[str], argument: str = "texts") -> Table:
    """A column of texts. A table is taken only if `names` says which of its columns hold them."""
    if is_table(texts) and names:
        return as_table(texts, argument, names)
    if len(names) > 1:
        raise InputError(
            f"With several `text_columns`, `{argument}` must be a table that has them."
        )
    return {(*names, "text")[0]: as_text_list(as_column(texts, argument), argument)}


def label_columns(labels: Any, name: str) -> Table:
    """A table's columns, or else one column called `name`."""
    if is_table(labels):
        return as_table(labels, "labels")
    cells = as_column(labels, "labels")
    if _are_indicators(cells):
        raise InputError(
            "`labels` has a 0 or a 1 for each label. Give each text's labels by name instead, "
            'as in [["wheat", "corn"], ["oil"]].'
        )
    return {name: cells}


def _are_indicators(cells: list[Any]) -> bool:
    """Whether the cells are rows of 0 and 1, all of one length, as a binarizer gives them."""
    rows = [cell for cell in cells if cell is not None]
    if not rows or not all(isinstance(row, list) for row in rows):
        return False
    lengths = {len(row) for row in rows}
    return len(lengths) == 1 < max(lengths) and all(x in (0, 1) for row in rows for x in row)


def joined(name: str, **arguments: Table) -> MemoryTable:
    """The arguments' columns side by side. Errors about its rows call it `name`."""
    lengths = {
        (argument, len(cells)) for argument, own in arguments.items() for cells in own.values()
    }
    if len({length for _, length in lengths}) > 1:
        found = ", ".join(f"`{argument}` has {length:,}" for argument, length in sorted(lengths))
        raise InputError(f"The columns must have as many rows as each other, but {found}.")
    columns: Table = {}
    for own in arguments.values():
        columns = own | columns
    return MemoryTable.of(f"`{name}`", columns)


def file_or_table(source: Any, argument: str) -> Path | None:
    """An argument that may be a file's path, a DataFrame or a dict of columns."""
    if source is None or isinstance(source, str | PathLike):
        return None if source is None else Path(source)
    if not is_table(source):
        raise InputError(f"`{argument}` must be a file's path, a DataFrame or a dict of columns.")
    return joined(argument, **{argument: as_table(source, argument)})


def codebook_table(codebook: Any) -> Path | None:
    """As `file_or_table`, or a dict of each label's description."""
    if isinstance(codebook, Mapping) and all(isinstance(x, str) for x in codebook.values()):
        labels = list(codebook)
        codebook = {"label": labels, "name": labels, "description": list(codebook.values())}
    return file_or_table(codebook, "codebook")


def text_tables(texts: Any, names: Sequence[str], argument: str) -> list[Path]:
    """Texts without labels, given as a column, a table or a file's path."""
    if texts is None or isinstance(texts, str | PathLike):
        return [] if texts is None else [Path(texts)]
    return [joined(argument, **{argument: text_columns(texts, names, argument)})]
