"""Picks the rows to label next and writes the coders' sheets, for the command and for Python."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from classmark.errors import InputError
from classmark_training.data.coder_sheets import read_master
from classmark_training.data.files import Sources
from classmark_training.data.rows import Row
from classmark_training.labelling.assignments import (
    assign_to_coders,
    at_random,
    coding_sheet,
    sheet_names,
)
from classmark_training.labelling.expected_accuracy import Audit, audit
from classmark_training.labelling.selection import Pick, most_useful
from classmark_training.options import TrainOptions

OVERLAP = 0.2


@dataclass(frozen=True)
class Order:
    """How many rows to pick, how, and where to write them."""

    count: int
    output: Path | None = None
    random: bool = False
    coders: int = 1
    overlap: float | None = None  # The fraction of the rows that every coder gets.
    curve: bool | None = None  # None skips the expected accuracy as well.

    def __post_init__(self) -> None:
        if self.overlap is not None and self.coders == 1:
            raise InputError("--overlap takes several coders. Add --coders 2.")
        if self.coders > 1 and not self.output:
            raise InputError("--coders writes a sheet for each coder, so it needs an --output.")


@dataclass(frozen=True)
class Suggested:
    rows: list[Row]  # All that were read.
    picks: list[Pick]
    outputs: list[Path]
    shared: int  # How many of the picks every coder has.
    audit: Audit | None


def suggest_rows(sources: Sources, order: Order, options: TrainOptions) -> Suggested:
    master = read_master(sources.data, sources.sheets, options)
    codes = sources.codes()
    inputs = [*sources.sheets, *([sources.codebook] if sources.codebook else [])]
    outputs = sheet_names(order.output, order.coders) if order.output else []
    overlap = OVERLAP if order.overlap is None and order.coders > 1 else order.overlap or 0
    # Coders who see the same guess would agree for that reason.
    guesses = not order.random and not overlap
    with ExitStack() as stack:
        writers = [
            stack.enter_context(coding_sheet(file, master, options, inputs, guesses))
            for file in outputs
        ]
        if order.random:
            picks = at_random(master, order.count, options.seed)
        else:
            picks = most_useful(master.rows, codes, options, order.count)
        if outputs and not picks:
            raise InputError(
                f"{sources.data} has no text left to label. Add rows, or run classmark train."
            )
        found = None if order.curve is None else audit(master.rows, codes, options, order.curve)
        assigned = assign_to_coders(picks, order.coders, overlap, options.seed)
        for write, own in zip(writers, assigned, strict=False):
            write(own)
    shared = len(set.intersection(*map(set, assigned))) if order.coders > 1 else 0
    return Suggested(master.rows, picks, outputs, shared, found)
