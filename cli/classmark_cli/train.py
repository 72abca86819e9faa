from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import announce, feedback_lines, score_lines

if TYPE_CHECKING:
    from classmark.artifacts.manifest import Manifest

_FOR_A_DICTIONARY = {
    *("data", "name", "learner", "dictionaries", "positive", "text_columns", "label_columns"),
    *("skewed", "promote", "description", "credit", "licence", "limits", "as_json"),
}


@click.command()
@click.argument("data", type=options.FILE)
@options.name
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
@click.option("--value-column", metavar="COLUMN", help="For --learner kernel: a number to predict.")
@click.option("--skewed", is_flag=True, help="The rows are no random sample: promise nothing.")
@options.codebook
@options.labels
@click.option(
    "--learner",
    type=click.Choice(["linear", "lexicon", "decision-list", "autoencoder", "kernel"]),
    default="linear",
    help="The kind of model. A lexicon serves a dictionary as it is.",
)
@click.option(
    "--lexicon",
    "dictionaries",
    type=options.FILE,
    multiple=True,
    help="A dictionary, whose categories become features. It can be repeated.",
)
@click.option(
    "--positive",
    metavar="CATEGORY[=LABEL]",
    help="For --learner lexicon: the category whose words decide the label.",
)
@click.option(
    "--vectors",
    metavar="random|pool|FILE",
    help="For --learner autoencoder: where word vectors start. The default is random.",
)
@click.option(
    "--word",
    "words",
    multiple=True,
    metavar="WORD",
    help="For --learner decision-list: the labels are this word's senses.",
)
@click.option(
    "--projection", type=click.Choice(options.PROJECTIONS), help="Learn from this, not n-grams."
)
@click.option("--dimensions", type=click.IntRange(1, 1000), help="The projection's size.")
@options.unlabelled
@options.method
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
@options.feedback
@options.promote
@click.option("--description", help="For the card: what the model does.")
@click.option("--credit", help="For the card: who made and labelled the data.")
@click.option("--licence", help="For the card: the terms of use.")
@click.option("--limit", "limits", multiple=True, help="For the card: a known limit.")
@options.scheduler
@options.as_json
def train(
    data: Path,
    name: str,
    codebook: Path | None,
    sheets: tuple[Path, ...],
    unlabelled: tuple[Path, ...],
    dictionaries: tuple[Path, ...],
    positive: str | None,
    feedback: bool,
    promote: bool,
    scheduler: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Train a new version of a model from a sheet of texts and labels, or from a dictionary."""
    from classmark.artifacts.manifest import About
    from classmark.system.cluster import open_cluster
    from classmark_training.data.files import Sources, read_dataset, read_lexicon
    from classmark_training.fitting.train import train
    from classmark_training.labelling.expected_accuracy import expected
    from classmark_training.methods import lexicon
    from classmark_training.versions.publish import Publisher

    given, learns = options.present(given), given["learner"] != "lexicon"
    publisher = Publisher.of(name, promote=promote, feedback=feedback and learns)
    sources, about = Sources(data, sheets, unlabelled, codebook, dictionaries), About(**given)
    if not learns:
        _refuse_learning_options()
        categories, rows, settings = read_lexicon(sources, given)
        new = publisher.publish(lexicon.build(name, categories, positive, rows, settings, about))
        announce(as_json, new, _dictionary_summary(new.manifest))
        return
    if positive is not None:
        raise InputError("--positive goes with --learner lexicon alone.")
    rows, dataset, settings = read_dataset(sources, given)
    with open_cluster(scheduler) as cluster:
        artifact = train(name, dataset, settings, about, cluster)
    new = publisher.publish(artifact, dataset.rows)
    scores = new.manifest.scores
    estimate = expected(rows, scores.accuracy, scores.n) if scores else expected(rows)
    outlook = [] if settings.task == "value" else estimate.lines()
    announce(as_json, new, [*_summary(new.manifest), *outlook], expected=estimate)


def _refuse_learning_options() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name not in _FOR_A_DICTIONARY and source is ParameterSource.COMMANDLINE:
            raise InputError(f"--learner lexicon learns nothing, so leave out {option.opts[0]}.")


def _dictionary_summary(manifest: "Manifest") -> list[str]:
    chosen, (found, other) = manifest.chosen, (label.label for label in manifest.labels)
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
    if data.rare_labels:
        lines.append(f"Labels with only one or two rows: {', '.join(data.rare_labels)}")
    lines += feedback_lines(manifest)
    if len(manifest.methods) > 1:
        tried = ", ".join(f"{method} {score:.1%}" for method, score in manifest.methods.items())
        lines.append(f"Method: {manifest.chosen['method']} (held out: {tried})")
    if not (scores := manifest.scores or manifest.errors):
        return lines
    first, *others = score_lines(scores)
    return [*lines, f"Held out, {first}", *others]
