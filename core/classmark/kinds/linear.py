"""The linear model over n-grams."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Arrays, checked
from classmark.errors import ArtifactError
from classmark.kernels import linear
from classmark.kernels.characters import pack
from classmark.kernels.compiler import bind
from classmark.kernels.lanes import padded
from classmark.kernels.tree import Tree
from classmark.kinds.base import Attributions, Scores
from classmark.labels import LabelSet


class Linear:
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        keys = checked(arrays, "keys", np.uint64, None)
        places = checked(arrays, "places", np.int32, None)
        size = len(places)
        if not size or size & size - 1 or places.max() >= len(keys) or places.min() >= 0:
            raise ArtifactError("places.npy is damaged: it is not an index of the keys.")
        self.table = linear.Table(
            places,
            keys,
            checked(arrays, "factors", np.float32, len(keys), 2),
            checked(arrays, "weights", np.int8, len(keys), padded(len(labels))),
            checked(arrays, "bias", np.float32, len(labels)),
        )
        calibration = checked(arrays, "calibration", np.float32, labels.depth, 3)
        self.tree = Tree(labels.groups, labels.leaves, calibration)
        self._paths = labels.path_table
        self._score = bind(linear.score, *pack([]), self.table, self.tree, True)
        self._attribute = bind(linear.attribute, *pack([]), self.table, self._paths, 0)

    def score(self, texts: Sequence[str]) -> Scores:
        data, lengths = pack(texts)
        return Scores._make(self._score(data, lengths, self.table, self.tree, True))

    def margins(self, texts: Sequence[str]) -> Scores:
        """As `score`, but before calibration."""
        return Scores._make(self._score(*pack(texts), self.table, self.tree, False))

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        paths = self._paths.take(nodes, axis=0)
        return Attributions._make(self._attribute(*pack(texts), self.table, paths, most))
