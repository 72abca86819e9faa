"""Validation for publishing: a held-out set, and repeated resampling (Purpura, 2010).

Nothing is chosen, fitted or calibrated on the held-out set. The rest is the *construction set*.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import About, Evaluation
from classmark.errors import InputError
from classmark.labels import Label
from classmark.model import Model
from classmark.system.cluster import LOCAL, Cluster
from classmark_training.data.dataset import assemble
from classmark_training.data.files import Sources, read_tables
from classmark_training.data.rows import Row
from classmark_training.evaluation.evaluate import check
from classmark_training.evaluation.splits import (
    Design,
    Split,
    read_cells,
    split,
    units_of,
    with_strays,
)
from classmark_training.features.near_duplicates import FOLDS
from classmark_training.fitting.cross_validation import CrossValidation, Recipe
from classmark_training.fitting.model_selection import choose
from classmark_training.fitting.train import check_options, fit_and_calibrate
from classmark_training.learners.dispatch import fit
from classmark_training.numerics.parallel import in_parallel
from classmark_training.options import TrainOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class GroupedValidation(CrossValidation):
    """Cross-validation that holds out whole units: groups, or sets of near-duplicates."""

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
        # Groups go to the folds in turn, because hashing could put a few groups all in one fold.
        trusted = self.dataset.trusted
        places = np.unique(self.units[trusted], return_inverse=True)[1] % FOLDS
        folds = (trusted[places == place] for place in np.unique(places))
        return [fold for fold in folds if self.leaves_some(fold)]


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float


@dataclass(frozen=True)
class Resampling:
    """Scores over the resamples, on the held-out set. `inner_accuracy` is on the rows drawn."""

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
    given: Mapping[str, Any],
    held_out: float,
    group_column: str | None,
    date_column: str | None,
    cluster: Cluster,
) -> Study:
    """Reads the tables as `train` does, and prepares a study of them."""
    if given.get("learner") == "lexicon":
        raise InputError("A lexicon learns nothing, so `train` scores it fairly on every row.")
    tables, options = read_tables(sources, given)
    placed = tables[: len(tables) - len(sources.out_of_scope)]
    groups, dates = (
        None if column is None else read_cells(placed, column, option, options)
        for column, option in ((group_column, "--group-column"), (date_column, "--date-column"))
    )
    rows = [row for _, own in tables for row in own]
    return prepare(rows, sources.codes(), options, Design(held_out, groups, dates), cluster)


def prepare(
    rows: Sequence[Row],
    codebook: Mapping[str, Label] | None,
    options: TrainOptions,
    design: Design,
    cluster: Cluster = LOCAL,
) -> Study:
    """Sets rows aside, and trains on the rest as `train` does."""
    whole = assemble(rows, codebook, options.fewest_labels)
    check_options(options, whole)
    parts = with_strays(split(whole, design, options.seed), whole, design, options.seed)
    try:
        dataset = assemble(parts.construction, codebook, options.fewest_labels)
    except InputError as error:
        raise InputError(
            f"With {len(parts.held):,} rows held out, too few remain. {error}"
        ) from None
    validation = GroupedValidation(dataset, options, cluster=cluster, design=design)
    if not validation.folds:
        log.info("The construction set cannot be split again, so the usual settings are kept")
    recipe, methods = choose(validation)
    artifact = fit_and_calibrate("validation", validation, recipe, methods, About())
    return Study(parts, validation, recipe, Model(artifact))


def _spread(values: Sequence[float]) -> Spread:
    return Spread(float(np.mean(values)), float(np.std(values, ddof=1)))


def _resample(study: Study, number: int) -> tuple[float, Evaluation]:
    """Draws units with replacement, refits without them, and scores them and the held-out set."""
    validation = study.validation
    dataset = validation.dataset
    options = validation.options
    units, places = np.unique(validation.units[dataset.sample], return_inverse=True)
    size = max(1, round(validation.design.held_out * len(units)))
    drawn = np.random.default_rng([options.seed, number]).integers(len(units), size=size)
    inner = np.repeat(dataset.sample, np.bincount(drawn, minlength=len(units))[places])
    if not validation.leaves_some(inner):
        raise InputError(
            "A resample left nothing to learn from. Add rows or groups, or lower --held-out."
        )
    arrays = fit(validation.examples(study.recipe.method, inner), study.recipe.tuning, options)
    # The study's calibration is kept, in place of the default that `fit` gives.
    arrays.pop("calibration")
    model = Model(Artifact(study.model.manifest, {**study.model.arrays, **arrays}))
    on_drawn, on_held = (
        cast(Evaluation, check(model, rows)) for rows in (dataset.at(inner), study.split.held)
    )
    return on_drawn.accuracy, on_held


def resample(study: Study, count: int) -> Resampling:
    """Refits teacher and student `count` times, with the study's settings and features."""
    if not study.model.task.gives_labels:
        raise InputError("--resamples measures accuracy, which a model of a value does not have.")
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
