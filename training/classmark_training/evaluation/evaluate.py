"""Scores a served model against rows that were read for it, whatever its task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from scipy.special import betaincinv

from classmark.artifacts.manifest import Delivered, Evaluation, RegressionScores, Reviewed, Verdict
from classmark.errors import InputError
from classmark.labels import OUT_OF_SCOPE
from classmark.model import Model
from classmark.promise import Promise, RecallPromise
from classmark.review import NO_TARGETS, Targets
from classmark_training.data.dataset import is_stray, strays_among
from classmark_training.data.rows import Row
from classmark_training.metrics.classification import delivered
from classmark_training.metrics.review import reviewed
from classmark_training.tasks import trainer_for
from classmark_training.tasks.multi_label import delivered_sets, reviewed_sets


def unknown_labels(model: Model, rows: Sequence[Row], file: Path) -> list[str]:
    """Returns the rows' labels that the model lacks. Raises if it lacks them all."""
    index = model.label_set.index
    answers = {answer for row in rows for answer, _ in row.targets}
    named = {label for answer in answers for label in model.task.labels_in(answer, index)}
    if named == {OUT_OF_SCOPE} and OUT_OF_SCOPE not in index:
        raise InputError(
            f"Every labelled row of {file} is out of scope, so there is no accuracy to measure. "
            "Add rows with labels, or run `classmark predict` to see how many go to review."
        )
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
    inside = found.take(np.flatnonzero(~strays_among(rows, labels.index)))
    trainer, rule = trainer_for(model.manifest.task), model.rule(targets)
    scores = trainer.evaluate(inside, in_scope(model, rows), model.arrays, labels)
    added: dict[str, object] = {}
    if model.kind.chosen:
        sets = found, model.kind.chosen(found), rows, labels, rule
        added["review"], kept = reviewed_sets(*sets), delivered_sets(*sets)
    elif task.gives_labels:
        kept = delivered(found, paths, labels, rule)
    if task.one_label:
        review = reviewed(found, paths, labels, rule)
        added["review"] = _with_verdicts(review, model.promises.recalls(targets))
    if targets.precision is not None:
        added["promise"] = judged(kept, model.promise(targets.precision))
    return scores.model_copy(update=added)


def _verdict(
    share: float, count: int, promise: Promise | RecallPromise
) -> tuple[Verdict, float, float]:
    """Judges a promise by a share of `count` rows. Returns its Clopper-Pearson interval too."""
    right = round(share * count)
    wrong = count - right
    low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0
    if not promise.promised:
        return "not_made", low, high
    if not count:
        return "untested", low, high
    if share >= promise.target:
        return "kept", low, high
    return "within_chance" if high >= promise.target else "broken", low, high


def judged(found: Delivered, promise: Promise) -> Delivered:
    verdict, low, high = _verdict(found.precision or 0, found.decided, promise)
    added = {"precision_low": low, "precision_high": high, "verdict": verdict}
    return found.model_copy(update={"target": promise.target, **added})


def _with_verdicts(review: Reviewed, promises: Mapping[str, RecallPromise]) -> Reviewed:
    watched = dict(review.watched)
    for label in promises.keys() & watched.keys():
        found, promise = watched[label], promises[label]
        verdict = _verdict(found.recall, found.rows, promise)[0]
        watched[label] = found.model_copy(update={"target": promise.target, "verdict": verdict})
    return review.model_copy(update={"watched": watched})
