"""The arrays that say how far a version can be trusted: its promise and share corrections."""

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
    """Fits the share corrections and the promise to held-out scores and their true nodes."""
    return corrections(scores, nodes, labels) | (
        fit_promise(scores, nodes, labels) if promise else {}
    )


def without_assurances(arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {k: x for k, x in arrays.items() if not k.startswith(("promise", "shares_", DRIFT))}
