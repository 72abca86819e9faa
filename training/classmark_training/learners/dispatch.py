"""Checks the options against the learner that they choose, and runs it."""

from pkgutil import resolve_name
from typing import Any

from numpy.typing import NDArray

from classmark.errors import InputError
from classmark.tasks import TASKS
from classmark_training.learners import LEARNERS, PROJECTIONS, Learner, linear
from classmark_training.learners.examples import Examples, Tuning
from classmark_training.metrics.calibration import usual
from classmark_training.options import TrainOptions

# These need the plain linear model.
_LINEAR_ONLY = ("tier", "loss", "lexicon", "max_features", "keep_rows")


def learner_of(options: TrainOptions) -> Learner | None:
    """Returns None for the plain linear model."""
    return PROJECTIONS[options.projection] if options.projection else LEARNERS.get(options.learner)


def check(options: TrainOptions, depth: int) -> None:
    """Refuses options that the learner would ignore."""
    if options.words and options.learner != "decision-list":
        raise InputError("--word goes with --learner decision-list alone.")
    if options.projection and options.learner != "linear":
        raise InputError("--projection goes with the linear learner alone.")
    if options.dimensions and not options.projection:
        raise InputError("--dimensions goes with --projection alone.")
    if options.value_column and options.learner != "kernel":
        raise InputError("--value-column goes with --learner kernel alone.")
    if not (learner := learner_of(options)):
        if (kinds := TASKS[options.task].kinds) and "linear" not in kinds:
            raise InputError(f"This task needs --learner {' or '.join(kinds)}.")
        return
    chosen = "--projection" if options.projection else "--learner"
    start, plain = f"{chosen} {options.projection or options.learner} takes no", TrainOptions()
    if any(getattr(options, name) != getattr(plain, name) for name in _LINEAR_ONLY):
        raise InputError(f"{start} --tier, --loss, --lexicon, --max-features or --no-rows.")
    if options.task not in learner.tasks:
        raise InputError(f"{start} task but: {', '.join(learner.tasks)}. Leave {chosen} out.")
    if depth > 1 and not learner.hierarchies:
        raise InputError(f"{start} hierarchy. Give one level of labels.")


def fit(examples: Examples, tuning: Tuning, options: TrainOptions) -> dict[str, NDArray[Any]]:
    if not (learner := learner_of(options)):
        return linear.fit(examples, tuning, options)
    return {"calibration": usual(examples.labels), **resolve_name(learner.fit)(examples, options)}


def kind_of(options: TrainOptions) -> str:
    if learner := learner_of(options):
        return learner.kind
    return "accurate" if options.tier == "accurate" else "linear"
