"""Scores a served model against rows that were read for it, whatever its task."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from scipy.special import betaincinv

from classmark.artifacts.manifest import Delivered, Evaluation, RegressionScores
from classmark.errors import InputError
from classmark.labels import OUT_OF_SCOPE
from classmark.model import Model
from classmark.promise import Promise
from classmark.review import NO_TARGETS, Targets
from classmark_training.data.dataset import is_stray
from classmark_training.data.rows import Row
from classmark_training.metrics.classification import delivered
from classmark_training.metrics.review import reviewed
from classmark_training.tasks import trainer_for
from classmark_training.tasks.multi_label import delivered_sets


def unknown_labels(model: Model, rows: Sequence[Row], file: Path) -> list[str]:
    """Returns the rows' labels that the model lacks. Raises if it lacks them all."""
    index = model.label_set.index
    answers = {answer for row in rows for answer, _ in row.targets}
    named = {label for answer in answers for label in model.task.labels_in(answer, index)}
    if index.keys().isdisjoint({*named, *(label for row in rows for label in row.path)}):
        raise InputError(
            f"No row of {file} has one of {model.name}'s labels. Check --label-column."
        )
    return sorted(named - index.keys() - {OUT_OF_SCOPE})


def in_scope(model: Model, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not is_stray(row, model.label_set.index)]


def check(
    model: Model, rows: Sequence[Row], targets: Targets = NO_TARGETS
) -> Evaluation | RegressionScores:
    """Scores a model on the rows in scope, and shows what review catches among all of them."""
    task, labels = model.task, model.label_set
    if targets != NO_TARGETS and not task.gives_labels:
        raise InputError("Only labels come with a promise. Leave the target out.")
    if task.evaluator:
        own: Evaluation = resolve_name(task.evaluator)(model, rows)
        return own
    texts, paths = [row.text for row in rows], [row.path for row in rows]
    found = model.kind.score(texts) if task.gives_labels else model.kind.margins(texts)
    inside = found.take(np.flatnonzero([not is_stray(row, labels.index) for row in rows]))
    trainer, rule = trainer_for(model.manifest.task), model.rule(targets)
    scores = trainer.evaluate(inside, in_scope(model, rows), model.arrays, labels)
    if task.one_label:
        scores = scores.model_copy(update={"review": reviewed(found, paths, labels, rule)})
    if targets.precision is None:
        return scores
    if model.kind.chosen:
        kept = delivered_sets(found, model.kind.chosen(found), rows, labels, rule)
    else:
        kept = delivered(found, paths, labels, rule)
    return scores.model_copy(update={"promise": judged(kept, model.promise(targets.precision))})


def judged(found: Delivered, promise: Promise) -> Delivered:
    """Adds the verdict on a promise, and the Clopper-Pearson interval that it rests on."""
    right = round((found.precision or 0) * found.decided)
    wrong = found.decided - right
    low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0
    if not promise.promised:
        verdict = "not_made"
    elif found.precision is None:
        verdict = "untested"
    elif found.precision >= promise.target:
        verdict = "kept"
    else:
        verdict = "within_chance" if high >= promise.target else "broken"
    added = {"precision_low": low, "precision_high": high, "verdict": verdict}
    return found.model_copy(update={"target": promise.target, **added})
