"""Codes a whole sheet, a batch at a time: one row out for each row in."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from classmark.model import Model
from classmark.replies import USUAL, Rule
from classmark.sheets import open_sheet, write_sheet
from classmark.texts import read_texts, text_indices

Columns = dict[str, Sequence[Any]]


def free_names(wanted: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Names for added columns. One that the sheet already has gets a number, so nothing is lost."""
    used = {name.strip().casefold() for name in taken}
    names = []
    for name in wanted:
        tries = (name if n == 1 else f"{name}_{n}" for n in range(1, len(used) + 2))
        names.append(next(free for free in tries if free.casefold() not in used))
    return names


def coded_columns(model: Model, texts: Sequence[str], rule: Rule = USUAL) -> Columns:
    labels, scores = model.label_set, model.kind.score(texts)
    nodes, shares, review = model.replies.decide(scores, rule)

    def if_known(values: Any) -> Any:
        return np.where(scores.known, np.asarray(values, object), np.array(None)).tolist()

    # Node -1, where a path has ended, picks the None at the end.
    ids, names = (np.array([*words, None], object) for words in (labels.ids, labels.names))
    columns: Columns = {
        "predicted_label": if_known(ids[nodes]),
        "predicted_name": if_known(names[nodes]),
        "probability": if_known(shares),
        "review": (~scores.known | review).tolist(),
    }
    for depth in range(labels.depth if labels.depth > 1 else 0):
        columns[f"predicted_level_{depth + 1}"] = if_known(ids[labels.path_table[nodes, depth]])
    if model.manifest.task == "distribution":
        rounded = scores.probabilities.astype(np.float64).round(6)
        columns |= {
            f"share_{label}": if_known(rounded[:, at]) for at, label in enumerate(labels.ids)
        }
    if model.extras:
        columns |= _extra_columns(model.extras(texts, scores))
    return {**columns, "model_version": [model.version] * len(texts)}


def _extra_columns(extras: list[dict[str, Any]]) -> Columns:
    if "labels" in extras[0]:
        joined = [";".join(extra["labels"]) for extra in extras]
        return {"review": [extra["review"] for extra in extras], "predicted_labels": joined}
    names = extras[0]["categories"]
    return {f"share_{name}": [extra["categories"][name] for extra in extras] for name in names}


def code_sheet(
    model: Model, source: Path, target: Path, text_columns: Sequence[str] = (), rule: Rule = USUAL
) -> Iterator[Columns]:
    """Yields each batch's added columns. The output appears once the last has been taken."""
    with open_sheet(source, expect=text_columns or ["text"]) as sheet:
        indices = text_indices(sheet, text_columns, model.manifest)
        added = free_names(list(coded_columns(model, [""])), sheet.columns)
        with write_sheet(target, [*sheet.columns, *added], inputs=[source]) as writer:
            for batch in filter(len, sheet.batches()):
                coded = coded_columns(model, read_texts(batch, indices), rule)
                writer.write([*map(batch.cells, range(len(sheet.columns))), *coded.values()])
                yield coded
