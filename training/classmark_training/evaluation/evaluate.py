"""Scores a served model against rows that were read for it, whatever its task."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from classmark.artifacts.manifest import Evaluation, RegressionScores
from classmark.errors import InputError
from classmark.kinds.linear import Linear
from classmark.label_sets import members
from classmark.model import Model
from classmark_training.data.rows import Row
from classmark_training.methods.extraction import scoring
from classmark_training.metrics.classification import delivered
from classmark_training.tasks import TASKS


def unknown_labels(model: Model, rows: Sequence[Row], file: Path) -> list[str]:
    """Those that the rows name and the model lacks. If it lacks them all, the column is wrong."""
    index = model.label_set.index
    named = {name for row in rows for label, _ in row.targets for name in members(label, index)}
    if index.keys().isdisjoint({*named, *(label for row in rows for label in row.path)}):
        raise InputError(
            f"No row of {file} has one of {model.name}'s labels. Check --label-column."
        )
    return sorted(named - index.keys())


def check(
    model: Model, rows: Sequence[Row], target: float | None = None
) -> Evaluation | RegressionScores:
    """With a `target` precision, it also shows what that promise delivers."""
    task, labels, texts = model.manifest.task, model.label_set, [row.text for row in rows]
    if target is not None and task in ("fields", "value"):
        raise InputError("Only labels come with a promise. Leave --target-precision out.")
    if task == "fields":
        return scoring.evaluate(model, rows)
    found = cast(Linear, model.kind).margins(texts) if task == "value" else model.kind.score(texts)
    # A model of senses is scored on the first use in each text.
    scores = TASKS["label" if task == "uses" else task].evaluate(found, rows, model.arrays, labels)
    if target is None:
        return scores
    kept = delivered(found, [row.path for row in rows], labels, model.promise(target).rule)
    return scores.model_copy(update={"promise": kept})
