"""Lays out a sample of the texts, and the topics' names, on the report's map."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from classmark_training.methods.topics.building import Found

WIDTH, HEIGHT = 1000, 720
_MARGIN = 40
_MAX_TEXTS = 2500
_NEAR = 25  # A name goes where most of its topic's texts are within this distance.
_LETTER, _LINE = 7, 15  # The width and height of a letter in a name.


@dataclass(frozen=True)
class Map:
    projection: str
    dots: list[tuple[int, int, int, str]]  # x, y, topic, text
    names: list[tuple[int, int, int, str]]


def _by_mixture(mixtures: NDArray[np.float64], seed: int) -> NDArray[np.floating]:
    """Runs t-SNE on the mixtures' square roots, which makes distances Hellinger distances."""
    from sklearn.manifold import TSNE

    perplexity = min(30, len(mixtures) / 2)
    embedding = TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=seed)
    return np.asarray(embedding.fit_transform(np.sqrt(mixtures)))


def _names(
    found: Found, places: NDArray[np.int64], nodes: NDArray[np.int64]
) -> list[tuple[int, int, int, str]]:
    """Places the topics' names, largest first. One that would overlap is shortened or dropped."""
    names: list[tuple[int, int, int, str]] = []
    for topic in np.unique(nodes).tolist():
        own, label = places[nodes == topic], found.labels[topic]
        x, y = own[(cdist(own, own) < _NEAR).sum(axis=1).argmax()].tolist()
        for name in (f"{label.label} {label.name.split(',')[0][:16]}", label.label):
            if all(
                abs(y - b) >= _LINE or abs(x - a) >= _LETTER * (len(name) + len(other) + 1) / 2
                for a, b, _, other in names
            ):
                names.append((x, y, topic, name))
                break
    return names


def draw(found: Found, projection: str, seed: int) -> Map:
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(found.mains >= 0))[:_MAX_TEXTS]
    rows, nodes = [found.dataset.pool[at] for at in chosen], found.mains[chosen]
    if projection == "topics":
        points = _by_mixture(found.mixtures[chosen], seed)
    else:
        from classmark_training.learners.projections import corpus_map

        points = corpus_map([row.views for row in rows], nodes, projection, seed)
    # A few far-off texts would squeeze the rest into a corner, so they are drawn at the edge.
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    scaled = np.clip((points - (low + high) / 2) / np.where(high > low, high - low, 1), -0.5, 0.5)
    size = np.array([WIDTH, HEIGHT])
    places = np.rint(size / 2 + scaled * (size - 2 * _MARGIN)).astype(np.int64)
    dots = zip(*places.T.tolist(), nodes.tolist(), (row.text for row in rows), strict=True)
    return Map(projection, list(dots), _names(found, places, nodes))
