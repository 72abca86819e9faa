from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import announce, table

if TYPE_CHECKING:
    from classmark.artifacts.manifest import Manifest


class _Count(click.IntRange):
    name = "integer or auto"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return None if value == "auto" else super().convert(value, param, ctx)


@click.command()
@click.argument("data", type=options.FILE)
@options.name
@click.option(
    "--count",
    type=_Count(2, 500),
    metavar="N|auto",
    help="The number of topics. By default, a hierarchical Dirichlet process chooses it.",
)
@options.text_columns
@options.seed
@click.option("--report", "page", type=options.FILE, help="Write a report, as one HTML file.")
@click.option(
    "--projection",
    type=click.Choice(options.PROJECTIONS),
    default="topics",
    help="What places the texts on the report's map.",
)
@click.option("--codebook", type=options.FILE, help="Write the topics as a draft codebook.")
@options.promote
@options.as_json
def topics(
    data: Path,
    name: str,
    count: int | None,
    text_columns: tuple[str, ...],
    seed: int,
    page: Path | None,
    projection: str,
    codebook: Path | None,
    promote: bool,
    as_json: bool,
) -> None:
    """Find what unlabelled texts are about, and serve each text's mixture of topics."""
    from classmark.sheets import replacing, write_sheet
    from classmark_training.data.rows import read_unlabelled
    from classmark_training.methods.topics import building, maps
    from classmark_training.methods.topics.page import render
    from classmark_training.versions.publish import Publisher

    publisher = Publisher.of(name, promote=promote, feedback=False)
    if page and codebook and page.resolve() == codebook.resolve():
        raise InputError("--report and --codebook name one file. Give each its own.")
    if projection != "topics" and not page:
        raise InputError("--projection places texts on the report's map. Give --report too.")
    rows = read_unlabelled(data, text_columns)
    columns = ("label", "name", "description")
    # The files are opened first, so that a bad path adds no version.
    with ExitStack() as outputs:
        file = outputs.enter_context(replacing(page, [data])) if page else None
        sheet = outputs.enter_context(write_sheet(codebook, columns, [data])) if codebook else None
        found = building.find(rows, count, seed)
        drawn = maps.draw(found, projection, seed) if file else None
        if sheet:
            sheet.write([[getattr(label, own) for label in found.labels] for own in columns])
        new = publisher.publish(building.build(name, found, text_columns, count, seed))
        if file and drawn:
            file.write(render(found, new.manifest, drawn))
    coherences = {x.label: own for x, own in zip(found.labels, found.coherences, strict=True)}
    announce(as_json, new, _summary(new.manifest, coherences), coherences=coherences)


def _summary(manifest: "Manifest", coherences: dict[str, float]) -> list[str]:
    data = manifest.data
    chosen = manifest.chosen
    used = f"a sample of {data.pool:,} of " if data.pool < data.unlabelled else ""
    rows = (
        (x.label, f"{x.rows:,}", f"{coherences[x.label]:+.2f}", x.description)
        for x in manifest.labels
    )
    return [
        f"Found {chosen['topics']} topics in {used}{data.unlabelled:,} texts, "
        f"from {chosen['words']:,} words.",
        *table(("Topic", "Texts", "Coherence", "Top words"), rows),
    ]
