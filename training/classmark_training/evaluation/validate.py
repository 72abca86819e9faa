"""Validation for publishing: a held-out set, and repeated resampling (Purpura, 2010).

Nothing is chosen, fitted or calibrated on the held-out set. The rest is the *construction set*.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.manifest import About, Evaluation
from classmark.errors import InputError
from classmark.kinds.linear import Linear
from classmark.labels import Label
from classmark.model import Model
from classmark.promise import Promise
from classmark_training.data.dataset import assemble
from classmark_training.data.files import Sources
from classmark_training.data.rows import Row, read_unlabelled
from classmark_training.data.targets import read_training
from classmark_training.evaluation.splits import Design, Split, read_cells, split, units_of
from classmark_training.features.near_duplicates import FOLDS
from classmark_training.fitting.cross_validation import CrossValidation, Recipe
from classmark_training.fitting.model_selection import choose
from classmark_training.fitting.train import fit_and_calibrate
from classmark_training.learners.linear import Examples, fit
from classmark_training.metrics.classification import agreement, evaluate
from classmark_training.numerics.parallel import in_parallel
from classmark_training.options import TrainOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class GroupedValidation(CrossValidation):
    """A held-out row takes its whole unit with it, the pool's part too."""

    design: Design

    @cached_property
    def units(self) -> NDArray[np.uint64]:
        return units_of(self.dataset, self.design, self.options.seed)

    def hidden_with(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.flatnonzero(np.isin(self.units, self.units[rows]))

    def leaves_some(self, rows: NDArray[np.int64]) -> bool:
        """Whether a labelled row is left to learn from, once these are held out."""
        near = self.dataset.corpus.groups
        return not np.isin(near[self.dataset.trusted], near[self.hidden_with(rows)]).all()

    @cached_property
    def folds(self) -> list[NDArray[np.int64]]:
        if not self.design.groups:
            return super().folds
        # Dealt in turn: by their hashes, a few groups could all fall in one fold.
        trusted = self.dataset.trusted
        places = np.unique(self.units[trusted], return_inverse=True)[1] % FOLDS
        folds = (trusted[places == place] for place in np.unique(places))
        return [fold for fold in folds if self.leaves_some(fold)]

    def examples(self, method: str, held_out: NDArray[np.int64]) -> Examples:
        return super().examples(method, self.hidden_with(held_out))


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float


@dataclass(frozen=True)
class Resampling:
    """Scores on the held-out set, but for `inner_accuracy`, which is on the rows drawn."""

    resamples: int
    accuracy: Spread
    macro_f1: Spread
    kappa: Spread | None
    inner_accuracy: Spread
    levels: list[Spread]
    per_label: dict[str, dict[str, Spread]]


@dataclass(frozen=True)
class Study:
    split: Split
    validation: GroupedValidation
    recipe: Recipe
    model: Model


def read_study(
    sources: Sources,
    options: TrainOptions,
    share: float,
    group_column: str | None,
    date_column: str | None,
) -> Study:
    master, options = read_training(sources.data, sources.sheets, options, not sources.sheets)
    pools = [(file, read_unlabelled(file, options.text_columns)) for file in sources.unlabelled]
    files = [(sources.data, master), *pools]
    groups, dates = (
        None if column is None else read_cells(files, column, option, options)
        for column, option in ((group_column, "--group-column"), (date_column, "--date-column"))
    )
    rows = [row for _, own in files for row in own]
    return prepare(rows, sources.codes(), options, Design(share, groups, dates))


def prepare(
    rows: Sequence[Row], codebook: Mapping[str, Label] | None, options: TrainOptions, design: Design
) -> Study:
    """Sets rows aside, and trains on the rest as `train` does."""
    if options.task != "label":
        raise InputError(
            "validate takes one label a text, and these rows have lists of labels. "
            "Run classmark train, and classmark evaluate on rows that you set aside."
        )
    parts = split(assemble(rows, codebook), design, options.seed)
    try:
        dataset = assemble(parts.construction, codebook)
    except InputError as error:
        raise InputError(
            f"With {len(parts.held):,} rows held out, too few remain. {error}"
        ) from None
    validation = GroupedValidation(dataset, options, design=design)
    if not validation.folds:
        log.info("The construction set cannot be split again, so the usual settings are kept")
    recipe, methods = choose(validation)
    artifact = fit_and_calibrate("validation", validation, recipe, methods, About())
    return Study(parts, validation, recipe, Model(artifact))


def score(study: Study, promise: Promise | None = None) -> Evaluation:
    """On the held-out set, with what a `promise` of the study's model delivered there."""
    held, model = study.split.held, study.model
    scores = model.kind.score([row.text for row in held])
    rule = promise.rule if promise else None
    return evaluate(scores, [row.path for row in held], model.label_set, rule)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(float(np.mean(values)), float(np.std(values, ddof=1)))


def _resample(study: Study, number: int) -> tuple[float, Evaluation]:
    """Draws whole units with replacement. One that is drawn twice counts twice."""
    validation, held = study.validation, study.split.held
    dataset, options = validation.dataset, validation.options
    units, places = np.unique(validation.units[dataset.sample], return_inverse=True)
    size = max(1, round(validation.design.share * len(units)))
    drawn = np.random.default_rng([options.seed, number]).integers(len(units), size=size)
    inner = np.repeat(dataset.sample, np.bincount(drawn, minlength=len(units))[places])
    if not validation.leaves_some(inner):
        raise InputError(
            "A resample left nothing to learn from. Add rows or groups, or lower --held-out."
        )
    arrays = fit(validation.examples(study.recipe.method, inner), study.recipe.tuning, options)
    model = Linear({**arrays, "calibration": study.model.arrays["calibration"]}, dataset.labels)
    guesses = model.score([dataset.texts[row] for row in inner])
    scores = model.score([row.text for row in held])
    return (
        float(agreement(guesses, dataset.nodes[inner], dataset.labels).mean()),
        evaluate(scores, [row.path for row in held], dataset.labels),
    )


def resample(study: Study, count: int) -> Resampling:
    """Teacher and student are refitted each time, with the settings and features of the study."""
    log.info("Resampling %s times", f"{count:,}")
    results = in_parallel(lambda number: _resample(study, number), range(count))
    runs = [scores for _, scores in results]
    kappas = [run.kappa for run in runs if run.kappa is not None]
    present = [label for label, scores in runs[0].per_label.items() if scores.support]
    return Resampling(
        resamples=count,
        accuracy=_spread([run.accuracy for run in runs]),
        macro_f1=_spread([run.macro_f1 for run in runs]),
        kappa=_spread(kappas) if len(kappas) == count else None,
        inner_accuracy=_spread([inner for inner, _ in results]),
        levels=[
            _spread([level.accuracy for level in same])
            for same in zip(*(run.levels for run in runs), strict=True)
        ],
        per_label={
            label: {
                name: _spread([getattr(run.per_label[label], name) for run in runs])
                for name in ("precision", "recall", "f1")
            }
            for label in present
        },
    )
