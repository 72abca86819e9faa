"""From a dataset to a calibrated, scored artifact."""

import logging

import numpy as np

from classmark.artifact import Artifact
from classmark.manifest import About, Manifest
from classmark_training.calibration import calibrated, fit_calibration, usual
from classmark_training.datasets import Dataset
from classmark_training.evaluation import evaluate
from classmark_training.linear import fit
from classmark_training.options import TrainOptions
from classmark_training.search import choose
from classmark_training.validation import CrossValidation, Recipe

log = logging.getLogger(__name__)


def train(name: str, dataset: Dataset, options: TrainOptions, about: About) -> Artifact:
    validation = CrossValidation(dataset, options)
    return finish(name, validation, *choose(validation), about)


def finish(
    name: str, validation: CrossValidation, recipe: Recipe, methods: dict[str, float], about: About
) -> Artifact:
    """The model is fitted on every row. Its scores and calibration come from cross-validation."""
    dataset, options, labels = validation.dataset, validation.options, validation.dataset.labels
    calibration, scores = usual(labels), None
    if validation.folds:
        log.info("Scoring held-out rows, and calibrating")
        held = validation.run(recipe)
        calibration = fit_calibration(held.margins, dataset.nodes[held.rows], labels)
        paths = [dataset.labelled[row].path for row in held.rows]
        scores = evaluate(calibrated(held.margins, labels, calibration), paths, labels)
    log.info("Fitting on all %s labelled rows", f"{len(dataset.labelled):,}")
    arrays = fit(validation.examples(recipe.method, np.empty(0, np.int64)), recipe.tuning, options)
    manifest = Manifest(
        name=name,
        kind="linear",
        task="label",
        about=about,
        labels=labels.nodes,
        settings=options.model_dump(mode="json"),
        chosen=recipe.recorded(),
        methods=methods,
        seed=options.seed,
        data_hash=dataset.digest(),
        data=dataset.summary(),
        scores=scores,
    )
    return Artifact(manifest, {**arrays, "calibration": calibration})
