from pathlib import Path
from typing import Any

import click

import classmark
from classmark_cli import options
from classmark_cli.printing import report


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@options.columns
@click.option("--target-precision", type=float, metavar="P", help="Check this promise too.")
@options.target_recall
@click.option("--report", type=options.FILE, help="Write a report, as one HTML file.")
@click.option("--suspects", type=options.FILE, help="Write the rows whose label is probably wrong.")
@click.option(
    "--pages", type=options.FILE, help="For an extractor: the pages that DATA names by id."
)
@options.as_json
def evaluate(model: str, data: Path, as_json: bool, **given: Any) -> None:
    """Score a model against a sheet of labelled texts."""
    from classmark_training.api.evaluate import evaluate_model

    loaded = classmark.load(model)
    scores = evaluate_model(loaded, data, **given)
    result = {"model": loaded.name, "version": loaded.version, **scores.model_dump()}
    report(as_json, result, scores.lines())
