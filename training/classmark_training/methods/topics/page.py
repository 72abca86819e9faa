"""The report on a corpus's topics: one HTML file, which needs no network and runs no script."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.manifest import Manifest
from classmark.labels import Label
from classmark_training.methods.topics.building import Found
from classmark_training.methods.topics.maps import HEIGHT, WIDTH, Map
from classmark_training.rendering import html_template

_TYPICAL = 3


@dataclass(frozen=True)
class _Topic:
    label: Label
    coherence: float
    words: list[tuple[str, float]]  # With each one's probability in the topic.
    typical: list[tuple[int, str, float]]  # Row number, text and the topic's share of it.
    hue: int


def _typical(found: Found, topic: int) -> NDArray[np.int64]:
    """The texts with most of the topic, and no two of them near-duplicates."""
    own = np.flatnonzero(found.mains == topic)
    own = own[np.argsort(-found.mixtures[own, topic], kind="stable")]
    return own[np.sort(np.unique(found.bags.groups[own], return_index=True)[1])[:_TYPICAL]]


def _topic(found: Found, at: int) -> _Topic:
    rows, words = found.dataset.pool, found.bags.words
    return _Topic(
        found.labels[at],
        found.coherences[at],
        [(words[word], float(found.fitted.topics[word, at])) for word in found.top_words[at]],
        [(rows[x].number, rows[x].text, found.mixtures[x, at]) for x in _typical(found, at)],
        round(210 + 137.5 * at) % 360,  # The golden angle keeps hues apart, however many.
    )


def render(found: Found, manifest: Manifest, drawn: Map) -> bytes:
    template = html_template("methods.topics")
    page = template.render(
        manifest=manifest,
        source=found.dataset.pool[0].file.name,
        topics=[_topic(found, at) for at in range(len(found.labels))],
        without=int((found.mains < 0).sum()),
        map=drawn,
        width=WIDTH,
        height=HEIGHT,
    )
    return page.encode(errors="replace")
