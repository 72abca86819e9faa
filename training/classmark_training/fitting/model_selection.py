"""Chooses a method and a tuning by cross-validation."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from classmark.tasks import TASKS
from classmark_training.fitting.cross_validation import ROWS_TO_TUNE, CrossValidation, Recipe
from classmark_training.learners.dispatch import learner_of
from classmark_training.learners.linear import Tuning
from classmark_training.metrics.calibration import calibrated, usual
from classmark_training.metrics.classification import agreement
from classmark_training.teachers import TEACHERS
from classmark_training.teachers.distillation import SUPERVISED
from classmark_training.teachers.embedding import NO_ENCODER

log = logging.getLogger(__name__)

_STUDENT = Tuning(cost=1.5)
_MAX_TO_SEARCH, _SAMPLE = 45_000, 20_000
_COST_STEP = 2.5
_ALTERNATIVES: dict[str, tuple[float, ...]] = {
    "vectors": (0.5, 1.8, 0.0),
    "focus": (0.0, 0.55),
    "grams": (0.25, 0.75),
    "pairs": (0.7, 1.6),
}
# A pool smaller than this share of the labelled rows cannot repay a teacher's time.
_MIN_POOL = 0.1


def _merit(validation: CrossValidation, tuning: Tuning) -> float:
    return float(validation.soft_accuracy(Recipe(SUPERVISED, tuning), ROWS_TO_TUNE).mean())


def _walk_cost(validation: CrossValidation, best: Tuning, factors: Sequence[float]) -> Tuning:
    """Multiplies the cost by each factor for as long as that helps."""
    for factor in factors:
        for _ in range(3):
            nearby = replace(best, cost=round(best.cost * factor, 4))
            if _merit(validation, nearby) <= _merit(validation, best):
                break
            best = nearby
    return best


def tune(validation: CrossValidation) -> Tuning:
    """Walks the cost up or down, then tries each other setting in turn."""
    dataset = validation.dataset
    if len(dataset.labelled) > _MAX_TO_SEARCH:
        # Only the cost depends much on the number of rows, and more rows want less of it.
        some = np.random.default_rng(validation.options.seed).permutation(len(dataset.labelled))
        sample = replace(dataset, labelled=dataset.at(np.sort(some[:_SAMPLE])), pool=())
        return _walk_cost(validation, tune(validation.of(sample)), [1 / _COST_STEP])
    best = Tuning()
    alternatives = _ALTERNATIVES
    if validation.options.tier == "accurate":
        alternatives = {"embedding": (0.6, 1.6, 2.5), **alternatives}
    best = _walk_cost(validation, best, [_COST_STEP, 1 / _COST_STEP])
    merit = partial(_merit, validation)
    for name, values in alternatives.items():
        best = max([best, *(replace(best, **{name: value}) for value in values)], key=merit)
    return best


def _teachers(validation: CrossValidation) -> list[str]:
    """Returns the teachers to try, the usual winner first."""
    options, dataset = validation.options, validation.dataset
    if options.method != "auto":
        return [options.method] if options.method != SUPERVISED else []
    small_pool = len(dataset.pool) <= _MIN_POOL * len(dataset.trusted)
    if small_pool or learner_of(options) or not TASKS[options.task].one_label:
        return []
    return [
        name
        for name, teacher in TEACHERS.items()
        if len(options.text_columns) >= teacher.min_text_columns
        and not (teacher.needs_encoder and options.encoder == NO_ENCODER)
    ]


def choose(
    validation: CrossValidation, tuning: Tuning | None = None
) -> tuple[Recipe, dict[str, float]]:
    """The recipe, and each method's held-out accuracy. A `tuning` that is given is kept."""
    teachers = _teachers(validation)
    dataset = validation.dataset
    if not validation.folds or learner_of(validation.options):
        return Recipe(teachers[0], _STUDENT) if teachers else Recipe(), {}
    log.info("Choosing settings by cross-validation")
    plain = Recipe(SUPERVISED, tuning or tune(validation))
    # A tuning for a few labelled rows does not suit a student of a larger pool.
    student = plain.tuning if len(dataset.labelled) > len(dataset.pool) else _STUDENT
    taught = [Recipe(method, student) for method in teachers]
    if not taught:
        return plain, {}
    accuracies = {}
    for recipe in (plain, *taught):
        log.info("Trying %s", recipe.method)
        accuracies[recipe.method] = _accuracy(validation, recipe)
    best = taught[0]
    for rival in taught[1:]:
        if _lead(validation, rival, best) > 1:
            best = rival
    # Rows that were chosen for being hard understate what a teacher does for the others.
    needed = 0 if len(dataset.sample) >= 0.5 * len(dataset.trusted) else -1
    helps = validation.options.method != "auto" or _lead(validation, best, plain) > needed
    return best if helps else plain, accuracies


def _lead(validation: CrossValidation, recipe: Recipe, other: Recipe) -> float:
    """How far one recipe is ahead of another, in standard errors of their paired difference."""
    gains = validation.soft_accuracy(recipe, ROWS_TO_TUNE) - validation.soft_accuracy(
        other, ROWS_TO_TUNE
    )
    return float(gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-3))


def _accuracy(validation: CrossValidation, recipe: Recipe) -> float:
    held = validation.run(recipe, ROWS_TO_TUNE)
    dataset = validation.dataset
    scores = calibrated(held.margins, dataset.labels, usual(dataset.labels))
    return float(agreement(scores, dataset.nodes[held.rows], dataset.labels).mean())
