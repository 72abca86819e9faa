from pathlib import Path
from typing import Any

import click

from classmark_cli import options
from classmark_cli.printing import announce
from classmark_training.api.summaries import score_lines


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@options.columns
@options.promote
@options.as_json
def calibrate(model: str, data: Path, promote: bool, as_json: bool, **columns: Any) -> None:
    """Fit a model's probabilities, promise and share corrections to a random labelled sample."""
    from classmark import promotion
    from classmark.registry import Registry
    from classmark_training.data.targets import read_for
    from classmark_training.versions.calibrate import recalibrate
    from classmark_training.versions.publish import Published

    registry = Registry()
    source = registry.resolve(model)
    rows = read_for(registry.manifest(source), data, **columns)
    ref = recalibrate(registry, source, rows)
    if promote:
        promotion.promote(registry, ref, f"Calibrated from version {source.version}.")
    manifest = registry.manifest(ref)
    lines = score_lines(manifest.scores) if manifest.scores else []
    announce(as_json, Published(ref, manifest, promote), lines)
