"""Turns a caller's column or table into plain Python lists, by position and whatever its index."""

from collections.abc import Iterable, Mapping
from typing import Any

from classmark.errors import InputError

# How Arrow, Polars and pandas, and NumPy give a column's values as Python's own.
_TO_LIST = ("to_pylist", "to_list", "tolist")
_PANDAS_MISSING = ("NAType", "NaTType")


def is_table(value: object) -> bool:
    """Whether it is a DataFrame, an Arrow table or a dict."""
    kind = type(value)
    return isinstance(value, Mapping) or hasattr(kind, "columns") or hasattr(kind, "column_names")


def as_table(table: Any, argument: str, names: Iterable[str] = ()) -> dict[str, list[Any]]:
    """A table's columns: those in `names`, or else all of them."""
    keys = table if isinstance(table, Mapping) else getattr(table, "column_names", None)
    known = {str(key): key for key in (table.columns if keys is None else keys)}
    for name in (names := list(names)):
        if name not in known:
            raise InputError(f"`{argument}` has no column {name!r}. It has {list(known)[:30]}.")
    return {name: as_column(table[known[name]], f"{argument}[{name!r}]") for name in names or known}


def as_column(values: Any, argument: str) -> list[Any]:
    """A sequence's values, with None for each that is missing. Errors name `argument`."""
    kind = type(values).__name__
    if is_table(values):
        raise InputError(
            f"`{argument}` is a whole {kind}. Give a list or one column, as in table['text']."
        )
    if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"`{argument}` must be a list, an array or a column. Its type is {kind}.")
    if (dimensions := getattr(values, "ndim", 1)) != 1:
        raise InputError(f"`{argument}` has {dimensions} dimensions. Give one column.")
    to_list = next((getattr(values, name) for name in _TO_LIST if hasattr(values, name)), None)
    cells = list(to_list() if to_list else values)
    return cells if set(map(type, cells)) <= {str} else list(map(as_python, cells))


def as_python(value: Any) -> Any:
    """One value as Python's own type, or None if it is missing. A collection becomes a list."""
    if type(value).__name__ in _PANDAS_MISSING:
        return None
    for name in (*_TO_LIST, "as_py"):
        if hasattr(value, name):
            value = getattr(value, name)()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return list(map(as_python, value))
    return None if isinstance(value, float) and value != value else value


def as_text_list(texts: Any, argument: str = "texts") -> list[str]:
    """One text or a column of them, as a list. A missing text becomes blank."""
    if isinstance(texts, str):
        return [texts]
    cells = as_column(texts, argument)
    if set(map(type, cells)) <= {str}:
        return cells
    for at, cell in enumerate(cells):
        if not isinstance(cell, str | None):
            raise InputError(f"`{argument}[{at}]` is of type {type(cell).__name__}, not str.")
    return [cell or "" for cell in cells]
