from pathlib import Path
from typing import TYPE_CHECKING

import click

from classmark.errors import ClassmarkError, InputError, UnavailableError
from classmark_cli import options
from classmark_cli.printing import report

if TYPE_CHECKING:
    from classmark.registry import Outcome


@click.command()
@click.argument("name", required=False)
@click.option("--all", "every", is_flag=True, help="Every model. One failure stops no other.")
@click.option("--holdout", type=options.FILE, help="Labelled texts on which to check for harm.")
@click.option("--encoder", help="In place of the one that it was trained with; `none` for none.")
@options.as_json
def retrain(
    name: str | None, every: bool, holdout: Path | None, encoder: str | None, as_json: bool
) -> None:
    """Learn from feedback, and promote the result if it does no harm."""
    from classmark.feedback import open_store
    from classmark.registry import Registry
    from classmark.settings import Settings
    from classmark_training.versions.retraining.retrain import retrain

    if every == bool(name) or (every and holdout):
        raise InputError("Give a model's name, or --all. --holdout goes with a name.")
    settings = Settings.read()
    registry, results, lines, failures = Registry(settings), [], [], []
    for model in [name] if name else registry.names():
        try:
            with open_store(settings) as store:
                outcome = retrain(registry, model, store, holdout, encoder)
        except ClassmarkError as error:
            if name:
                raise
            failures.append(f"{model}: {error}")
        else:
            results.append({"name": model, **dict(outcome)})
            lines += _lines(model, outcome)
    report(as_json, results[0] if name else {"models": results}, lines)
    if failures:
        raise UnavailableError(" ".join(failures))


def _lines(name: str, outcome: "Outcome") -> list[str]:
    subject = f"{name}@{outcome.version}" if outcome.version else name
    lines = [f"{subject}. {outcome.reason}", *(f"Set aside: {what}." for what in outcome.set_aside)]
    if outcome.ranking:
        lines.append(f"`classmark feedback export {name}` gives each pool text's rank.")
    return lines
