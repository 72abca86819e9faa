"""Assigns the picked rows to coders, and writes each coder's sheet."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from classmark.errors import InputError
from classmark.sheets import write_sheet
from classmark_training.data.coder_sheets import Master, random_rows
from classmark_training.data.rows import (
    CHOSEN,
    ID,
    RANDOM,
    RANDOM_KNOWN,
    open_table,
    strings_or_blank,
)
from classmark_training.labelling.selection import Pick
from classmark_training.options import TrainOptions

GUESSES = ("classmark_guess", "classmark_guess_name")


def at_random(master: Master, count: int, seed: int) -> list[Pick]:
    drawn = random_rows(master, count, seed)
    return [Pick(at, RANDOM_KNOWN if master.rows[at].path else RANDOM) for at in drawn]


def assign_to_coders(
    picks: Sequence[Pick], coders: int, overlap: float, seed: int
) -> list[list[Pick]]:
    """Divides the picks among the coders. The fraction `overlap` of them goes to every coder.

    The shared rows are a random sample, and a coder cannot tell which they are.
    """
    if coders == 1:
        return [list(picks)]
    rng = random.Random(seed)
    known = [pick for pick in picks if pick.reason == RANDOM_KNOWN]
    blank = [pick for pick in picks if pick.reason != RANDOM_KNOWN]
    rng.shuffle(blank)
    shared = max(1, round(overlap * len(blank))) if overlap else 0
    assigned = [blank[:shared] + (blank[shared:] + known)[at::coders] for at in range(coders)]
    return [rng.sample(own, len(own)) for own in assigned]


def sheet_names(output: Path, coders: int) -> list[Path]:
    """Names each coder's file: round1.csv.gz gives round1-coder1.csv.gz, and so on."""
    if coders == 1:
        return [output]
    ending = "".join(output.suffixes[-2:]) if output.suffix.lower() == ".gz" else output.suffix
    stem = output.name.removesuffix(ending)
    return [output.with_name(f"{stem}-coder{n}{ending}") for n in range(1, coders + 1)]


@contextmanager
def coding_sheet(
    output: Path, master: Master, options: TrainOptions, inputs: Sequence[Path], guesses: bool
) -> Iterator[Callable[[Sequence[Pick]], None]]:
    """Opens a coder's sheet, and yields a function that writes picks to it."""
    with open_table(master.file, options.text_columns, options.label_columns) as sheet:
        ours = set(map(sheet.find, (ID, CHOSEN, *GUESSES)))
        kept = [index for index in range(len(sheet.columns)) if index not in ours]
        levels = list(map(sheet.find, options.label_columns))
        added = [name for name in options.label_columns if sheet.find(name) is None]
        names = [*(sheet.columns[index] for index in kept), *added]
        places = [
            names.index(name) if index is None else kept.index(index)
            for name, index in zip(options.label_columns, levels, strict=True)
        ]
        header = [*names, *(GUESSES if guesses else ()), CHOSEN, ID]
        batch = sheet.read()

    def columns(picks: Sequence[Pick]) -> list[list[Any]]:
        cells = [[column[p.index] for p in picks] for column in map(batch.cells, kept)]
        cells += [[] for _ in added]
        paths = [master.rows[p.index].path for p in picks]
        for level, place in enumerate(places):
            cells[place] = [path[level] if level < len(path) else None for path in paths]
        if guesses:
            cells += [[p.guess for p in picks], [p.name for p in picks]]
        return [*cells, [p.reason for p in picks], [master.ids[p.index] for p in picks]]

    with write_sheet(output, header, [master.file, *inputs]) as writer:
        check_unfilled(output, options)
        yield lambda picks: writer.write(columns(picks))


def check_unfilled(output: Path, options: TrainOptions) -> None:
    """Refuses to overwrite a sheet in which a coder has entered labels."""
    if not output.exists() or not output.stat().st_size:
        return
    with open_table(output, options.text_columns, options.label_columns) as sheet:
        batch = sheet.read()
        labels = strings_or_blank(batch, sheet.find(options.label_columns[0]))
        marks = strings_or_blank(batch, sheet.find(CHOSEN))
    if any(label and mark != RANDOM_KNOWN for label, mark in zip(labels, marks, strict=True)):
        raise InputError(
            f"{output} holds labels, which would be lost. Choose another output, and hand this "
            "one back with --labels."
        )
