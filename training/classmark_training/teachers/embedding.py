"""Embeds texts for training, with a cache."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from classmark.encoder import Encoder, cached_embeddings, open_encoder
from classmark.encoder.sources import DEFAULT
from classmark.system.cluster import LOCAL, Cluster
from classmark_training.data.dataset import Dataset
from classmark_training.features.vector_fitting import cached_word_vectors
from classmark_training.features.word_vectors import WordVectors, english
from classmark_training.teachers.views import Views

log = logging.getLogger(__name__)
NO_ENCODER = "none"


@dataclass
class Embedder:
    """Opens the encoder on first need. Feedback may be erased, so it is cached in memory only."""

    spec: str
    cluster: Cluster = LOCAL
    encoder: Encoder | None = None
    _seen: dict[str, NDArray[np.float32]] = field(default_factory=dict)

    def views(self, dataset: Dataset) -> Views:
        if self.spec == NO_ENCODER:
            return Views(dataset)
        erasable = {
            row.text for row in (*dataset.labelled, *dataset.pool) if row.origin == "feedback"
        }
        return Views(dataset, lambda texts: self.embed(texts, erasable), self.word_vectors)

    def word_vectors(self) -> WordVectors:
        """The table for this encoder. The default's ships with classmark, and needs no download."""
        if self.spec in ("default", DEFAULT):
            return english()
        self.encoder = self.encoder or open_encoder(self.spec)
        return cached_word_vectors(self.encoder)

    def embed(self, texts: Sequence[str], erasable: set[str]) -> NDArray[np.float32]:
        self.encoder = self.encoder or open_encoder(self.spec)
        if new := [text for text in dict.fromkeys(texts) if text not in self._seen]:
            log.info("Embedding %s texts", f"{len(new):,}")
            vectors = cached_embeddings(
                self.encoder, new, [text not in erasable for text in new], self.cluster
            )
            self._seen.update(zip(new, vectors, strict=True))
        return np.array([self._seen[text] for text in texts], np.float32)
