"""What `train --learner` can fit. All share cross-validation, calibration and retraining."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from numpy.typing import NDArray

from classmark.errors import InputError
from classmark_training.learners import linear
from classmark_training.metrics.calibration import usual
from classmark_training.options import TrainOptions


@dataclass(frozen=True)
class Learner:
    kind: str
    fit: str  # A function of examples and options, which gives an artifact's arrays.
    tasks: tuple[str, ...] = ("label",)
    rows_to_score: int = 50_000  # Folds are run until they have held out this many.
    hierarchies: bool = False


_HERE = "classmark_training.learners"
_PROJECTED, _SHARES = f"{_HERE}.projections.classifier:fit", ("label", "distribution")
LEARNERS: dict[str, Learner] = {
    "decision-list": Learner("decision-list", f"{_HERE}.decision_list:fit"),
    "autoencoder": Learner("autoencoder", f"{_HERE}.autoencoder:fit", _SHARES, 1500),
    "kernel": Learner("kernel", _PROJECTED, (*_SHARES, "value"), 4000, hierarchies=True),
}
PROJECTIONS: dict[str, Learner] = {
    **dict.fromkeys(
        ("pca", "svd", "ica", "cca", "fisher"), Learner("linear", _PROJECTED, _SHARES, 4000, True)
    ),
    **dict.fromkeys(
        ("kernel-pca", "kernel-cca", "hidden"), Learner("kernel", _PROJECTED, _SHARES, 4000, True)
    ),
    "topics": Learner("topics", f"{_HERE}.topics:fit", rows_to_score=4000),
}
# These need the plain linear model.
_LINEAR_ONLY = ("tier", "loss", "lexicon", "max_features", "keep_rows")


def learner_of(options: TrainOptions) -> Learner | None:
    """None for the plain linear model."""
    return PROJECTIONS[options.projection] if options.projection else LEARNERS.get(options.learner)


def check(options: TrainOptions, depth: int) -> None:
    """Refuses what a learner would otherwise pass over in silence."""
    if options.words and options.learner != "decision-list":
        raise InputError("--word goes with --learner decision-list alone.")
    if options.projection and options.learner != "linear":
        raise InputError("--projection goes with the linear learner alone.")
    if options.dimensions and not options.projection:
        raise InputError("--dimensions goes with --projection alone.")
    if options.task == "value" and options.learner != "kernel":
        raise InputError("--value-column goes with --learner kernel alone.")
    if not (learner := learner_of(options)):
        return
    chosen = "--projection" if options.projection else "--learner"
    start, plain = f"{chosen} {options.projection or options.learner} takes no", TrainOptions()
    if any(getattr(options, name) != getattr(plain, name) for name in _LINEAR_ONLY):
        raise InputError(f"{start} --tier, --loss, --lexicon, --max-features or --no-rows.")
    if options.task not in learner.tasks:
        raise InputError(f"{start} task but: {', '.join(learner.tasks)}. Leave {chosen} out.")
    if depth > 1 and not learner.hierarchies:
        raise InputError(f"{start} hierarchy. Give one level of labels.")


def fit(
    examples: linear.Examples, tuning: linear.Tuning, options: TrainOptions
) -> dict[str, NDArray[Any]]:
    if not (learner := learner_of(options)):
        return linear.fit(examples, tuning, options)
    return {"calibration": usual(examples.labels), **resolve_name(learner.fit)(examples, options)}


def kind_of(options: TrainOptions) -> str:
    if learner := learner_of(options):
        return learner.kind
    return "accurate" if options.tier == "accurate" else "linear"
