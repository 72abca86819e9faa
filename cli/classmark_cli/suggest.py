from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from classmark_cli import options
from classmark_cli.printing import report, table

if TYPE_CHECKING:
    from classmark_training.labelling.expected_accuracy import Audit, Point
    from classmark_training.labelling.suggest import Suggested


@click.command()
@click.argument("data", type=options.FILE)
@click.option("--count", type=click.IntRange(1), required=True, help="How many rows to choose.")
@options.output
@click.option("--random", is_flag=True, help="Draw an audit sample, which measures accuracy.")
@click.option("--coders", type=click.IntRange(1, 50), default=1, help="Write a sheet for each.")
@click.option(
    "--overlap",
    type=options.Fraction(),
    help="The share of the rows that every coder gets.  [default: 0.2]",
)
@options.columns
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
    curve: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Write a sheet of the rows most worth labelling next."""
    from classmark_training.labelling.suggest import Order, suggest_rows
    from classmark_training.options import TrainOptions

    sources = options.sources(data, given)
    order = Order(count, output, random, coders, overlap, curve)
    done = suggest_rows(sources, order, TrainOptions(**options.present(given)))
    audit = cast("Audit", done.audit)
    labelled = sum(bool(row.path) for row in done.rows)
    known = sum(bool(done.rows[pick.index].path) for pick in done.picks)
    written = {"output": done.outputs[0], "outputs": done.outputs, "shared": done.shared}
    counts = {"rows": len(done.picks), "already_labelled": known, "labelled": labelled}
    lines = [
        f"Read {len(done.rows):,} rows: {labelled:,} labelled",
        *audit.expected.lines(),
        *_curve_lines(audit.curve),
        *_sheet_lines(done, count, known),
    ]
    report(as_json, {**written, **counts, **vars(audit)}, lines)


def _sheet_lines(done: "Suggested", count: int, known: int) -> Iterator[str]:
    names = list(map(str, done.outputs))
    short = ": no more are left" * (len(done.picks) < count)
    yield f"Wrote {len(done.picks):,} rows to {', '.join(names)}{short}."
    if shared := done.shared:
        yield f"Every coder has {shared:,} of them. Later: classmark agreement {' '.join(names)}"
    if known:
        yield f"{known:,} of them are labelled already. Leave them in: they keep it fair."
    back = " ".join(f"--labels {name}" for name in names)
    yield f"Fill in the labels, and hand {'them' if len(names) > 1 else 'it'} back with {back}"


def _curve_lines(curve: "list[Point]") -> list[str]:
    rows = [(f"{p.labels:,}", f"{p.accuracy:.1%}", f"{p.low:.1%} to {p.high:.1%}") for p in curve]
    return ["", *table(("Labels", "Accuracy", "95% interval"), rows), ""] if rows else []
