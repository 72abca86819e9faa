from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import report, score_lines, standing

if TYPE_CHECKING:
    from classmark.manifest import Manifest

_FOR_A_DICTIONARY = {
    *("data", "name", "learner", "dictionaries", "positive", "text_columns", "label_columns"),
    *("skewed", "promote", "description", "credit", "licence", "limits", "as_json"),
}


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
@click.option("--feedback/--no-feedback", default=True, help="Include the name's feedback.")
@click.option("--promote", is_flag=True, help="Put this version in production.")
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
    multi_label: bool,
    feedback: bool,
    promote: bool,
    scheduler: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Train a new version of a model from a sheet of texts and labels, or from a dictionary."""
    from classmark.cluster import open_cluster
    from classmark.feedback import open_store
    from classmark.manifest import About
    from classmark.registry import Registry, check_name
    from classmark.settings import Settings
    from classmark_training.audit import expected
    from classmark_training.codebook import read_codebook
    from classmark_training.datasets import assemble
    from classmark_training.dictionaries import read_dictionaries
    from classmark_training.options import TrainOptions
    from classmark_training.publishing import publish
    from classmark_training.tables import read_unlabelled
    from classmark_training.targets import read_training
    from classmark_training.train import train

    check_name(name)
    given = {key: value for key, value in given.items() if value not in (None, ())}
    task = "distribution" if "share_columns" in given else "label"
    task = "labels" if multi_label else "value" if "value_column" in given else task
    if given["learner"] == "lexicon":
        _refuse_learning_options()
        _serve_dictionary(name, data, dictionaries, positive, promote, as_json, given)
        return
    if positive is not None:
        raise InputError("--positive goes with --learner lexicon alone.")
    if data.suffix.lower() == ".dic":
        raise InputError(f"{data} is a dictionary. Add --learner lexicon to make a model of it.")
    given |= _word_vectors(given)
    settings = TrainOptions(**given, task=task, lexicon=read_dictionaries(dictionaries))
    registry = Registry()
    # A misspelt --label-column must not leave a model to learn from the codebook alone.
    need_labels = not sheets and (not codebook or "label_columns" in given)
    rows, settings = read_training(data, sheets, settings, need_labels)
    rows += [row for file in unlabelled for row in read_unlabelled(file, settings.text_columns)]
    dataset = assemble(rows, read_codebook(codebook) if codebook else None, settings.fewest_labels)
    items = []
    if feedback and registry.production(name):
        with open_store(Settings.read()) as store:
            items = store.items(name)
    with open_cluster(scheduler) as cluster:
        artifact = train(name, dataset, settings, About(**given), cluster)
    ref, promoted = publish(registry, artifact, dataset.rows, items, promote)
    manifest = registry.manifest(ref)
    scores = manifest.scores
    estimate = expected(rows, scores.accuracy, scores.n) if scores else expected(rows)
    outlook = [] if manifest.task == "value" else estimate.lines()
    result = {**dict(manifest), "promoted": promoted, "expected": estimate}
    report(as_json, result, [*_summary(manifest), *outlook, standing(ref, promoted)])


def _word_vectors(given: dict[str, Any]) -> dict[str, Any]:
    """The options that stand for --vectors FILE."""
    if "vectors" in given and given["learner"] != "autoencoder":
        raise InputError("--vectors goes with --learner autoencoder alone.")
    if given.get("vectors", "random") in ("random", "pool"):
        return {}
    from classmark_training.learners.word_vectors import read_vectors

    if not (file := Path(given["vectors"])).is_file():
        raise InputError(f"--vectors takes random, pool or a file, and there is no file {file}.")
    return {"vectors": "file", "file_vectors": read_vectors(file)}


def _refuse_learning_options() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name not in _FOR_A_DICTIONARY and source is ParameterSource.COMMANDLINE:
            raise InputError(f"--learner lexicon learns nothing, so leave out {option.opts[0]}.")


def _serve_dictionary(
    name: str,
    data: Path,
    dictionaries: tuple[Path, ...],
    positive: str | None,
    promote: bool,
    as_json: bool,
    given: dict[str, Any],
) -> None:
    """With `dictionaries`, `data` holds labelled texts. Without, it is the dictionary."""
    from classmark.manifest import About
    from classmark.registry import Registry
    from classmark_training.dictionaries import read_dictionaries
    from classmark_training.lexicon import build
    from classmark_training.options import TrainOptions
    from classmark_training.publishing import publish
    from classmark_training.targets import read_training

    lexicon, settings = read_dictionaries(dictionaries or [data]), TrainOptions(**given)
    rows, settings = read_training(data, (), settings, True) if dictionaries else ([], settings)
    artifact, registry = build(name, lexicon, positive, rows, settings, About(**given)), Registry()
    ref, promoted = publish(registry, artifact, [], [], promote)
    manifest = registry.manifest(ref)
    chosen, (found, other) = manifest.chosen, (label.label for label in manifest.labels)
    lines = [
        f"Read {chosen['entries']:,} entries in: {', '.join(chosen['categories'])}",
        f"A text is {found} if it has any entry of {chosen['positive']}, and else {other}",
        *(score_lines(manifest.scores) if manifest.scores else []),
    ]
    report(as_json, {**dict(manifest), "promoted": promoted}, [*lines, standing(ref, promoted)])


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
    if not (scores := manifest.scores or manifest.errors):
        return lines
    first, *others = score_lines(scores)
    return [*lines, f"Held out, {first}", *others]
