from pathlib import Path

import click

from classmark_cli import options
from classmark_cli.printing import report, score_lines, standing


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@options.text_columns
@options.label_columns
@click.option("--promote", is_flag=True, help="Put the new version in production.")
@options.as_json
def calibrate(
    model: str,
    data: Path,
    text_columns: tuple[str, ...],
    label_columns: tuple[str, ...],
    promote: bool,
    as_json: bool,
) -> None:
    """Fit a model's probabilities, promise and share corrections to a random labelled sample."""
    from classmark.feedback import open_store
    from classmark.registry import Registry
    from classmark.settings import Settings
    from classmark_training.recalibration import recalibrate
    from classmark_training.targets import read_for

    registry, learnt = Registry(), []
    source = registry.resolve(model)
    manifest = registry.manifest(source)
    if manifest.feedback:
        with open_store(Settings.read()) as store:
            learnt = [item.text for item in store.items(source.name) if item.label is not None]
    ref = recalibrate(
        registry, source, read_for(manifest, data, text_columns, label_columns), learnt
    )
    if promote:
        registry.promote(ref, f"Calibrated from version {source.version}.")
    manifest = registry.manifest(ref)
    lines = score_lines(manifest.scores) if manifest.scores else []
    report(as_json, {**dict(manifest), "promoted": promote}, [*lines, standing(ref, promote)])
