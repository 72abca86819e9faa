"""Fits a version's assurances: its precision promise and its share corrections."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.drift import DRIFT
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.shares import corrections
from classmark_training.metrics.promise import fit_promise


def fit_assurances(
    scores: Scores, nodes: NDArray[np.int64], labels: LabelSet, promise: bool = True
) -> dict[str, NDArray[Any]]:
    arrays = corrections(scores, nodes, labels)
    return arrays | fit_promise(scores, nodes, labels) if promise else arrays


def without_assurances(arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {k: x for k, x in arrays.items() if not k.startswith(("promise", "shares_", DRIFT))}
