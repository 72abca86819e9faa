from pathlib import Path
from typing import Any

import click

from classmark_cli import options
from classmark_cli.printing import report, standing


@click.command()
@click.argument("pages", type=options.FILE)
@click.option("--name", required=True, help="The model's name.")
@click.option(
    "--seeds", type=options.FILE, required=True, help="Some pages' ids or HTML, and their values."
)
@click.option(
    "--field",
    "fields",
    multiple=True,
    required=True,
    metavar="COLUMN",
    help="A column of the seeds. Repeat it, the easiest field first.",
)
@click.option("--text-column", metavar="COLUMN", help="The pages.  [default: html, or else text]")
@click.option(
    "--variant",
    type=click.Choice(["intimate", "scoped", "co-training", "alone"]),
    default="intimate",
    help="How the fields and the pages teach each other.",
)
@click.option(
    "--scope", type=options.FILE, help="For scoped: the pages to be extracted.  [default: PAGES]"
)
@click.option("--promote", is_flag=True, help="Put the new version in production.")
@click.option("--feedback/--no-feedback", default=True, help="Learn from the name's feedback too.")
@options.as_json
def extractor(
    pages: Path,
    name: str,
    seeds: Path,
    text_column: str | None,
    scope: Path | None,
    promote: bool,
    feedback: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Learn to find fields on web pages, from about ten seed pages and unlabelled ones."""
    from classmark.feedback import open_store
    from classmark.registry import Registry, check_name
    from classmark.settings import Settings
    from classmark_training.extraction.inputs import read_answers, read_pages
    from classmark_training.extraction.training import ExtractorOptions, gather, train
    from classmark_training.publishing import publish

    check_name(name)
    registry, (rows, column) = Registry(), read_pages(pages, text_column)
    settings = ExtractorOptions(**given, text_columns=(column,))
    scoped = read_pages(scope, text_column)[0] if scope else []
    parsed = gather(read_answers(seeds, settings.fields, column, rows), rows, scoped, settings)
    items = []
    if feedback and registry.production(name):
        with open_store(Settings.read()) as store:
            items = store.items(name)
    artifact = train(name, parsed, [*rows, *scoped], settings)
    ref, promoted = publish(registry, artifact, [page.row for page in parsed], items, promote)
    manifest = registry.manifest(ref)
    lines = [
        f"Learnt from {manifest.data.labelled:,} seeds and {manifest.data.pool:,} other pages",
        *(f"  {label.label}: {label.rows:,} known values" for label in manifest.labels),
    ]
    if use := manifest.feedback:
        lines.append(f"With feedback: {use.labelled:,} labelled, {use.pool:,} unlabelled")
        lines += [f"Set aside: {what}" for what in use.set_aside]
    report(as_json, {**dict(manifest), "promoted": promoted}, [*lines, standing(ref, promoted)])
