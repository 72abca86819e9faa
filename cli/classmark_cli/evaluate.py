from pathlib import Path

import click

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import report, score_lines, table


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@options.text_columns
@options.label_columns
@options.as_json
def evaluate(
    model: str,
    data: Path,
    text_columns: tuple[str, ...],
    label_columns: tuple[str, ...],
    as_json: bool,
) -> None:
    """Score a model against a sheet of labelled texts."""
    import classmark
    from classmark_training.evaluation import evaluate
    from classmark_training.tables import read_rows

    loaded = classmark.load(model)
    every = read_rows(data, text_columns, label_columns, loaded.manifest)
    rows = [row for row in every if row.path]
    unknown = sorted({row.path[-1] for row in rows} - loaded.label_set.index.keys())
    if not any(label in loaded.label_set.index for row in rows for label in row.path):
        raise InputError(
            f"No row of {data} has one of {loaded.name}'s labels. Check --label-column."
        )
    found = loaded.kind.score([row.text for row in rows])
    scores = evaluate(found, [row.path for row in rows], loaded.label_set)
    lines = score_lines(scores)
    if len(every) > len(rows):
        lines.append(f"  {len(every) - len(rows):,} more rows are unlabelled, and were left out")
    if unknown:
        lines.append(f"  Labels that the model lacks count as wrong: {', '.join(unknown)}")
    per_label = (
        (label, f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}", s.support)
        for label, s in scores.per_label.items()
    )
    lines += ["", *table(("Label", "Precision", "Recall", "F1", "Rows"), per_label)]
    result = {
        "model": loaded.name,
        "version": loaded.version,
        **dict(scores),
        "unknown_labels": unknown,
    }
    report(as_json, result, lines)
