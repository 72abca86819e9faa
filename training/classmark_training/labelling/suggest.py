"""One run of `classmark suggest`: picks rows, and deals them into the coders' sheets."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from classmark.errors import InputError
from classmark_training.data.coder_sheets import read_master
from classmark_training.data.files import Sources
from classmark_training.labelling.assignments import (
    assign_to_coders,
    at_random,
    by_use,
    coding_sheet,
    sheet_names,
)
from classmark_training.labelling.expected_accuracy import Audit, audit
from classmark_training.options import TrainOptions


@dataclass(frozen=True)
class Order:
    output: Path
    count: int
    random: bool
    coders: int
    overlap: float  # The share of the rows that every coder gets.
    curve: bool


@dataclass(frozen=True)
class Suggested:
    outputs: list[Path]
    read: int
    labelled: int
    picked: int
    already_labelled: int  # Of those picked.
    shared: int
    audit: Audit


def write_sheets(sources: Sources, order: Order, options: TrainOptions) -> Suggested:
    master, codes = read_master(sources.data, sources.sheets, options), sources.codes()
    inputs = [*sources.sheets, *([sources.codebook] if sources.codebook else [])]
    outputs = sheet_names(order.output, order.coders)
    # Coders who see the same guess would agree for that reason.
    guesses = not order.random and not order.overlap
    with ExitStack() as stack:
        writers = [
            stack.enter_context(coding_sheet(file, master, options, inputs, guesses))
            for file in outputs
        ]
        if order.random:
            picks = at_random(master, order.count, options.seed)
        else:
            picks = by_use(master, codes, options, order.count)
        if not picks:
            raise InputError(
                f"{sources.data} has no text left to label. Add rows, or run classmark train."
            )
        found = audit(master.rows, codes, options, order.curve)
        hands = assign_to_coders(picks, order.coders, order.overlap, options.seed)
        for write, hand in zip(writers, hands, strict=True):
            write(hand)
    return Suggested(
        outputs,
        read=len(master.rows),
        labelled=sum(bool(row.path) for row in master.rows),
        picked=len(picks),
        already_labelled=sum(bool(master.rows[pick.index].path) for pick in picks),
        shared=len(set.intersection(*map(set, hands))) if order.coders > 1 else 0,
        audit=found,
    )
