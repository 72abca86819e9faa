"""Several labels in one cell, or in one item of feedback."""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

import orjson

from classmark.sheets.cells import as_code, as_texts

Shape = TypeVar("Shape")


def encode(labels: Iterable[str]) -> str:
    """Returns a set as a sorted JSON list, so that equal sets are equal strings."""
    return orjson.dumps(sorted(set(labels))).decode()


def parse_json(text: str, shape: type[Shape]) -> Shape | None:
    """Returns the JSON list or object that a text holds, or None if it holds no such thing."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(found := orjson.loads(text), shape):
            return found
    return None


def as_list(cell: str) -> list[str] | None:
    """Returns the labels of a JSON list, which is how a sheet gives a cell that holds a list."""
    if (listed := parse_json(cell, list)) is None:
        return None
    return [label.strip() for label in as_texts(listed) if label.strip()]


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
