from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark_cli import options
from classmark_cli.printing import announce, feedback_lines, table
from classmark_training.api.summaries import score_lines

if TYPE_CHECKING:
    from classmark.artifacts.manifest import Manifest
    from classmark_training.methods.senses.building import Discourse


@click.command()
@click.argument("data", type=options.FILE)
@options.name
@click.option(
    "--word",
    "words",
    multiple=True,
    required=True,
    metavar="WORD",
    help="The ambiguous word. Repeat it for forms other than its regular plural.",
)
@click.option(
    "--cue",
    "cues",
    multiple=True,
    required=True,
    metavar="SENSE=WORD",
    help="A word that signals a sense. Give one or more for each sense.",
)
@options.text_columns
@click.option("--document-column", metavar="COLUMN", help="Apply one sense per discourse.")
@click.option(
    "--label-column",
    metavar="COLUMN",
    help="Tagged senses, if any. They score the model, and never teach it.  [default: label]",
)
@options.encoder
@options.seed
@options.feedback
@options.promote
@options.as_json
def senses(
    data: Path,
    name: str,
    cues: tuple[str, ...],
    label_column: str | None,
    feedback: bool,
    promote: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Learn a word's senses from a cue word for each and untagged texts."""
    from classmark_training.methods.senses import building
    from classmark_training.methods.senses.bootstrap import SenseOptions
    from classmark_training.versions.publish import Publisher

    publisher = Publisher.of(name, promote=promote, feedback=feedback)
    settings = SenseOptions(
        **options.present(given),
        cues=building.read_cues(cues, given["words"]),
        label_columns=(label_column or "label",),
    )
    every = building.read_texts(data, given["text_columns"], label_column, settings.document_column)
    rows = building.with_word(every, settings.words)
    new = publisher.publish(building.build(name, rows, len(every), settings), rows)
    manifest = new.manifest
    discourse = building.discourse(rows)
    lines = _summary(manifest)
    if strange := sorted({row.path[-1] for row in rows if row.path} - {*dict(settings.cues)}):
        effect = "count as wrong" if manifest.scores else "leave it unscored"
        lines.append(f"Tags that are no sense of a --cue {effect}: {', '.join(strange[:10])}")
    if settings.document_column:
        lines.append(_discourse_line(discourse))
    announce(as_json, new, lines, discourse=discourse)


def _summary(manifest: "Manifest") -> list[str]:
    data = manifest.data
    chosen = manifest.chosen
    rows = ((x.label, f"{chosen['seeds'][x.label]:,}", f"{x.rows:,}") for x in manifest.labels)
    lines = [
        f"Read {data.rows:,} rows, of which {data.labelled + data.unlabelled:,} have the word. "
        f"Learnt from {chosen['uses']:,} uses.",
        *table(("Sense", "Seeds", "Uses"), rows),
        *feedback_lines(manifest),
    ]
    return lines + (score_lines(manifest.scores, "Against the tags, ") if manifest.scores else [])


def _discourse_line(found: "Discourse | None") -> str:
    if found is None:
        return "One sense per discourse was applied. Measuring it takes tagged rows with documents."
    accuracy = "unknown" if found.accuracy is None else f"{found.accuracy:.1%}"
    return (
        f"One sense per discourse, on {found.rows:,} tagged rows: accuracy {accuracy}, "
        f"applicability {found.applicability:.1%}"
    )
