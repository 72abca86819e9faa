from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark_cli import options
from classmark_cli.printing import announce, feedback_lines
from classmark_training.api.summaries import score_lines

if TYPE_CHECKING:
    from classmark.artifacts.manifest import Manifest


@click.command()
@click.argument("data", type=options.FILE)
@options.name
@options.training
@click.option(
    "--positive",
    metavar="CATEGORY[=LABEL]",
    help="For --learner lexicon: the category whose words decide the label.",
)
@click.option("--keep-rows/--no-rows", default=True, help="Keep the rows for retraining.")
@options.feedback
@options.promote
@click.option("--description", help="For the card: what the model does.")
@click.option("--credit", help="For the card: who made and labelled the data.")
@click.option("--licence", help="For the card: the terms of use.")
@click.option("--limit", "limits", multiple=True, help="For the card: a known limit.")
@options.as_json
def train(
    data: Path, name: str, feedback: bool, promote: bool, as_json: bool, **given: Any
) -> None:
    """Train a new version of a model from a sheet of texts and labels, or from a dictionary."""
    from classmark.tasks import TASKS
    from classmark_training.api.train import expected_of, train_model
    from classmark_training.versions.publish import Publisher

    learns = given["learner"] != "lexicon"
    publisher = Publisher.of(name, promote=promote, feedback=feedback and learns)
    sources = options.sources(data, given)
    trained = train_model(name, sources, options.present(given))
    new = publisher.publish(trained.artifact, trained.rows or ())
    if not learns:
        announce(as_json, new, _dictionary_summary(new.manifest))
        return
    expected = expected_of(new.manifest, trained.rows or ())  # Feedback may have changed it.
    outlook = expected.lines() if TASKS[new.manifest.task].gives_labels else []
    announce(as_json, new, [*_summary(new.manifest), *outlook], expected=expected)


def _dictionary_summary(manifest: "Manifest") -> list[str]:
    chosen = manifest.chosen
    found, other = (label.label for label in manifest.labels)
    return [
        f"Read {chosen['entries']:,} entries in: {', '.join(chosen['categories'])}",
        f"A text is {found} if it has any entry of {chosen['positive']}, and else {other}",
        *(score_lines(manifest.scores) if manifest.scores else []),
    ]


def _summary(manifest: "Manifest") -> list[str]:
    data = manifest.data
    lines = [
        f"Read {data.rows:,} rows: {data.labelled:,} labelled, {data.unlabelled:,} unlabelled, "
        f"{data.blank_texts:,} with a blank text",
        f"{len(manifest.labels):,} labels, {data.duplicates:,} duplicates, "
        f"{data.near_duplicates:,} near-duplicates",
    ]
    if data.out_of_scope:
        lines.append(f"{data.out_of_scope:,} examples of texts that are out of scope")
    if data.rare_labels:
        lines.append(f"Labels with only one or two rows: {', '.join(data.rare_labels)}")
    lines += feedback_lines(manifest)
    if len(manifest.methods) > 1:
        lines.append(f"Method: {manifest.chosen['method']}, of {len(manifest.methods)} tried")
    if scores := manifest.scores or manifest.errors:
        lines += score_lines(scores, "Held out, ")
    return lines
