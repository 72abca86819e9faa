from pathlib import Path
from typing import Any

import click

from classmark_cli import options
from classmark_cli.printing import announce, feedback_lines


@click.command()
@click.argument("pages", type=options.FILE)
@options.name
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
@options.promote
@options.feedback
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
    from classmark_training.data.pages import read_answers, read_pages
    from classmark_training.methods.extraction.training import ExtractorOptions, gather, train
    from classmark_training.versions.publish import Publisher

    publisher = Publisher.of(name, promote=promote, feedback=feedback)
    rows, column = read_pages(pages, text_column)
    settings = ExtractorOptions(**given, text_columns=(column,))
    scoped = read_pages(scope, text_column)[0] if scope else []
    parsed = gather(read_answers(seeds, settings.fields, column, rows), rows, scoped, settings)
    artifact = train(name, parsed, [*rows, *scoped], settings)
    new = publisher.publish(artifact, [page.row for page in parsed])
    manifest = new.manifest
    lines = [
        f"Learnt from {manifest.data.labelled:,} seeds and {manifest.data.pool:,} other pages",
        *(f"  {label.label}: {label.rows:,} known values" for label in manifest.labels),
        *feedback_lines(manifest, "With feedback"),
    ]
    announce(as_json, new, lines)
