from pathlib import Path

import click

from classmark_cli import options
from classmark_cli.printing import report


@click.command()
@click.argument("name")
@click.option("--holdout", type=options.FILE, help="Labelled texts on which to check for harm.")
@click.option("--encoder", help="In place of the one that it was trained with; `none` for none.")
@options.as_json
def retrain(name: str, holdout: Path | None, encoder: str | None, as_json: bool) -> None:
    """Learn from feedback, and promote the result if it does no harm."""
    from classmark.feedback import open_store
    from classmark.registry import Registry
    from classmark.settings import Settings
    from classmark_training.retraining.job import retrain

    settings = Settings.read()
    with open_store(settings) as store:
        items = store.items(name)
    outcome = retrain(Registry(settings), name, items, holdout, encoder)
    subject = f"{name}@{outcome.version}. " if outcome.version else ""
    lines = [subject + outcome.reason, *(f"Set aside: {what}." for what in outcome.set_aside)]
    if outcome.ranking:
        lines.append(f"Ranked the pool. `classmark feedback export {name}` gives each text's rank.")
    report(as_json, {"name": name, **dict(outcome)}, lines)
