"""Chooses a method and a tuning by cross-validation."""

import logging
from dataclasses import replace

from classmark_training.calibration import calibrated, usual
from classmark_training.distillation import SUPERVISED
from classmark_training.evaluation import agreement
from classmark_training.linear import Tuning
from classmark_training.teachers import TEACHERS
from classmark_training.validation import ROWS_TO_TUNE, CrossValidation, Recipe

log = logging.getLogger(__name__)

_COST_STEP = 2.5
_ALTERNATIVES = {"focus": (0.0, 0.55), "grams": (0.25, 0.75), "pairs": (0.7, 1.6)}
# A pool smaller than this share of the labelled rows cannot repay a teacher's time.
_SMALLEST_POOL = 0.1


def _merit(validation: CrossValidation, recipe: Recipe) -> float:
    return float(validation.credits(recipe, ROWS_TO_TUNE).mean())


def tune(validation: CrossValidation, method: str) -> Recipe:
    """Walks the cost up or down while that helps, then tries each other setting in turn."""

    def merit(tuning: Tuning) -> float:
        return _merit(validation, Recipe(method, tuning))

    best = Tuning()
    for factor in (_COST_STEP, 1 / _COST_STEP):
        for _ in range(3):
            nearby = replace(best, cost=round(best.cost * factor, 4))
            if merit(nearby) <= merit(best):
                break
            best = nearby
    for name, values in _ALTERNATIVES.items():
        best = max([best, *(replace(best, **{name: value}) for value in values)], key=merit)
    return Recipe(method, best)


def _teachers(validation: CrossValidation) -> list[str]:
    method, dataset = validation.options.method, validation.dataset
    if method != "auto":
        return [method] if method != SUPERVISED else []
    return list(TEACHERS) if len(dataset.pool) >= _SMALLEST_POOL * len(dataset.labelled) else []


def choose(
    validation: CrossValidation, tuning: Tuning | None = None
) -> tuple[Recipe, dict[str, float]]:
    """The recipe, and each method's held-out accuracy. A `tuning` that is given is kept."""
    teachers, forced = _teachers(validation), validation.options.method != "auto"
    if not validation.folds:
        return Recipe(validation.options.method if forced else SUPERVISED), {}
    log.info("Choosing settings by cross-validation")
    recipes = [Recipe(SUPERVISED, tuning) if tuning else tune(validation, SUPERVISED)]
    for method in teachers:
        log.info("Trying %s", method)
        recipes.append(Recipe(method, recipes[0].tuning))
    accuracies = {recipe.method: _accuracy(validation, recipe) for recipe in recipes}
    return recipes[-1] if forced else max(recipes, key=lambda r: _merit(validation, r)), accuracies


def _accuracy(validation: CrossValidation, recipe: Recipe) -> float:
    held, dataset = validation.run(recipe, ROWS_TO_TUNE), validation.dataset
    scores = calibrated(held.margins, dataset.labels, usual(dataset.labels))
    return float(agreement(scores, dataset.nodes[held.rows], dataset.labels).mean())
