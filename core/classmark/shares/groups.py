"""Counts a sheet's labels in batches, overall and for each value of a column."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from classmark.errors import LimitError
from classmark.labels import Label, LabelSet
from classmark.model import Model
from classmark.shares.counting import Count
from classmark.sheets import open_sheet
from classmark.texts import read_texts, text_indices, text_names

MAX_GROUPS = 1000


def count_sheet(
    model: Model, total: Count, source: Path, text_columns: Sequence[str], by: str | None
) -> tuple[Count, dict[str, Count]]:
    groups: dict[str, Count] = defaultdict(total.fresh)
    with open_sheet(source, expect=text_names(text_columns, model.manifest)) as sheet:
        indices = text_indices(sheet, text_columns, model.manifest)
        column = None if by is None else sheet.column(by, "--by")
        for batch in sheet.batches():
            members = defaultdict(list)
            for at, value in enumerate([] if column is None else batch.codes(column)):
                members[value].append(at)
            if len(groups.keys() | members.keys()) > MAX_GROUPS:
                raise LimitError(
                    f"{source}: the column {by!r} has over {MAX_GROUPS:,} values. "
                    "Give --by a coarser one, such as the year."
                )
            texts = read_texts(batch, indices)
            scores = model.kind.score(texts)
            total.add(scores, texts)
            for value, rows in members.items():
                groups[value].add(scores.take(np.array(rows)), [texts[row] for row in rows])
    # Sort the groups as labels are sorted, with 9 before 10.
    order = LabelSet([Label(label=value, name=value) for value in groups]).ids if groups else []
    return total, {value: groups[value] for value in order}
