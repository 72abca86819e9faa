from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from classmark_cli import options
from classmark_cli.printing import report

_NAMES_SHOWN = 20


@click.command()
@click.argument("data", type=options.FILE)
@options.output
@options.columns
@click.option(
    "--neighbours",
    type=click.IntRange(1, 2000),
    metavar="K",
    help="Join each row to K others.  [default: the mean of a narrow and a wide graph]",
)
@options.seed
@options.as_json
def transduce(data: Path, output: Path, as_json: bool, **given: Any) -> None:
    """Label the rest of a partly labelled sheet, from its texts or else its numeric columns."""
    from classmark_training.methods.transduce import TransduceOptions, transduce_sheet

    done = transduce_sheet(data, output, TransduceOptions(**given))
    lines = [f"Used the {done.features} columns: {_some(done.columns)}"]
    if done.left_out:
        reasons = [f"{name} ({why})" for name, why in done.left_out.items()]
        lines.append(f"Left out: {_some(reasons)}")
    lines.append(
        f"Wrote {done.rows:,} rows to {output}: {done.labelled:,} were labelled, "
        f"and {done.predicted:,} are predicted."
    )
    if done.undecided:
        lines.append(
            f"{done.undecided:,} have no label: they are blank or out of scope, or no chain of "
            "neighbours joins them to a labelled row. Label some of them, or raise --neighbours."
        )
    report(as_json, done, lines)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
