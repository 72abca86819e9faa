from pathlib import Path
from typing import Any

import click

import classmark
from classmark_cli import options
from classmark_cli.printing import report


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@click.option("--by", metavar="COLUMN", help="Also give the shares for each of its values.")
@click.option("--level", type=click.IntRange(1), default=1, help="Of a hierarchy. The top is 1.")
@click.option("--plot", type=options.FILE, help="A picture of the shares: .svg or .png.")
@click.option("--output", type=options.FILE, help="A sheet of the shares.")
@click.option(
    "--method", type=click.Choice(["adjusted", "count", "hopkins-king"]), default="adjusted"
)
@click.option(
    "--labelled",
    type=options.FILE,
    help="Coded texts for hopkins-king.  [default: the rows that trained the model]",
)
@options.columns
@options.as_json
def estimate(model: str, data: Path, as_json: bool, **given: Any) -> None:
    """Estimate each label's share of a sheet of any size, corrected for the model's errors."""
    from classmark_training.api.estimate import estimate_shares

    loaded = classmark.load(model)
    shares = estimate_shares(loaded, data, **given)
    fields = shares.model_dump(exclude=None if shares.by else {"by", "groups"})
    report(as_json, {"model": loaded.name, "version": loaded.version, **fields}, shares.lines())
