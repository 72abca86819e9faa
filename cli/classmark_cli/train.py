from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark_cli import options
from classmark_cli.printing import report, score_lines

if TYPE_CHECKING:
    from classmark.manifest import Manifest

METHODS = (
    "auto",
    "supervised",
    "self-training",
    "co-training",
    "sgt",
    "kernel-ridge",
    "ngram-ridge",
)


@click.command()
@click.argument("data", type=options.FILE)
@click.option("--name", required=True, help="The model's name.")
@options.text_columns
@options.label_columns
@click.option("--multi-label", is_flag=True, help="A text has any number of labels, as a;b.")
@click.option(
    "--share-column",
    "share_columns",
    multiple=True,
    metavar="COLUMN",
    help="A label's votes or share. Repeat it for each label.",
)
@click.option("--skewed", is_flag=True, help="The rows are no random sample: promise nothing.")
@options.codebook
@options.labels
@click.option("--unlabelled", type=options.FILE, multiple=True, help="More texts for the pool.")
@click.option("--method", type=click.Choice(METHODS), default="auto", help="How to use the pool.")
@click.option(
    "--tier",
    type=click.Choice(["fast", "accurate"]),
    default="fast",
    help="Serve n-grams alone, or with the encoder.",
)
@options.encoder
@click.option("--loss", type=click.Choice(["svm", "logistic"]), default="svm")
@options.seed
@click.option("--max-features", type=click.IntRange(1), help="Keep the model this small.")
@click.option("--keep-rows/--no-rows", default=True, help="Keep the rows for retraining.")
@click.option("--feedback/--no-feedback", default=True, help="Include the name's feedback.")
@click.option("--promote", is_flag=True, help="Put this version in production.")
@click.option("--description", help="For the card: what the model does.")
@click.option("--credit", help="For the card: who made and labelled the data.")
@click.option("--licence", help="For the card: the terms of use.")
@click.option("--limit", "limits", multiple=True, help="For the card: a known limit.")
@options.as_json
def train(
    data: Path,
    name: str,
    codebook: Path | None,
    sheets: tuple[Path, ...],
    unlabelled: tuple[Path, ...],
    multi_label: bool,
    feedback: bool,
    promote: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Train a new version of a model from a sheet of texts and labels."""
    from classmark.feedback import open_store
    from classmark.manifest import About
    from classmark.registry import Registry, check_name
    from classmark.settings import Settings
    from classmark_training.audit import expected
    from classmark_training.codebook import read_codebook
    from classmark_training.datasets import assemble
    from classmark_training.options import TrainOptions
    from classmark_training.publishing import publish
    from classmark_training.tables import read_unlabelled
    from classmark_training.targets import read_training
    from classmark_training.train import train

    check_name(name)
    given = {key: value for key, value in given.items() if value not in (None, ())}
    task = "labels" if multi_label else "distribution" if "share_columns" in given else "label"
    settings, registry = TrainOptions(**given, task=task), Registry()
    # A misspelt --label-column must not leave a model to learn from the codebook alone.
    need_labels = not sheets and (not codebook or "label_columns" in given)
    rows, settings = read_training(data, sheets, settings, need_labels)
    rows += [row for file in unlabelled for row in read_unlabelled(file, settings.text_columns)]
    dataset = assemble(rows, read_codebook(codebook) if codebook else None)
    items = []
    if feedback and registry.production(name):
        with open_store(Settings.read()) as store:
            items = store.items(name)
    artifact = train(name, dataset, settings, About(**given))
    ref, promoted = publish(registry, artifact, dataset, items, promote)
    manifest = registry.manifest(ref)
    outcome = (
        f"{ref} is in production."
        if promoted
        else f"{ref} is the candidate. To put it in production: classmark models promote {ref}"
    )
    scores = manifest.scores
    estimate = expected(rows, scores.accuracy, scores.n) if scores else expected(rows)
    result = {**dict(manifest), "promoted": promoted, "expected": estimate}
    report(as_json, result, [*_summary(manifest), *estimate.lines(), outcome])


def _summary(manifest: "Manifest") -> list[str]:
    data = manifest.data
    lines = [
        f"Read {data.rows:,} rows: {data.labelled:,} labelled, {data.unlabelled:,} unlabelled, "
        f"{data.blank_texts:,} with a blank text",
        f"{len(manifest.labels):,} labels, {data.duplicates:,} duplicates, "
        f"{data.near_duplicates:,} near-duplicates",
    ]
    if data.rare_labels:
        lines.append(f"Labels with only one or two rows: {', '.join(data.rare_labels)}")
    if use := manifest.feedback:
        lines.append(f"These include feedback: {use.labelled:,} labelled, {use.pool:,} unlabelled")
        lines += [f"Set aside: {what}" for what in use.set_aside]
    if len(manifest.methods) > 1:
        tried = ", ".join(f"{method} {score:.1%}" for method, score in manifest.methods.items())
        lines.append(f"Method: {manifest.chosen['method']} (held out: {tried})")
    if manifest.scores is None:
        return lines
    first, *others = score_lines(manifest.scores)
    return [*lines, f"Held out, {first}", *others]
