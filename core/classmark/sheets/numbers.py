"""Parses a column of numbers, inferring from all its cells whether decimals use "." or ","."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from classmark.sheets.cells import as_text

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."}
# The thousands separators allowed with each decimal mark. Swiss sheets use an apostrophe.
_GROUPED = {
    ".": re.compile(r"([-+]?[1-9]\d{0,2}(?:[,\s'\u2019]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"([-+]?[1-9]\d{0,2}(?:[.\s'\u2019]\d{3})+)(,\d*)?"),
}


class NumberError(ValueError):
    """The cell at index `at` is invalid. The caller adds the row number and the advice."""

    def __init__(self, at: int, fault: str) -> None:
        super().__init__(fault)
        self.at = at


def read_numbers(cells: Sequence[Any]) -> list[float | None]:
    """Parses cells that all use one decimal mark. A missing value becomes None."""
    points = _read(cells, ".")
    if len(points) == len(cells) and not any(type(cell) is str and "," in cell for cell in cells):
        return points
    commas = _read(cells, ",")
    if len(points) == len(commas) == len(cells):
        at = next(at for at, cell in enumerate(cells) if type(cell) is str and "," in cell)
        raise NumberError(at, f"has a comma that may mark decimals or thousands ({cells[at]})")
    best = max(points, commas, key=len)
    if (at := len(best)) < len(cells):
        alone = _read([cells[at]], ".") or _read([cells[at]], ",")
        raise NumberError(at, "changes the decimal mark" if alone else "is not a number")
    return best


def _read(cells: Sequence[Any], mark: str) -> list[float | None]:
    """The values up to the first cell that this decimal mark does not fit."""
    values = []
    with suppress(ValueError):
        for cell in cells:
            # A cell that is already numeric is always rendered with a point.
            values.append(_number(as_text(cell), mark if type(cell) is str else "."))
    return values


def _number(text: str, mark: str) -> float | None:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if text.casefold() in _MISSING:
        return None
    if grouped := _GROUPED[mark].fullmatch(text):
        text = re.sub(r"[^-\d]", "", grouped[1]) + (grouped[2] or "")
    if "_" in text or (mark == "," and "." in text):
        raise ValueError(text)
    return float(text.replace(mark, "."))
