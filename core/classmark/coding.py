"""Codes a whole sheet, a batch at a time: one row out for each row in."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from classmark.model import Model
from classmark.sheets import open_sheet, write_sheet
from classmark.texts import read_texts, text_indices


def free_names(wanted: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Names for added columns. One that the sheet already has gets a number, so nothing is lost."""
    used = {name.strip().casefold() for name in taken}
    names = []
    for name in wanted:
        tries = (name if n == 1 else f"{name}_{n}" for n in range(1, len(used) + 2))
        names.append(next(free for free in tries if free.casefold() not in used))
    return names


def coded_columns(model: Model, texts: Sequence[str]) -> dict[str, Sequence[Any]]:
    labels, scores = model.label_set, model.kind.score(texts)
    nodes, shares, review = model.replies.decide(scores)
    # Node -1, for no label or a path that has ended, picks the None at the end.
    ids, names = (np.array([*words, None], object) for words in (labels.ids, labels.names))
    best = np.where(scores.known, nodes, -1)
    columns = {
        "predicted_label": ids[best],
        "predicted_name": names[best],
        "probability": np.where(scores.known, shares.astype(object), np.array(None)),
        "review": ~scores.known | review,
    }
    for depth in range(labels.depth if labels.depth > 1 else 0):
        columns[f"predicted_level_{depth + 1}"] = ids[
            np.where(scores.known, labels.path_table[best, depth], -1)
        ]
    columns["model_version"] = np.full(len(texts), model.version, object)
    return {name: column.tolist() for name, column in columns.items()}


def code_sheet(
    model: Model, source: Path, target: Path, text_columns: Sequence[str] = ()
) -> Iterator[dict[str, Sequence[Any]]]:
    """Yields each batch's added columns. The output appears once the last has been taken."""
    with open_sheet(source, expect=text_columns or ["text"]) as sheet:
        indices = text_indices(sheet, text_columns, model.manifest)
        added = free_names(list(coded_columns(model, [])), sheet.columns)
        with write_sheet(target, [*sheet.columns, *added], inputs=[source]) as writer:
            for batch in sheet.batches():
                coded = coded_columns(model, read_texts(batch, indices))
                writer.write([*map(batch.cells, range(len(sheet.columns))), *coded.values()])
                yield coded
