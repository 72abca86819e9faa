"""Compares several coders' sheets: measures their agreement and lists the disputed rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from classmark.errors import InputError
from classmark.labels import Label
from classmark.sheets import write_sheet
from classmark_training.data.coder_sheets import (
    DISPUTED,
    Answer,
    agree,
    by_id,
    check_alignment,
    read_answers,
)
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import CHOSEN, ID, RANDOM_KNOWN, Row
from classmark_training.labelling.assignments import check_unfilled
from classmark_training.metrics.agreement import (
    MISSING,
    Measure,
    Table,
    cohens_kappa,
    krippendorffs_alpha,
    measure,
    pairable,
    raw_agreement,
)
from classmark_training.metrics.classification import full_paths
from classmark_training.options import TrainOptions

Coder = Sequence[Answer]
# For each id, every coder's row, or None if it has no label from them.
Matched = dict[str, list[Row | None]]


@dataclass(frozen=True)
class Pair:
    coders: tuple[int, int]  # The sheets' positions, counted from 1.
    n: int
    kappa: Measure


@dataclass(frozen=True)
class Level:
    n: int
    agreement: Measure
    alpha: Measure
    pairs: list[Pair]


def read_coders(sheets: Sequence[Path], options: TrainOptions) -> list[Coder]:
    if len(sheets) < 2 or len({sheet.resolve() for sheet in sheets}) < len(sheets):
        raise InputError("Agreement takes at least two sheets, each given once.")
    coders = [read_answers(sheet, options) for sheet in sheets]
    written: dict[str, dict[str, None]] = defaultdict(dict)
    for answer in (answer for coder in coders for answer in coder if answer.has_id):
        written[answer.stem][answer.id] = None
    return [_with_ids(coder, written) for coder in coders]


def _with_ids(coder: Coder, written: Mapping[str, Mapping[str, None]]) -> Coder:
    """Keeps the labelled rows. One whose id was deleted takes another sheet's id for its text."""
    taken = {answer.id for answer in coder if answer.has_id}
    answers = []
    for answer in (answer for answer in coder if answer.row.path):
        check_alignment(answer, written)
        row_id = answer.id
        if not answer.has_id and answer.stem in written:
            free = (known for known in written[answer.stem] if known not in taken)
            row_id = next(free, answer.row.where)
            taken.add(row_id)
        answers.append(replace(answer, id=row_id))
    return answers


def _matched(coders: Sequence[Coder]) -> Matched:
    matched: Matched = defaultdict(lambda: [None] * len(coders))
    for at, coder in enumerate(coders):
        for row_id, row in by_id(coder).items():
            matched[row_id][at] = row
    return {key: rows for key, rows in matched.items() if sum(map(bool, rows)) >= 2}


def _level(table: Table, seed: int) -> Level:
    table = pairable(table)
    pairs = []
    for a, b in combinations(range(table.shape[1]), 2):
        both = pairable(table[:, [a, b]])
        pairs.append(Pair((a + 1, b + 1), len(both), measure(cohens_kappa, both, seed)))
    raw, alpha = (measure(one, table, seed) for one in (raw_agreement, krippendorffs_alpha))
    return Level(len(table), raw, alpha, pairs)


def levels(coders: Sequence[Coder], codebook: Mapping[str, Label] | None, seed: int) -> list[Level]:
    """Measures agreement at each level, from the top. Labels that came pre-filled do not count."""
    matched = _matched([[one for one in coder if one.mark != RANDOM_KNOWN] for coder in coders])
    cells = [row for rows in matched.values() for row in rows]
    # `assemble` rejects misspelt labels. It skips blank texts, so give each row a placeholder.
    given = [replace(row, views=("text",)) for row in cells if row]
    if not given:
        return []
    labels = assemble(given, codebook, fewest_labels=0).labels
    paths = full_paths([row.path for row in given], labels)
    table = np.full((len(cells), max(map(len, paths))), MISSING)
    for at, path in zip(np.flatnonzero(list(map(bool, cells))), paths, strict=True):
        table[at, : len(path)] = [labels.index[label] for label in path]
    return [_level(level.reshape(-1, len(coders)), seed) for level in table.T]


def disputes(coders: Sequence[Coder]) -> Matched:
    """Returns the rows whose labels conflict. A label does not conflict with its ancestor."""
    return {
        row_id: rows
        for row_id, rows in _matched(coders).items()
        if not all(agree(a, b) for a, b in combinations(filter(None, rows), 2))
    }


def write_disputes(
    output: Path, disputed: Matched, coders: int, inputs: Sequence[Path], options: TrainOptions
) -> None:
    said = [f"classmark_coder_{number}" for number in range(1, coders + 1)]
    header = [*options.text_columns, *options.label_columns, *said, CHOSEN, ID]
    lines = []
    for row_id, rows in disputed.items():
        blank = ("",) * len(options.text_columns)
        views = next((row.views for row in rows if row and row.text.strip()), blank)
        labels = [" > ".join(row.path) if row else None for row in rows]
        lines.append([*views, *(None for _ in options.label_columns), *labels, DISPUTED, row_id])
    with write_sheet(output, header, inputs) as writer:
        check_unfilled(output, options)
        if lines:
            writer.write(list(zip(*lines, strict=True)))
