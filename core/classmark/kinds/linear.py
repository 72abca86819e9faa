"""The linear model over n-grams."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Arrays, Artifact, checked
from classmark.errors import ArtifactError
from classmark.kernels import linear
from classmark.kernels.bundle import bundle
from classmark.kernels.characters import pack
from classmark.kernels.compiler import Bound
from classmark.kernels.lanes import padded
from classmark.kernels.lexicon import PHRASES, SINGLES
from classmark.kernels.tree import Tree
from classmark.kinds.base import Attributions, Scores
from classmark.labels import LabelSet

_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)
_NO_TALLIES = np.empty((0, 3), _INT)


class Linear:
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        keys = checked(arrays, "keys", np.uint64, None)
        if not len(keys):
            raise ArtifactError("keys.npy is damaged: it is empty.")
        self.table = linear.Table(
            linear.index_keys(keys),
            keys,
            checked(arrays, "factors", np.float32, len(keys), 2),
            checked(arrays, "weights", np.int8, len(keys), padded(len(labels))),
            checked(arrays, "bias", np.float32, len(labels)),
            # No feature has a key this small: a row with one says what to search for.
            sum(mode for mode in (SINGLES, PHRASES) if mode in keys),
        )
        calibration = checked(arrays, "calibration", np.float32, labels.depth, 3)
        self._paths, self._width = labels.path_table, len(labels)
        self.tree = Tree(labels.groups, labels.leaves, calibration)
        self._model = bundle((self.table, self.tree))
        self._score, self._attribute = Bound(linear.score), Bound(linear.attribute)

    @classmethod
    def load(cls, artifact: Artifact, labels: LabelSet) -> Self:
        return cls(artifact.arrays, labels)

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        data, sizes = pack(texts)
        found = np.empty((len(texts), self._width), _FLOAT)
        self._score.call(data, sizes, self._model, True, found, _NO_TALLIES)
        return found

    def score(self, texts: Sequence[str], calibrated: bool = True) -> Scores:
        data, sizes = pack(texts)
        found, tallies = (
            np.empty((len(texts), self._width), _FLOAT),
            np.empty((len(texts), 3), _INT),
        )
        self._score.call(data, sizes, self._model, calibrated, found, tallies)
        return Scores(found, tallies)

    def margins(self, texts: Sequence[str]) -> Scores:
        return self.score(texts, calibrated=False)

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        paths = self._paths.take(nodes, axis=0)
        return Attributions._make(self._attribute.call(*pack(texts), self._model, paths, most))
