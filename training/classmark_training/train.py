"""From a dataset to a calibrated, scored artifact."""

import logging

import numpy as np

from classmark.artifact import Artifact
from classmark.errors import InputError
from classmark.manifest import About, Manifest
from classmark_training.calibration import calibrated, fit_calibration, usual
from classmark_training.datasets import Dataset
from classmark_training.embedding import NO_ENCODER
from classmark_training.evaluation import evaluate
from classmark_training.linear import fit
from classmark_training.options import TrainOptions
from classmark_training.search import choose
from classmark_training.validation import CrossValidation, Recipe

log = logging.getLogger(__name__)
# With fewer rows of a random sample, those that were chosen actively calibrate too.
_FEWEST_TO_CALIBRATE = 50


def train(name: str, dataset: Dataset, options: TrainOptions, about: About) -> Artifact:
    if options.tier == "accurate" and (options.encoder == NO_ENCODER or not options.keep_rows):
        raise InputError("--tier accurate goes with neither --encoder none nor --no-rows.")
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
        sample = held.among(dataset.sample)
        basis = sample if len(sample.rows) >= _FEWEST_TO_CALIBRATE else held
        calibration = fit_calibration(basis.margins, dataset.nodes[basis.rows], labels)
        if paths := [dataset.labelled[row].path for row in sample.rows]:
            scores = evaluate(calibrated(sample.margins, labels, calibration), paths, labels)
    log.info("Fitting on every row")
    arrays = fit(validation.examples(recipe.method, np.empty(0, np.int64)), recipe.tuning, options)
    manifest = Manifest(
        name=name,
        kind="accurate" if options.tier == "accurate" else "linear",
        encoder=validation.encoder,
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
