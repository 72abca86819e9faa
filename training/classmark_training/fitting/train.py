"""From a dataset to a calibrated, scored artifact."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import About, Evaluation, Manifest, RegressionScores
from classmark.errors import InputError
from classmark.kernels.tallies import all_known
from classmark.kinds.base import Scores
from classmark.promise import CALIBRATE
from classmark.system.cluster import LOCAL, Cluster
from classmark.tasks import TASKS
from classmark_training.data.dataset import Dataset
from classmark_training.fitting.cross_validation import (
    ROWS_TO_TUNE,
    CrossValidation,
    HeldOut,
    Recipe,
)
from classmark_training.fitting.model_selection import choose
from classmark_training.learners.dispatch import check, fit, kind_of, learner_of
from classmark_training.metrics.review import fit_limits, fit_rare
from classmark_training.options import TrainOptions
from classmark_training.teachers.distillation import SUPERVISED
from classmark_training.teachers.embedding import NO_ENCODER

log = logging.getLogger(__name__)
# With fewer rows of a random sample, those that were chosen actively calibrate too.
_MIN_TO_CALIBRATE = 50


def train(
    name: str, dataset: Dataset, options: TrainOptions, about: About, cluster: Cluster = LOCAL
) -> Artifact:
    check_options(options, dataset)
    validation = CrossValidation(dataset, options, cluster=cluster)
    return fit_and_calibrate(name, validation, *choose(validation), about)


def check_options(options: TrainOptions, dataset: Dataset) -> None:
    check(options, dataset.labels.depth)
    task = TASKS[options.task]
    if dataset.strays and (learner_of(options) or not (task.one_label or task.multi_label)):
        raise InputError(
            "Only a linear model that chooses labels takes texts that are out of scope."
        )
    if options.tier == "accurate" and (options.encoder == NO_ENCODER or not options.keep_rows):
        raise InputError("--tier accurate goes with neither --encoder none nor --no-rows.")
    if options.lexicon and not options.keep_rows:
        raise InputError("A model with a --lexicon needs its rows to retrain. Drop --no-rows.")
    if TASKS[options.task].one_label:
        return
    plain = options.tier == "fast" and options.loss == "svm" and options.keep_rows
    if not (plain and options.method in ("auto", SUPERVISED)):
        raise InputError(
            "Several labels, shares or values take no --method, --tier, --loss or --no-rows."
        )
    if dataset.labels.depth > 1:
        raise InputError("Several labels or shares cannot form a hierarchy. Drop the parents.")


def _why_no_promise(options: TrainOptions, sample: int) -> str | None:
    if not (TASKS[options.task].one_label or TASKS[options.task].multi_label):
        return "Only a model that chooses labels can."
    if options.skewed or not sample:
        return f"It was not trained on a random sample. {CALIBRATE}"
    return None


def _calibration(
    validation: CrossValidation, recipe: Recipe, held: HeldOut
) -> dict[str, NDArray[Any]]:
    """Fits the arrays that give probabilities, and those that say which texts are for review."""
    dataset, trainer, labels = validation.dataset, validation.trainer, validation.dataset.labels
    task, linear = TASKS[validation.options.task], not learner_of(validation.options)
    sample = held.among(dataset.sample)
    basis = sample if len(sample.rows) >= _MIN_TO_CALIBRATE else held
    margins, rows = basis.margins, dataset.at(basis.rows)
    if not linear:  # Other kinds also score parts of a text, which have no tallies.
        margins = margins._replace(tallies=all_known(margins.known))
    elif recipe.method != SUPERVISED:
        # A student is surer of a text that it was taught on, so those are measured too.
        pooled = validation.run(recipe, ROWS_TO_TUNE, pooled=True).among(basis.rows)
        margins, rows = Scores.joined([margins, pooled.margins]), rows + dataset.at(pooled.rows)
    fitted = trainer.calibration(margins, rows, labels)
    if task.gives_labels:
        narrow = task.one_label and validation.breadth.narrow_labels
        scores = trainer.calibrated(held.margins, fitted, labels)
        fitted |= fit_limits(scores, labels, narrow, bool(dataset.strays))
    if task.one_label:
        scores = trainer.calibrated(basis.margins, fitted, labels)
        fitted |= fit_rare(scores, dataset.nodes[basis.rows], labels)
    return fitted


def fit_and_calibrate(
    name: str, validation: CrossValidation, recipe: Recipe, methods: dict[str, float], about: About
) -> Artifact:
    """The model is fitted on every row. Its scores and calibration come from cross-validation."""
    dataset, options, labels = validation.dataset, validation.options, validation.dataset.labels
    log.info("Scoring held-out rows, and calibrating")
    held = validation.run(recipe)
    sample = held.among(dataset.sample)
    fitted = _calibration(validation, recipe, held)
    scores = None
    no_promise = _why_no_promise(options, len(sample.rows))
    if rows := dataset.at(sample.rows):
        margins = Scores.joined(filter(None, [sample.margins, held.stray_margins]))
        scores, assured = validation.trainer.assess(margins, [*rows, *held.strays], fitted, labels)
        fitted |= {k: x for k, x in assured.items() if not (no_promise and k.startswith("promise"))}
    log.info("Fitting on every row")
    arrays = fit(validation.examples(recipe.method, np.empty(0, np.int64)), recipe.tuning, options)
    manifest = Manifest(
        name=name,
        kind=kind_of(options),
        encoder=validation.encoder,
        task=options.task,
        about=about,
        labels=labels.nodes,
        settings=options.model_dump(mode="json"),
        chosen={"method": recipe.method} if learner_of(options) else recipe.recorded(),
        methods=methods,
        seed=options.seed,
        data_hash=dataset.digest(),
        data=dataset.summary(),
        scores=scores if isinstance(scores, Evaluation) else None,
        errors=scores if isinstance(scores, RegressionScores) else None,
        no_promise=no_promise,
    )
    return Artifact(manifest, arrays | fitted)
