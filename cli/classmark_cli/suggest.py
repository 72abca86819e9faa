from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import report, table

if TYPE_CHECKING:
    from classmark_training.labelling.expected_accuracy import Point
    from classmark_training.labelling.suggest import Suggested

OVERLAP = 0.2


@click.command()
@click.argument("data", type=options.FILE)
@click.option("--count", type=click.IntRange(1), required=True, help="How many rows to choose.")
@options.output
@click.option("--random", is_flag=True, help="Draw an audit sample, which measures accuracy.")
@click.option("--coders", type=click.IntRange(1, 50), default=1, help="Write a sheet for each.")
@click.option(
    "--overlap",
    type=options.Share(),
    help=f"The share of the rows that every coder gets.  [default: {OVERLAP}]",
)
@options.text_columns
@options.label_columns
@options.codebook
@options.labels
@options.encoder
@options.seed
@click.option("--curve/--no-curve", default=True, help="Work out the learning curve.")
@options.as_json
def suggest(
    data: Path,
    count: int,
    output: Path,
    random: bool,
    coders: int,
    overlap: float | None,
    codebook: Path | None,
    sheets: tuple[Path, ...],
    curve: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Write a sheet of the rows most worth labelling next."""
    from classmark_training.data.files import Sources
    from classmark_training.labelling.suggest import Order, write_sheets
    from classmark_training.options import TrainOptions

    if overlap is not None and coders == 1:
        raise InputError("--overlap takes several coders. Add --coders 2.")
    overlap = 0 if coders == 1 else OVERLAP if overlap is None else overlap
    sources = Sources(data, sheets, codebook=codebook)
    order = Order(output, count, random, coders, overlap, curve)
    done = write_sheets(sources, order, TrainOptions(**options.present(given)))
    written = {"output": done.outputs[0], "outputs": done.outputs, "shared": done.shared}
    counts = {
        "rows": done.picked,
        "already_labelled": done.already_labelled,
        "labelled": done.labelled,
    }
    report(as_json, {**written, **counts, **vars(done.audit)}, _lines(done, count))


def _lines(done: "Suggested", count: int) -> Iterator[str]:
    names = list(map(str, done.outputs))
    yield f"Read {done.read:,} rows: {done.labelled:,} labelled"
    yield from done.audit.expected.lines()
    yield from _curve_lines(done.audit.curve)
    short = ": no more are left" * (done.picked < count)
    yield f"Wrote {done.picked:,} rows to {', '.join(names)}{short}."
    if shared := done.shared:
        yield f"Every coder has {shared:,} of them. Later: classmark agreement {' '.join(names)}"
    if known := done.already_labelled:
        yield f"{known:,} of them are labelled already. Leave them in: they keep it fair."
    back = " ".join(f"--labels {name}" for name in names)
    yield f"Fill in the labels, and hand {'them' if len(names) > 1 else 'it'} back with {back}"


def _curve_lines(curve: "list[Point]") -> list[str]:
    rows = [(f"{p.labels:,}", f"{p.accuracy:.1%}", f"{p.low:.1%} to {p.high:.1%}") for p in curve]
    return ["", *table(("Labels", "Accuracy", "95% interval"), rows), ""] if rows else []
