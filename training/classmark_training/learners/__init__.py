"""What `train --learner` can fit. All share cross-validation, calibration and retraining."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from numpy.typing import NDArray

from classmark.errors import InputError
from classmark_training import linear
from classmark_training.calibration import usual
from classmark_training.options import TrainOptions


@dataclass(frozen=True)
class Learner:
    kind: str
    fit: str  # A function of examples and options, which gives an artifact's arrays.
    tasks: tuple[str, ...] = ("label",)
    rows_to_score: int = 50_000  # Folds are run until they have held out this many.


_HERE = "classmark_training.learners"
LEARNERS: dict[str, Learner] = {
    "decision-list": Learner("decision-list", f"{_HERE}.decision_list:fit"),
    "autoencoder": Learner(
        "autoencoder", f"{_HERE}.autoencoder:fit", ("label", "distribution"), 1500
    ),
}
# These need the linear model.
_LINEAR_ONLY = ("tier", "loss", "lexicon", "max_features", "keep_rows")


def check(options: TrainOptions, depth: int) -> None:
    """Refuses what a learner would otherwise pass over in silence."""
    if options.words and options.learner != "decision-list":
        raise InputError("--word goes with --learner decision-list alone.")
    if not (learner := LEARNERS.get(options.learner)):
        return
    start, plain = f"--learner {options.learner} takes no", TrainOptions()
    if any(getattr(options, name) != getattr(plain, name) for name in _LINEAR_ONLY):
        raise InputError(f"{start} --tier, --loss, --lexicon, --max-features or --no-rows.")
    if options.task not in learner.tasks:
        raise InputError(f"{start} task but: {', '.join(learner.tasks)}. Use the linear learner.")
    if depth > 1:
        raise InputError(f"{start} hierarchy. Give one level of labels.")


def fit(
    examples: linear.Examples, tuning: linear.Tuning, options: TrainOptions
) -> dict[str, NDArray[Any]]:
    if options.learner not in LEARNERS:
        return linear.fit(examples, tuning, options)
    arrays = resolve_name(LEARNERS[options.learner].fit)(examples, options)
    return {"calibration": usual(examples.labels), **arrays}
