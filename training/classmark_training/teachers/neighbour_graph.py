"""Builds the nearest-neighbour graph of the texts, and their dense coordinates."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from classmark_training.numerics.linalg import Dense, leading_directions, unit
from classmark_training.numerics.neighbours import nearest
from classmark_training.teachers.views import Views

_DIMENSIONS, _NEIGHBOURS = 256, 15


@dataclass(frozen=True)
class NeighbourGraph:
    ngrams: csr_array
    meaning: Dense  # The encoder's vectors, or else `wording`; each blended with its neighbours'.
    wording: Dense  # The n-grams' leading singular directions.
    graph: csr_array  # Each row sums to 1.

    def smooth(self, scores: Dense, rounds: int = 5, reach: float = 0.6) -> Dense:
        """Label spreading (Zhou et al. 2004)."""
        spread = scores
        for _ in range(rounds):
            spread = (1 - reach) * scores + reach * (self.graph @ spread)
        return spread


def build_graph(views: Views, seed: int, encoded: bool = True) -> NeighbourGraph:
    """Word vectors stand in for the encoder if there is none. Unless `encoded`, neither is used."""
    embeddings = views.embeddings if encoded else None
    if encoded and embeddings is None:
        embeddings = views.word_sums

    def build() -> NeighbourGraph:
        reduced = views.shared(
            "directions", lambda: leading_directions(views.ngrams, _DIMENSIONS, seed)
        )
        wording = unit(reduced - reduced.mean(axis=0))
        meaning = wording if embeddings is None else unit(embeddings - embeddings.mean(axis=0))
        both = wording if embeddings is None else unit(np.hstack([meaning, 0.8 * wording]))
        near = nearest(both, _NEIGHBOURS, seed)[0]
        count, k = near.shape
        edges = np.ones(near.size, np.float32), near.ravel(), np.arange(count + 1) * k
        links = csr_array(edges, shape=(count, count))
        links = links + links.T
        graph = csr_array(diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links)
        return NeighbourGraph(views.ngrams, unit(meaning + graph @ meaning), wording, graph)

    return views.shared(("graph", embeddings is None), build)
