"""The linear model over n-grams."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked, featuriser_of
from classmark.errors import ArtifactError
from classmark.kernels import attribution, linear
from classmark.kernels.bundle import bundle
from classmark.kernels.compiler import UncheckedCall
from classmark.kernels.lanes import padded
from classmark.kernels.lexicon import PHRASES, SINGLES
from classmark.kernels.tallies import COLUMNS
from classmark.kernels.text.characters import pack
from classmark.kinds.base import Attributions, Kind, Scores, tree_of, widened
from classmark.labels import Label, LabelSet

# The arrays that a table may lack. See `linear.Table`.
UNTRAINED, SCOPE_BIAS, SEEN_BITS, TAUGHT_BITS = "untrained_rows", "scope_bias", "seen", "taught"
_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)
_NO_TALLIES = np.empty((0, COLUMNS), _INT)


def untrained_rows(arrays: Arrays) -> int:
    """Returns how many rows, the first, are of words that are known by their vector alone."""
    return int(checked(arrays, UNTRAINED, np.int64, 1)[0]) if UNTRAINED in arrays else 0


def table_of(arrays: Arrays, labels: LabelSet) -> linear.Table:
    width, top_bytes = len(labels), -(-labels.top_count // 8)
    absent: Arrays = {
        SCOPE_BIAS: np.zeros(1, _FLOAT),
        SEEN_BITS: np.empty((0, top_bytes), np.uint8),
        TAUGHT_BITS: np.empty(0, np.uint8),
    }
    optional = {**absent, **arrays}
    keys = checked(arrays, "keys", np.uint64, None)
    if not len(keys):
        raise ArtifactError("keys.npy is damaged: it is empty.")
    fine = "weights" in arrays and arrays["weights"].dtype == np.float32
    return linear.Table(
        linear.index_keys(keys),
        keys,
        widened(arrays, "factors", len(keys), 2, linear.FACTORS),
        checked(arrays, "weights", np.float32 if fine else np.int8, len(keys), padded(width)),
        checked(arrays, "bias", np.float32, width),
        # Keys this small belong to no feature. They mark which lexicon searches to run.
        sum(mode for mode in (SINGLES, PHRASES) if mode in keys),
        untrained_rows(arrays),
        featuriser_of(arrays),
        float(checked(optional, SCOPE_BIAS, np.float32, 1)[0]),
        checked(optional, SEEN_BITS, np.uint8, len(keys) * (SEEN_BITS in arrays), top_bytes),
        checked(optional, TAUGHT_BITS, np.uint8, None),
    )


class Linear(Kind):
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        self.table = table_of(arrays, labels)
        self._paths = labels.path_table
        self._width = len(labels)
        self.tree = tree_of(arrays, labels)
        self._model = bundle((self.table, self.tree))
        self._score = UncheckedCall(linear.score)
        self._attribute = UncheckedCall(attribution.attribute)

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        data, sizes = pack(texts)
        found = np.empty((len(texts), self._width), _FLOAT)
        self._score.call(data, sizes, self._model, True, found, _NO_TALLIES)
        return found

    def score(self, texts: Sequence[str], calibrated: bool = True) -> Scores:
        data, sizes = pack(texts)
        found = np.empty((len(texts), self._width), _FLOAT)
        tallies = np.empty((len(texts), COLUMNS), _INT)
        self._score.call(data, sizes, self._model, calibrated, found, tallies)
        return Scores(found, tallies)

    def margins(self, texts: Sequence[str]) -> Scores:
        return self.score(texts, calibrated=False)

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        return self.split(texts, self._paths.take(nodes, axis=0), most)

    def split(self, texts: Sequence[str], paths: NDArray[Any], most: int) -> Attributions:
        """Splits the scores along `paths`, whose type must be that of the first call."""
        return Attributions._make(self._attribute.call(*pack(texts), self._model, paths, most))


class Projector:
    """Uses the linear model to map texts to coordinates, for a nonlinear kind."""

    def __init__(self, arrays: Arrays, width: int) -> None:
        labels = LabelSet([Label(label=str(column), name="") for column in range(width)])
        self._linear = Linear({**arrays, "calibration": np.zeros((1, 3), _FLOAT)}, labels)
        self.project = self._linear.margins

    def attribute(
        self, texts: Sequence[str], mixes: NDArray[np.float64], most: int
    ) -> Attributions:
        """Splits each text's coordinates, times its row of `mixes`."""
        return self._linear.split(texts, mixes, most)
