"""The functions that `classmark` forwards: `train`, `evaluate`, `suggest`, `estimate`, `publish`.

Each checks its arguments, puts them in a table in memory, and calls what its command calls.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

from pydantic import PositiveInt, StrictBool

from classmark.artifacts.archive import detached
from classmark.artifacts.artifact import Artifact
from classmark.errors import InputError
from classmark.interop.columns import as_column, as_table, is_table
from classmark.label_sets import as_list
from classmark.model import Model
from classmark_training.api import tables
from classmark_training.api.arguments import (
    EstimateArguments,
    EvaluateArguments,
    SuggestArguments,
    TrainArguments,
    checked_options,
    checked_value,
    python_errors,
)
from classmark_training.api.estimate import estimate_shares
from classmark_training.api.evaluate import evaluate_model
from classmark_training.api.results import (
    LabelResults,
    Publication,
    Shares,
    Suggestion,
    Suggestions,
    ValueResults,
)
from classmark_training.api.train import TrainedModel, train_model
from classmark_training.data.files import Sources
from classmark_training.labelling.suggest import Order, suggest_rows
from classmark_training.options import TrainOptions
from classmark_training.versions.publish import Publisher


@python_errors()
def train(
    texts: Iterable[Any],
    labels: Iterable[Any] | None,
    unlabelled: Any = None,
    codebook: Any = None,
    *,
    out_of_scope: Any = None,
    **options: Unpack[TrainArguments],
) -> TrainedModel:
    """Trains a model, and stores nothing. The options are those of `classmark train`.

    A label that is None, NaN or "" leaves its text unlabelled. Lists of labels give a multi-label
    model, and a table of labels gives a hierarchy, with the top level first. `out_of_scope` takes
    texts that fit no label.
    """
    given = checked_options("train", TrainArguments, options)
    if given.get("learner") == "lexicon" and "lexicon" not in given:
        raise InputError("--learner lexicon needs a dictionary. Give its file as --lexicon.")
    sources, given = _sources(texts, labels, unlabelled, codebook, given)
    strays = tables.text_tables(out_of_scope, given.get("text_columns", ()), "out_of_scope")
    sources = replace(sources, out_of_scope=strays)
    return TrainedModel(train_model("model", sources, given))


@python_errors()
def evaluate(
    model: Model, texts: Iterable[Any], labels: Iterable[Any], **options: Unpack[EvaluateArguments]
) -> LabelResults | ValueResults:
    """Scores a model on labelled texts. The options are those of `classmark evaluate`."""
    given = checked_options("evaluate", EvaluateArguments, options)
    text_columns = tables.text_columns(texts, given.pop("text_columns", ()))
    label_columns = tables.label_columns(labels, "label")
    if not is_table(labels) and "label_columns" in given:
        raise InputError("`label_columns` goes with a table as `labels`. Leave it out.")
    # A table's columns are the levels of a hierarchy, unless the model has names for its own.
    settings = _model(model).manifest.settings
    named = {*settings.get("share_columns", ()), settings.get("value_column")}
    named |= {*settings.get("fields", ())}
    if named.isdisjoint(label_columns):
        given.setdefault("label_columns", tuple(label_columns))
    data = tables.joined("labels", texts=text_columns, labels=label_columns)
    return evaluate_model(model, data, text_columns=list(text_columns), **given)


@python_errors()
def suggest(
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    count: int = 100,
    *,
    codebook: Any = None,
    **options: Unpack[SuggestArguments],
) -> Suggestions:
    """Picks the texts most worth labelling next. The options are those of `classmark suggest`."""
    given = checked_options("suggest", SuggestArguments, options)
    sources, given = _sources(texts, labels, None, codebook, given)
    ordered = {name: given.pop(name) for name in Order.__annotations__ if name in given}
    order = Order(checked_value(PositiveInt, count, "count"), **ordered)
    done = suggest_rows(sources, order, TrainOptions(**given))
    multi_label = all(as_list(row.path[-1]) is not None for row in done.rows if row.path)
    found = Suggestions()
    for pick in done.picks:
        listed = as_list(pick.guess) if multi_label and pick.guess else None
        guess = pick.guess if listed is None else listed
        found.append(Suggestion(pick.index, done.rows[pick.index].text, pick.reason, guess))
    found.audit = done.audit
    return found


@python_errors()
def estimate(
    model: Model,
    texts: Iterable[Any],
    by: Iterable[Any] | None = None,
    *,
    labelled: Any = None,
    **options: Unpack[EstimateArguments],
) -> Shares:
    """Estimates each label's share of the texts, and of each group that the column `by` marks.

    The options are those of `classmark estimate`.
    """
    given = checked_options("estimate", EstimateArguments, options)
    text_columns = tables.text_columns(texts, given.pop("text_columns", ()))
    groups = {}
    if isinstance(by, str) and is_table(texts):
        groups = as_table(texts, "texts", [by])
    elif by is not None:
        name = str(getattr(by, "name", None) or "by")
        groups = {"by" if name in text_columns else name: as_column(by, "by")}
    return estimate_shares(
        _model(model),
        tables.joined("texts", texts=text_columns, by=groups),
        text_columns=list(text_columns),
        by=next(iter(groups), None),
        labelled=tables.file_or_table(labelled, "labelled"),
        **given,
    )


@python_errors()
def publish(
    model: Model, name: str, promote: bool = False, *, feedback: bool = True
) -> Publication:
    """Adds a model to the registry as the next version of `name`, as `classmark train` does.

    A model from `train` takes its rows along, and first learns the name's `feedback`. A model that
    was loaded has no rows, and is published as it is.
    """
    artifact = Artifact(_model(model).manifest, model.arrays)
    rows = model.rows if isinstance(model, TrainedModel) else None
    if rows is None:
        artifact = detached(artifact)
    name = checked_value(str, name, "name")
    promote = checked_value(StrictBool, promote, "promote")
    feedback = checked_value(StrictBool, feedback, "feedback")
    publisher = Publisher.of(name, promote=promote, feedback=feedback and rows is not None)
    new = publisher.publish(artifact.amended(name=name), rows or ())
    return Publication(name, new.ref.version, new.promoted)


def _model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(
            f"`model` is a {type(model).__name__}. Give the result of `train` or `load`."
        )
    return model


def _sources(
    texts: Any, labels: Any, unlabelled: Any, codebook: Any, given: Mapping[str, Any]
) -> tuple[Sources, dict[str, Any]]:
    """Returns the tables to learn from, and the options that say how to read and use them."""
    options = {name: value for name, value in given.items() if name not in ("sheets", "lexicon")}
    names = given.get("text_columns", ())
    text_columns = tables.text_columns(texts, names)
    if labels is None:
        labels = [None] * len(next(iter(text_columns.values())))
    label_name = given.get("value_column") or given.get("label_columns", ["label"])[0]
    label_columns = tables.label_columns(labels, label_name)
    if is_table(labels) and given.keys().isdisjoint(
        ("label_columns", "share_columns", "value_column")
    ):
        options["label_columns"] = tuple(label_columns)
    sources = Sources(
        tables.joined("labels", texts=text_columns, labels=label_columns),
        given.get("sheets", ()),
        tables.text_tables(unlabelled, names, "unlabelled"),
        tables.codebook_table(codebook),
        given.get("lexicon", ()),
    )
    return sources, options
