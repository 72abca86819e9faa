"""A master file, and the sheets that coders hand back, round after round.

A row's id is a hash of its text, so it outlives sorting and new rows and columns. Copies of one
text are numbered. Nothing but their order tells them apart, so a label may move between them.
"""

import hashlib
import heapq
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from classmark.errors import InputError
from classmark.texts import read_texts
from classmark_training.options import TrainOptions
from classmark_training.tables import (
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

log = logging.getLogger(__name__)


def _stem(text: str) -> str:
    return f"row-{fingerprint(text)}"


def _numbered(stem: str, number: int) -> str:
    return f"{stem}-{number}"


def _stem_of(row_id: str) -> str:
    return row_id.rpartition("-")[0]


def row_ids(texts: Sequence[str], settled: Mapping[int, str] | None = None) -> list[str]:
    """`settled` has the ids that sheets have already tied to rows."""
    settled = settled or {}
    taken = set(settled.values())
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def fresh(stem: str) -> str:
        return next(new for n in numbers[stem] if (new := _numbered(stem, n)) not in taken)

    return [settled.get(at) or fresh(_stem(text)) for at, text in enumerate(texts)]


@dataclass(frozen=True)
class Master:
    """The master file's rows in order, with the sheets' labels merged in."""

    file: Path
    rows: list[Row]
    _settled: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def ids(self) -> list[str]:
        return row_ids([row.text for row in self.rows], self._settled)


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
    answers: dict[str, Row] = {}
    for row_id, answer in (pair for sheet in sheets for pair in _read_answers(sheet, options)):
        if answer.path:
            _check_id(row_id, answer, copies, file)
        answers[row_id] = _joined(answers[row_id], answer) if row_id in answers else answer
    settled = {at: row_id for row_id, at in places.items()}
    for row_id, answer in sorted(answers.items(), key=lambda pair: not pair[1].path):
        every = copies.get(_stem_of(row_id), [])
        if free := [places[row_id]] if row_id in places else _preferred(row_id, every, settled):
            at = next((at for at in free if _agree(rows[at], answer)), free[0])
            rows[at], settled[at] = _joined(rows[at], answer), row_id
        elif answer.path:  # A copy of the text has left the master since.
            at = next((at for at in every if _agree(rows[at], answer)), every[0])
            rows[at] = _joined(rows[at], answer)
    return Master(file, rows, settled)


def _pasted_ids(file: Path, rows: Sequence[Row], options: TrainOptions) -> dict[str, int]:
    """The places of the ids that the master holds itself, where they still fit their texts."""
    with open_table(file, options.text_columns, options.label_columns) as sheet:
        index = sheet.find(ID)
        cells = [] if index is None else strings_or_blank(sheet.read(), index)
    return {
        cell: at for at, cell in enumerate(cells) if cell and _stem_of(cell) == _stem(rows[at].text)
    }


def _read_answers(file: Path, options: TrainOptions) -> list[tuple[str, Row]]:
    """A sheet's rows by id. Where the id was deleted, the text stands in for it."""
    with open_table(file, options.text_columns, options.label_columns) as sheet:
        labels = [sheet.column(name, "--label-column") for name in options.label_columns]
        found = [at for at in map(sheet.find, options.text_columns) if at is not None]
        batch = sheet.read()
        whole = len(found) == len(options.text_columns)
        texts = read_texts(batch, found) if whole else [""] * len(batch)
        written = strings_or_blank(batch, sheet.find(ID))
        ids = row_ids(texts, {at: cell.lower() for at, cell in enumerate(written) if cell})
        paths = read_paths(batch, labels)
        origins = read_origins(sheet, batch, paths, ids)
        if sheet.find(CHOSEN) is None:
            log.info("%s has no column %s, so its rows train but are not scored", file, CHOSEN)
    answers = []
    for at, number in enumerate(batch.rows):
        origin: Origin = "random" if origins[at] == "random" else "active"
        answer = Row((texts[at],), paths[at], file, number, origin)
        if answer.path and not written[at] and not answer.text.strip():
            raise InputError(
                f"{answer.where} has a label, but neither a {ID} nor a text. Put one of them back."
            )
        # A random row that was left blank says nothing of a label that it gets some other way.
        if answer.path or (origin == "active" and written[at]):
            answers.append((ids[at], answer))
    return answers


def _check_id(row_id: str, answer: Row, copies: Mapping[str, object], master: Path) -> None:
    if _stem_of(row_id) not in copies:
        raise InputError(
            f"{answer.where}: no row of {master} has the id {row_id[:40]!r}. An id follows its "
            "row's text, so use the master and the --text-column that the sheet was made from. If "
            f"the text was edited since, copy it to the sheet and clear the {ID}, or drop the row."
        )
    if answer.text.strip() and (own := _stem(answer.text)) != _stem_of(row_id) and own in copies:
        raise InputError(
            f"{answer.where}: its {ID} and its text belong to different rows of {master}. Undo "
            f"any sorting that left out a column, or delete {ID} to match the rows by their texts."
        )


def _preferred(row_id: str, copies: Sequence[int], settled: Mapping[int, str]) -> list[int]:
    """The copies that no other id has taken, with the id's own place first."""
    number = row_id.rpartition("-")[2]
    own = [at for n, at in enumerate(copies, 1) if str(n) == number]
    return [at for at in (*own, *copies) if at not in settled]


def _agree(first: Row, second: Row) -> bool:
    """One may go deeper than the other, or be blank."""
    return all(a == b for a, b in zip(first.path, second.path, strict=False))


def _joined(row: Row, answer: Row) -> Row:
    if not _agree(row, answer):
        raise InputError(
            f"{answer.where} has the label {' > '.join(answer.path)!r}, but {row.where} has "
            f"{' > '.join(row.path)!r} for the same row. Make them agree, or clear one."
        )
    # An error in a label should point to where that label was typed.
    typed = answer if len(answer.path) > len(row.path) else row
    if not typed.path:
        return row
    origin = "random" if "random" in (row.origin, answer.origin) else answer.origin
    return replace(typed, views=row.views, origin=origin)


def random_rows(master: Master, size: int, seed: int) -> list[int]:
    """The next rows of one shuffle of the whole file, so that all audits add up to one sample.

    Repeated texts and labelled rows stay in: without them the sample would lean to the rare texts,
    and to the easy ones that active rounds leave behind.
    """
    rows, ids = master.rows, master.ids
    left = (at for at, row in enumerate(rows) if row.text.strip() and row.origin != "random")
    return heapq.nsmallest(
        size, left, key=lambda at: hashlib.sha256(f"{seed} {ids[at]}".encode()).digest()
    )
