"""Turns labels' descriptions and names into training rows."""

import re
from collections.abc import Iterable
from pathlib import Path

from classmark.labels import Label
from classmark_training.data.rows import Row

# A label's name and description count as one row, and its listed examples as this many in all.
_EXAMPLES_WEIGHT = 2.0
_WORD, _WORD_BREAK = re.compile(r"[^\W\d_]{2}"), re.compile("_|(?<=[a-z])(?=[A-Z][a-z])")


def description_rows(labels: Iterable[Label], views: int) -> list[Row]:
    rows = []
    for entry in labels:
        parts = (part.strip(" .") for part in re.split("[,;\n、，；]", entry.description))
        pieces = list(dict.fromkeys(filter(None, parts)))
        weights = {f"{entry.name}. {entry.description}": 1.0}
        if pieces:
            weights |= dict.fromkeys([entry.name, *pieces], min(1, _EXAMPLES_WEIGHT / len(pieces)))
        rows += [_row(text, entry, views, weight) for text, weight in weights.items()]
    return rows


def name_rows(labels: Iterable[Label], views: int) -> list[Row]:
    """Returns a row for each name that has words, such as `card_arrival` or `CardArrival`."""
    names = ((_WORD_BREAK.sub(" ", entry.name), entry) for entry in labels)
    return [_row(name, entry, views, 1.0) for name, entry in names if _WORD.search(name)]


def _row(text: str, label: Label, views: int, weight: float) -> Row:
    texts = (text, *[""] * (views - 1))
    return Row(texts, (label.label,), Path("codebook"), 0, "description", weight)
