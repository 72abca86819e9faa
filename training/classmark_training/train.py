"""From a dataset to a calibrated, scored artifact."""

import logging
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Artifact
from classmark.manifest import About, Manifest
from classmark_training.calibration import USUAL, calibrated, fit_calibration
from classmark_training.datasets import Dataset
from classmark_training.evaluation import evaluate
from classmark_training.groups import splits
from classmark_training.linear import Examples, Tuning, fit
from classmark_training.options import TrainOptions
from classmark_training.validation import ROWS_TO_SCORE, CrossValidation, Fold

log = logging.getLogger(__name__)


def train(name: str, dataset: Dataset, options: TrainOptions, about: About) -> Artifact:
    """The model is fitted on every row. Its scores and calibration come from cross-validation."""
    labels, count = dataset.labels, len(dataset.labelled)

    def examples(rows: NDArray[np.int64]) -> Examples:
        return Examples(dataset.corpus, labels, rows, dataset.nodes[rows], np.ones(len(rows)))

    log.info("Finding features and near-duplicates")
    folds = [Fold(examples(rows), held) for rows, held in splits(dataset.corpus.groups[:count])]
    tuning, calibration, scores = Tuning(), np.tile(USUAL, (labels.depth, 1)), None
    if folds:
        log.info("Choosing settings by cross-validation")
        validation = CrossValidation(dataset, options, folds)
        tuning = validation.tune()
        log.info("Scoring held-out rows, and calibrating")
        held = validation.run(tuning, ROWS_TO_SCORE)
        calibration = fit_calibration(held.margins, dataset.nodes[held.rows], labels)
        paths = [dataset.labelled[row].path for row in held.rows]
        scores = evaluate(calibrated(held.margins, labels, calibration), paths, labels)
    log.info("Fitting on all %s labelled rows", f"{count:,}")
    arrays = fit(examples(np.arange(count)), tuning, options)
    manifest = Manifest(
        name=name,
        kind="linear",
        task="label",
        about=about,
        labels=labels.nodes,
        settings=options.model_dump(mode="json"),
        chosen=asdict(tuning),
        seed=options.seed,
        data_hash=dataset.digest(),
        data=dataset.summary(),
        scores=scores,
    )
    return Artifact(manifest, {**arrays, "calibration": calibration.astype(np.float32)})
