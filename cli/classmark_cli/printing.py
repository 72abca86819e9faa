"""Results, for people or as JSON. They alone go to standard output."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from classmark.manifest import Evaluation


def report(as_json: bool, result: object, lines: Iterable[str]) -> None:
    from pydantic_core import to_json

    click.echo(to_json(result, indent=2).decode() if as_json else "\n".join(lines))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [header, *([" ".join(str(cell).split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def score_lines(scores: "Evaluation") -> list[str]:
    lines = [
        f"{scores.n:,} rows: accuracy {scores.accuracy:.1%}, macro-F1 {scores.macro_f1:.1%}, "
        f"calibration error {scores.ece:.3f}"
    ]
    if len(scores.levels) > 1:
        lines += [
            f"  Level {depth}, {level.n:,} rows: accuracy {level.accuracy:.1%}, "
            f"macro-F1 {level.macro_f1:.1%}"
            for depth, level in enumerate(scores.levels, 1)
        ]
    if scores.no_label:
        lines.append(f"  {scores.no_label:,} had nothing known to go on, and count as wrong")
    return lines
