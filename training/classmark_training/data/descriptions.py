"""Turns a codebook's label descriptions into training rows."""

import re
from collections.abc import Iterable
from pathlib import Path

from classmark.labels import Label
from classmark_training.data.rows import Row

# A label's name and description count as one row, and its listed examples as this many in all.
_EXAMPLES_WEIGHT = 2.0


def description_rows(labels: Iterable[Label], views: int) -> list[Row]:
    rows = []
    for entry in labels:
        parts = (part.strip(" .") for part in re.split("[,;\n、，；]", entry.description))
        pieces = list(dict.fromkeys(filter(None, parts)))
        weights = {f"{entry.name}. {entry.description}": 1.0}
        if pieces:
            weights |= dict.fromkeys([entry.name, *pieces], min(1, _EXAMPLES_WEIGHT / len(pieces)))
        for text, weight in weights.items():
            texts = (text, *[""] * (views - 1))
            rows.append(Row(texts, (entry.label,), Path("codebook"), 0, "description", weight))
    return rows
