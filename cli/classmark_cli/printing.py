"""Results, for people or as JSON. They alone go to standard output."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from classmark.artifacts.manifest import Evaluation, Manifest, RegressionScores
    from classmark_training.versions.publish import Published


def report(as_json: bool, result: object, lines: Iterable[str]) -> None:
    from pydantic_core import to_json

    click.echo(to_json(result, indent=2).decode() if as_json else "\n".join(lines))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [header, *([" ".join(str(cell).split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def announce(as_json: bool, new: "Published", lines: Iterable[str], **more: object) -> None:
    """Reports a new version, and where it stands."""
    standing = "in production."
    if not new.promoted:
        standing = f"the candidate. To put it in production: classmark models promote {new.ref}"
    result = {**dict(new.manifest), "promoted": new.promoted, **more}
    report(as_json, result, [*lines, f"{new.ref} is {standing}"])


def feedback_lines(manifest: "Manifest", start: str = "These include feedback") -> list[str]:
    if not (use := manifest.feedback):
        return []
    counts = f"{start}: {use.labelled:,} labelled, {use.pool:,} unlabelled"
    return [counts, *(f"Set aside: {what}" for what in use.set_aside)]


def score_lines(scores: "Evaluation | RegressionScores") -> list[str]:
    from classmark.artifacts.manifest import RegressionScores

    if isinstance(scores, RegressionScores):
        return [scores.summary]
    lines = [
        f"{scores.n:,} rows: accuracy {scores.accuracy:.1%}, macro-F1 {scores.macro_f1:.1%}, "
        f"calibration error {scores.ece:.3f}"
    ]
    details = [f"95% interval of accuracy {scores.accuracy_low:.1%} to {scores.accuracy_high:.1%}"]
    if scores.kappa is not None:
        details.append(f"Cohen's kappa {scores.kappa:.3f}")
    if scores.micro_f1 is not None:
        details.append(f"micro-F1 {scores.micro_f1:.1%}")
    if scores.kl is not None:
        details.append(
            f"KL divergence {scores.kl:.3f} (the mean distribution: {scores.kl_of_mean:.3f})"
        )
    lines.append(f"  {', '.join(details)}")
    if len(scores.levels) > 1:
        lines += [
            f"  Level {depth}, {level.n:,} rows: accuracy {level.accuracy:.1%}, "
            f"macro-F1 {level.macro_f1:.1%}"
            for depth, level in enumerate(scores.levels, 1)
        ]
    if scores.no_label:
        lines.append(f"  {scores.no_label:,} had nothing known to go on, and count as wrong")
    if (kept := scores.promise) and kept.precision is not None:
        lines.append(
            f"  The promise decided {kept.coverage:.1%} of them, {kept.precision:.1%} rightly"
        )
        lowest = sorted(kept.per_label.items(), key=lambda pair: pair[1])[:5]
        lines.append(f"  Its least precise labels: {', '.join(f'{k} {v:.0%}' for k, v in lowest)}")
    return lines


def label_table(scores: "Evaluation") -> list[str]:
    rows = (
        (label, f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}", s.support)
        if s.support
        else (label, f"{s.precision:.3f}", "untested", "untested", 0)
        for label, s in scores.per_label.items()
    )
    return table(("Label", "Precision", "Recall", "F1", "Rows"), rows)
