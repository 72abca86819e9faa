"""Chooses a method and a tuning by cross-validation."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from classmark.tasks import TASKS
from classmark_training.fitting.cross_validation import ROWS_TO_TUNE, CrossValidation, Recipe
from classmark_training.learners.dispatch import learner_of
from classmark_training.learners.examples import Tuning, rarities
from classmark_training.metrics.calibration import calibrated, fit_rarity, usual
from classmark_training.metrics.classification import agreement
from classmark_training.teachers import TEACHERS
from classmark_training.teachers.distillation import SUPERVISED
from classmark_training.teachers.embedding import NO_ENCODER

log = logging.getLogger(__name__)

_STUDENT = Tuning(cost=0.6, focus=0.55, vectors=0.8)
_MAX_TO_SEARCH, _SAMPLE = 45_000, 20_000
_COST_STEP = 2.5
# A setting moves along the first of its paths that helps, for as long as that does.
_PATHS: dict[str, tuple[tuple[float, ...], ...]] = {
    "embedding": ((1.6, 2.5), (0.6,)),
    "vectors": ((0.5, 0.0), (1.7,)),
    "focus": ((0.55,), (0.0,)),
    "grams": ((0.25,), (0.75,)),
    "pairs": ((1.6,), (0.7,)),
}
# A change must lead by this many standard errors, or few rows would choose by chance.
_MIN_LEAD = 1.0
# The accurate tier takes the first of these that costs no more than this much accuracy.
_SURE_LEADS, _CASCADE_LOSS = (0.45, 0.6, 0.8, 1.1, 1.5), 0.001
# A pool smaller than this share of the labelled rows cannot repay a teacher's time.
_MIN_POOL = 0.1


def _walk(
    validation: CrossValidation, best: Tuning, name: str, paths: Iterable[Iterable[float]]
) -> Tuning:
    start = best
    for path in paths:
        for value in path:
            change: dict[str, Any] = {name: value}
            nearby = replace(best, **change)
            rivals = (Recipe(tuning=replace(own, rough=True)) for own in (nearby, best))
            if _lead(validation, *rivals) <= _MIN_LEAD:
                break
            best = nearby
        if best != start:
            break
    return best


def _costs(start: float, factor: float) -> list[float]:
    return [round(start * factor**steps, 4) for steps in (1, 2, 3)]


def tune(validation: CrossValidation) -> Tuning:
    """Walks the cost up or down, then each other setting in turn."""
    dataset = validation.dataset
    if len(dataset.labelled) > _MAX_TO_SEARCH:
        # Only the cost depends much on the number of rows, and more rows want less of it.
        some = np.random.default_rng(validation.options.seed).permutation(len(dataset.labelled))
        sample = replace(dataset, labelled=dataset.at(np.sort(some[:_SAMPLE])), pool=())
        best = tune(validation.of(sample))
        return _walk(validation, best, "cost", [_costs(best.cost, 1 / _COST_STEP)])
    best, paths = _suited(validation, Tuning()), dict(_PATHS)
    if not best.vectors:
        del paths["vectors"]
    if validation.options.tier != "accurate":
        del paths["embedding"]
    costs = [_costs(best.cost, factor) for factor in (_COST_STEP, 1 / _COST_STEP)]
    for name, own in {"cost": costs, **paths}.items():
        best = _walk(validation, best, name, own)
    return best


def _suited(validation: CrossValidation, tuning: Tuning) -> Tuning:
    """Drops the word vectors if the texts are in a language that their table lacks."""
    suits = learner_of(validation.options) or validation.views.word_vectors
    return tuning if suits else replace(tuning, vectors=0.0)


def finished(validation: CrossValidation, recipe: Recipe) -> Recipe:
    """Adds the settings that are fitted, once the search has chosen the others."""
    return _with_cascade(validation, _with_rarity(validation, recipe))


def _with_rarity(validation: CrossValidation, recipe: Recipe) -> Recipe:
    """Shifts scores toward rare labels, which a hinge loss is biased against."""
    if not TASKS[validation.options.task].one_label:
        return recipe
    dataset, held = validation.dataset, validation.run(recipe, ROWS_TO_TUNE)
    labels, nodes = dataset.labels, dataset.nodes[held.rows]
    rarity = recipe.tuning.rarity + fit_rarity(held.margins, rarities(labels), nodes, labels)
    # A held-out row adds to its own label's count, so a shift toward common labels only seems good.
    rarity = round(max(0.0, rarity), 3)
    return replace(recipe, tuning=replace(recipe.tuning, rarity=rarity))


def _with_cascade(validation: CrossValidation, recipe: Recipe) -> Recipe:
    """Lets the accurate tier skip the encoder for as many texts as it can at no cost."""
    if validation.options.tier != "accurate" or recipe.tuning.sure_lead is not None:
        return recipe
    enough = _accuracy(validation, recipe) - _CASCADE_LOSS
    recipes = (replace(recipe, tuning=replace(recipe.tuning, sure_lead=x)) for x in _SURE_LEADS)
    return next((some for some in recipes if _accuracy(validation, some) >= enough), recipe)


def _teachers(validation: CrossValidation) -> list[str]:
    """Returns the teachers to try, the usual winner first."""
    options, dataset = validation.options, validation.dataset
    if options.method != "auto":
        return [options.method] if options.method != SUPERVISED else []
    small_pool = len(dataset.pool) <= _MIN_POOL * len(dataset.trusted)
    if small_pool or learner_of(options) or not TASKS[options.task].one_label:
        return []
    has_meaning = options.encoder != NO_ENCODER or validation.views.word_vectors
    return [
        name
        for name, teacher in TEACHERS.items()
        if len(options.text_columns) >= teacher.min_text_columns
        and (has_meaning or not teacher.needs_encoder)
    ]


def choose(
    validation: CrossValidation, tuning: Tuning | None = None
) -> tuple[Recipe, dict[str, float]]:
    """The recipe, and each method's held-out accuracy. A `tuning` that is given is kept."""
    teachers = _teachers(validation)
    dataset = validation.dataset
    if not validation.folds or learner_of(validation.options):
        method, usual_tuning = (teachers[0], _STUDENT) if teachers else (SUPERVISED, Tuning())
        return Recipe(method, _suited(validation, usual_tuning)), {}
    log.info("Choosing settings by cross-validation")
    plain = Recipe(SUPERVISED, tuning or tune(validation))
    # A tuning for a few labelled rows does not suit a student of a larger pool.
    student = (
        plain.tuning if len(dataset.labelled) > len(dataset.pool) else _suited(validation, _STUDENT)
    )
    taught = [Recipe(method, student) for method in teachers]
    if not taught:
        return finished(validation, plain), {}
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
    return finished(validation, best if helps else plain), accuracies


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
