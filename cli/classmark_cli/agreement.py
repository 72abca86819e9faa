from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import report, table

if TYPE_CHECKING:
    from classmark_training.labelling.coder_agreement import Level
    from classmark_training.metrics.agreement import Measure


@click.command()
@click.argument("sheets", type=options.FILE, nargs=-1, required=True)
@click.option("--output", type=options.FILE, help="Write the disagreements here, to settle.")
@options.columns
@options.codebook
@options.seed
@options.as_json
def agreement(
    sheets: tuple[Path, ...],
    output: Path | None,
    codebook: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure how far coders agree, from a filled sheet of each."""
    from classmark_training.data.codebook import read_codebook
    from classmark_training.labelling.coder_agreement import (
        disputes,
        levels,
        read_coders,
        write_disputes,
    )
    from classmark_training.options import TrainOptions

    settings = TrainOptions(**options.present(given))
    coders = read_coders(sheets, settings)
    found = levels(coders, read_codebook(codebook) if codebook else None, settings.seed)
    disputed = disputes(coders)
    if not found and not disputed:
        raise InputError(
            "No row was labelled by two coders. Check --text-column and --label-column, or make "
            "sheets that share rows with classmark suggest --coders 2."
        )
    lines = [f"Coder {number}: {sheet}" for number, sheet in enumerate(sheets, 1)]
    for depth, level in enumerate(found, 1):
        lines += ["", *([f"Level {depth}"] if len(found) > 1 else []), *_level_lines(level)]
    lines += ["", f"Rows with a disagreement: {len(disputed):,}"]
    if output:
        inputs = [*sheets, *([codebook] if codebook else [])]
        write_disputes(output, disputed, len(sheets), inputs, settings)
    if output and disputed:
        lines.append(f"Fill in their labels, and hand it back with the others: --labels {output}")
    result = {"sheets": sheets, "levels": found, "disagreements": len(disputed), "output": output}
    report(as_json, result, lines)


def _level_lines(level: "Level") -> list[str]:
    def line(name: str, found: "Measure", n: int, form: str = ".3f") -> tuple[str, ...]:
        value = "undefined" if found.estimate is None else f"{found.estimate:{form}}"
        interval = "none" if found.low is None else f"{found.low:{form}} to {found.high:{form}}"
        return name, value, interval, f"{n:,}"

    rows = [
        line("Raw agreement", level.agreement, level.n, ".1%"),
        *(
            line("Cohen's kappa, {} and {}".format(*pair.coders), pair.kappa, pair.n)
            for pair in level.pairs
        ),
        line("Krippendorff's alpha", level.alpha, level.n),
    ]
    return table(("Measure", "Value", "95% interval", "Rows"), rows)
