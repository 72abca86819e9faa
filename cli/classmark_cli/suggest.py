from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import report, table

if TYPE_CHECKING:
    from classmark_training.audit import Point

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
    from classmark_training.assignments import at_random, by_use, coding_sheet, deal, sheet_names
    from classmark_training.audit import audit
    from classmark_training.codebook import read_codebook
    from classmark_training.options import TrainOptions
    from classmark_training.rounds import read_master

    if overlap is not None and coders == 1:
        raise InputError("--overlap takes several coders. Add --coders 2.")
    overlap = 0 if coders == 1 else OVERLAP if overlap is None else overlap
    settings = TrainOptions(**options.present(given))
    master = read_master(data, sheets, settings)
    codes = read_codebook(codebook) if codebook else None
    inputs = [*sheets, *([codebook] if codebook else [])]
    outputs = sheet_names(output, coders)
    # Coders who see the same guess would agree for that reason.
    guesses = not random and not overlap
    with ExitStack() as stack:
        writers = [
            stack.enter_context(coding_sheet(file, master, settings, inputs, guesses))
            for file in outputs
        ]
        if random:
            picks = at_random(master, count, settings.seed)
        else:
            picks = by_use(master, codes, settings, count)
        if not picks:
            raise InputError(f"{data} has no text left to label. Add rows, or run classmark train.")
        found = audit(master.rows, codes, settings, curve)
        hands = deal(picks, coders, overlap, settings.seed)
        for write, hand in zip(writers, hands, strict=True):
            write(hand)
    shared = len(set.intersection(*map(set, hands))) if coders > 1 else 0
    names = list(map(str, outputs))
    labelled = sum(bool(row.path) for row in master.rows)
    known = sum(bool(master.rows[pick.index].path) for pick in picks)
    lines = [
        f"Read {len(master.rows):,} rows: {labelled:,} labelled",
        *found.expected.lines(),
        *_curve_lines(found.curve),
        f"Wrote {len(picks):,} rows to {', '.join(names)}"
        f"{': no more are left' * (len(picks) < count)}.",
    ]
    if shared:
        lines.append(
            f"Every coder has {shared:,} of them. Later: classmark agreement {' '.join(names)}"
        )
    if known:
        lines.append(f"{known:,} of them are labelled already. Leave them in: they keep it fair.")
    back = " ".join(f"--labels {name}" for name in names)
    lines.append(f"Fill in the labels, and hand {'them' if coders > 1 else 'it'} back with {back}")
    counts = {"rows": len(picks), "already_labelled": known, "labelled": labelled}
    written = {"output": outputs[0], "outputs": outputs, "shared": shared}
    report(as_json, {**written, **counts, **vars(found)}, lines)


def _curve_lines(curve: "list[Point]") -> list[str]:
    rows = [(f"{p.labels:,}", f"{p.accuracy:.1%}", f"{p.low:.1%} to {p.high:.1%}") for p in curve]
    return ["", *table(("Labels", "Accuracy", "95% interval"), rows), ""] if rows else []
