from pathlib import Path

import click

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import label_table, report, score_lines


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@options.text_columns
@options.label_columns
@click.option("--target-precision", type=float, metavar="P", help="Check this promise too.")
@click.option("--report", "page", type=options.FILE, help="Write a report, as one HTML file.")
@click.option("--suspects", type=options.FILE, help="Write the rows whose label is probably wrong.")
@click.option(
    "--pages", type=options.FILE, help="For an extractor: the pages that DATA names by id."
)
@options.as_json
def evaluate(
    model: str,
    data: Path,
    text_columns: tuple[str, ...],
    label_columns: tuple[str, ...],
    target_precision: float | None,
    page: Path | None,
    suspects: Path | None,
    pages: Path | None,
    as_json: bool,
) -> None:
    """Score a model against a sheet of labelled texts."""
    from classmark.artifacts.manifest import Evaluation
    from classmark.model import Model
    from classmark.registry import Registry
    from classmark_training.data.targets import read_for
    from classmark_training.evaluation.evaluate import check, unknown_labels

    registry = Registry()
    ref = registry.resolve(model)
    loaded = Model(registry.artifact(ref))
    task = loaded.manifest.task
    every = read_for(loaded.manifest, data, text_columns, label_columns, pages)
    rows = [row for row in every if row.path]
    unknown = unknown_labels(loaded, rows, data)
    if (page or suspects) and task != "label":
        raise InputError("--report and --suspects take a model of one label a text.")
    if page and suspects and page.resolve() == suspects.resolve():
        raise InputError("--report and --suspects name one file. Give each its own.")
    scores = check(loaded, rows, target_precision)
    notes = ["A page is right if every field is"] if task == "fields" else []
    if target_precision is not None and (reason := loaded.promise(target_precision).reason):
        notes.append(reason)
    if len(every) > len(rows):
        notes.append(f"{len(every) - len(rows):,} more rows are unlabelled, and were left out")
    if unknown:
        notes.append(f"Labels that the model lacks count as wrong: {', '.join(unknown)}")
    if page or suspects:
        from classmark_training.report import write_report, write_suspects

        if page:
            write_report(registry, ref, rows, page, [data])
        if suspects:
            notes.append(
                f"{write_suspects(loaded, rows, suspects, [data]):,} rows are in {suspects}"
            )
    result = {"model": ref.name, "version": ref.version, **dict(scores), "unknown_labels": unknown}
    lines = [*score_lines(scores), *(f"  {note}" for note in notes)]
    by_label = ["", *label_table(scores)] if isinstance(scores, Evaluation) else []
    report(as_json, result, [*lines, *by_label])
