"""Merges the sheets that coders hand back into the master file's rows.

A row's id is a hash of its text (the stem) and a copy number, so it survives sorting and new rows
or columns. Copies of a text differ only in their order, so a label may move between them.
"""

import hashlib
import heapq
import logging
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from classmark.errors import InputError
from classmark_training.data.rows import (
    CHOSEN,
    ID,
    Origin,
    Row,
    fingerprint,
    open_table,
    read_origins,
    read_paths,
    read_rows,
    strings_or_blank,
)
from classmark_training.options import TrainOptions

log = logging.getLogger(__name__)

# Marks a row that resolves a disagreement between coders. Its label overrules theirs.
DISPUTED = "disputed"


def _stem(text: str) -> str:
    return f"row-{fingerprint(text)}"


def _stem_of(row_id: str) -> str:
    return row_id.rpartition("-")[0]


def row_ids(texts: Sequence[str], assigned: Mapping[int, str] | None = None) -> list[str]:
    """Returns an id for each text. `assigned` holds those already fixed, by position."""
    assigned = assigned or {}
    taken = set(assigned.values())
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def fresh(stem: str) -> str:
        return next(new for n in numbers[stem] if (new := f"{stem}-{n}") not in taken)

    return [assigned.get(at) or fresh(_stem(text)) for at, text in enumerate(texts)]


@dataclass(frozen=True)
class Answer:
    id: str
    row: Row
    mark: str
    has_id: bool  # Otherwise the id was made from the text.

    @property
    def stem(self) -> str:
        return _stem_of(self.id)


@dataclass(frozen=True)
class Master:
    """The master file's rows in order, with the sheets' labels merged in."""

    file: Path
    rows: list[Row]
    _assigned: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def ids(self) -> list[str]:
        return row_ids([row.text for row in self.rows], self._assigned)


def read_master(
    file: Path, sheets: Sequence[Path], options: TrainOptions, need_labels: bool = False
) -> Master:
    rows = read_rows(file, options.text_columns, options.label_columns, need_labels=need_labels)
    places = _pasted_ids(file, rows, options)
    if not sheets:
        return Master(file, rows, {at: row_id for row_id, at in places.items()})
    copies: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        copies[_stem(row.text)].append(at)
    given = [answer for sheet in sheets for answer in read_answers(sheet, options, training=True)]
    for one in given:
        if one.row.path:
            _check_id(one, copies, file)
    verdicts = by_id(one for one in given if one.mark == DISPUTED and one.row.path)
    for at, one in enumerate(given):
        if one.id in verdicts:
            given[at] = replace(one, row=replace(verdicts[one.id], origin=one.row.origin))
    answers = by_id(given)
    assigned = {at: row_id for row_id, at in places.items()}
    for row_id, answer in sorted(answers.items(), key=lambda pair: not pair[1].path):
        every = copies.get(_stem_of(row_id), [])
        if free := [places[row_id]] if row_id in places else _free_copies(row_id, every, assigned):
            at = next((at for at in free if agree(rows[at], answer)), free[0])
            if row_id in verdicts and not agree(rows[at], answer):
                rows[at] = replace(rows[at], path=())
            rows[at], assigned[at] = _merged(rows[at], answer), row_id
        elif answer.path:  # A copy of the text has left the master since.
            at = next((at for at in every if agree(rows[at], answer)), every[0])
            rows[at] = _merged(rows[at], answer)
    return Master(file, rows, assigned)


def by_id(answers: Iterable[Answer]) -> dict[str, Row]:
    """Merges the answers that have the same id. Raises if their labels conflict."""
    rows: dict[str, Row] = {}
    for one in answers:
        rows[one.id] = _merged(rows[one.id], one.row) if one.id in rows else one.row
    return rows


def _pasted_ids(file: Path, rows: Sequence[Row], options: TrainOptions) -> dict[str, int]:
    """Maps each id in the master's own id column to its row, if the id still matches the text."""
    with open_table(file, options.text_columns, options.label_columns) as sheet:
        index = sheet.find(ID)
        cells = [] if index is None else strings_or_blank(sheet.read(), index)
    return {
        cell: at for at, cell in enumerate(cells) if cell and _stem_of(cell) == _stem(rows[at].text)
    }


def read_answers(file: Path, options: TrainOptions, training: bool = False) -> list[Answer]:
    """Reads a coder's sheet. A row whose id was deleted gets one made from its text."""
    with open_table(file, options.text_columns, options.label_columns) as sheet:
        labels = [sheet.column(name, "--label-column") for name in options.label_columns]
        found = [at for at in map(sheet.find, options.text_columns) if at is not None]
        batch = sheet.read()
        whole = len(found) == len(options.text_columns)
        views = [*zip(*map(batch.strings, found), strict=True)] if whole else [("",)] * len(batch)
        texts = ["\n".join(view) for view in views]
        marks = [mark.casefold() for mark in strings_or_blank(batch, sheet.find(CHOSEN))]
        written = strings_or_blank(batch, sheet.find(ID))
        ids = row_ids(texts, {at: cell.lower() for at, cell in enumerate(written) if cell})
        paths = read_paths(batch, labels)
        origins = read_origins(sheet, batch, paths, ids)
        if training and sheet.find(CHOSEN) is None:
            log.info("%s has no column %s, so its rows train but are not scored", file, CHOSEN)
    answers = []
    for at, number in enumerate(batch.rows):
        origin: Origin = "random" if origins[at] == "random" else "active"
        answer = Row(views[at], paths[at], file, number, origin)
        if answer.path and not written[at] and not answer.text.strip():
            raise InputError(
                f"{answer.where} has a label, but neither a {ID} nor a text. Put one of them back."
            )
        # Skip blank random rows, or a label added later by other means would count as random.
        if answer.path or (origin == "active" and written[at]):
            answers.append(Answer(ids[at], answer, marks[at], bool(written[at])))
    return answers


def _check_id(answer: Answer, stems: Container[str], master: Path) -> None:
    if answer.stem not in stems:
        raise InputError(
            f"{answer.row.where}: no row of {master} has the id {answer.id[:40]!r}. An id follows "
            "its row's text, so use the master and the --text-column that the sheet was made from. "
            f"If the text was edited since, copy it to the sheet and clear the {ID}, or drop the "
            "row."
        )
    check_alignment(answer, stems)


def check_alignment(answer: Answer, stems: Container[str]) -> None:
    text = answer.row.text
    if text.strip() and (own := _stem(text)) != answer.stem and own in stems:
        raise InputError(
            f"{answer.row.where}: its {ID} and its text belong to different rows. Undo any "
            f"sorting that left out a column, or delete {ID} to match the rows by their texts."
        )


def _free_copies(row_id: str, copies: Sequence[int], assigned: Mapping[int, str]) -> list[int]:
    """Returns the copies that no other id has taken, starting with the one that the id numbers."""
    number = row_id.rpartition("-")[2]
    own = [at for n, at in enumerate(copies, 1) if str(n) == number]
    return [at for at in (*own, *copies) if at not in assigned]


def agree(first: Row, second: Row) -> bool:
    """Whether two rows' labels are compatible: equal, or one is blank or the other's ancestor."""
    return all(a == b for a, b in zip(first.path, second.path, strict=False))


def _merged(row: Row, answer: Row) -> Row:
    if not agree(row, answer):
        raise InputError(
            f"{answer.where} has the label {' > '.join(answer.path)!r}, but {row.where} has "
            f"{' > '.join(row.path)!r} for the same row. Make them agree, or clear one. Or list "
            "every such row with classmark agreement SHEET SHEET --output FILE, fill in its "
            "labels, and add it with --labels."
        )
    # An error in a label should point to where that label was typed.
    typed = answer if len(answer.path) > len(row.path) else row
    if not typed.path:
        return row
    origin = "random" if "random" in (row.origin, answer.origin) else answer.origin
    return replace(typed, views=row.views, origin=origin)


def random_rows(master: Master, size: int, seed: int) -> list[int]:
    """Returns the next rows of one fixed shuffle, so that successive audits form one sample.

    Repeated texts and labelled rows can be drawn. Leaving them out would bias the sample towards
    rare texts, and towards the easy ones that active learning leaves behind.
    """
    rows, ids = master.rows, master.ids
    left = (at for at, row in enumerate(rows) if row.text.strip() and row.origin != "random")
    return heapq.nsmallest(
        size, left, key=lambda at: hashlib.sha256(f"{seed} {ids[at]}".encode()).digest()
    )
