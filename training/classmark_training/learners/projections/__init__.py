"""Projects texts to a few dense coordinates, as features for a model or for a map of a corpus."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classmark_training.features.corpus import featurise
from classmark_training.learners.projections.basis import Basis
from classmark_training.learners.projections.methods import Sample, project

_MAP_BASIS = 100


def corpus_map(
    views: Sequence[tuple[str, ...]], nodes: NDArray[np.int64], name: str, seed: int
) -> NDArray[np.float64]:
    """Two coordinates for each text. `nodes` stand in for labels, where a projection needs them."""
    corpus = featurise(["\n".join(view) for view in views])
    rows = np.arange(len(views))
    basis = Basis.fit(corpus, rows, np.zeros(len(rows), np.bool_), _MAP_BASIS, seed)
    # Skip the SVD's first direction, which only captures what all texts share.
    found = project(name, Sample(basis, views, nodes, seed), 2 + (name == "svd"))
    places = found.transform(basis.coordinates)[:, -2:]
    return np.pad(places, ((0, 0), (0, 2 - places.shape[1])))
