"""The tables of learners. All share cross-validation, calibration and retraining."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Learner:
    """The function is imported on first use, so that `--help` can list learners quickly."""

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
NAMES = ("linear", "lexicon", *LEARNERS)  # The choices of --learner.
