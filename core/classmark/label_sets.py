"""Several labels in one cell, or in one item of feedback."""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress

import orjson

from classmark.sheets.cells import as_code, as_texts


def encode(labels: Iterable[str]) -> str:
    """The one spelling of a set, so that equal sets are equal strings."""
    return orjson.dumps(sorted(set(labels))).decode()


def as_list(cell: str) -> list[str] | None:
    """The labels of a JSON list, which is also how a sheet gives a cell that holds a list."""
    if cell.startswith("["):
        with suppress(orjson.JSONDecodeError):
            return [label.strip() for label in as_texts(orjson.loads(cell)) if label.strip()]
    return None


def members(label: str, known: Container[str]) -> list[str]:
    """The labels that a stored answer names: itself, a JSON list's items or an object's keys."""
    if label.startswith("{") and label not in known:
        with suppress(orjson.JSONDecodeError):
            return list(orjson.loads(label))
    listed = None if label in known else as_list(label)
    return [label] if listed is None else listed


def split_cells(cells: Sequence[str], known: Container[str] = ()) -> list[list[str]]:
    """A column's separator is the first of ; | and , that it holds. A known label stays whole."""
    lists = [[cell] if cell in known else as_list(cell) for cell in cells]
    rest = "".join(cell for cell, listed in zip(cells, lists, strict=True) if listed is None)
    separator = next((mark for mark in ";|," if mark in rest), ";")
    parts = (
        cell.split(separator) if listed is None else listed
        for cell, listed in zip(cells, lists, strict=True)
    )
    return [[label for part in own if (label := spelt(part, known))] for own in parts]


def spelt(cell: str, known: Container[str]) -> str:
    """The label that a cell names. A known one is taken as it is written."""
    return next((label for label in (cell, cell.strip()) if label in known), None) or as_code(cell)
