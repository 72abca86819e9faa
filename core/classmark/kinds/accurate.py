"""The linear model over n-grams and a sentence encoder's vector together.

margin = the n-grams' margin + vector . encoder_weights
"""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, Artifact, checked
from classmark.encoder import Encoder, Vectors, open_encoder
from classmark.errors import ArtifactError, ClassmarkError
from classmark.kernels.characters import pack
from classmark.kernels.linear import EVIDENCE, WORDS
from classmark.kernels.tree import calibrate
from classmark.kinds.base import Attributions, Kind, Scores
from classmark.kinds.linear import Linear
from classmark.labels import LabelSet

Embed = Callable[[Sequence[str]], NDArray[Any]]


class Accurate(Kind):
    """With an `encoder`, a word of its vocabulary is evidence even if the n-grams lack it."""

    slow = True

    def __init__(
        self, arrays: Arrays, labels: LabelSet, embed: Embed, encoder: Encoder | None = None
    ) -> None:
        self.encoder, self._embed = encoder, embed
        self._linear = Linear(arrays, labels)
        self._paths = labels.path_table
        shape = encoder.dimensions if encoder else None, len(labels)
        self._weights = checked(arrays, "encoder_weights", np.float32, *shape).astype(np.float64)

    @classmethod
    def load(cls, artifact: Artifact, labels: LabelSet) -> Self:
        name, spec = artifact.manifest.name, artifact.manifest.encoder
        if not spec:
            raise ArtifactError(f"The manifest of {name} names no encoder. Train it again.")
        try:
            encoder = open_encoder(spec)
        except ClassmarkError as error:
            raise type(error)(f"{name} needs the encoder it was trained with. {error}") from error
        return cls(artifact.arrays, labels, encoder.embed, encoder)

    def for_batch(self, texts: Sequence[str], vectors: Vectors | None) -> Self:
        """A copy for these texts alone, which embeds them at most once."""
        pack(texts)  # Raises if a text is not a string.
        found = self._embed(texts) if vectors is None else vectors
        fixed = copy(self)
        fixed._embed = lambda _: found
        return fixed

    def _encoder_margins(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Multiplies row by row, since a matrix product's rounding depends on the batch's size."""
        vectors = np.asarray(self._embed(texts), np.float64).reshape(len(texts), len(self._weights))
        return np.asarray(np.vecmat(vectors, self._weights))

    def margins(self, texts: Sequence[str]) -> Scores:
        margins, tallies = self._linear.margins(texts)
        margins += self._encoder_margins(texts)
        if self.encoder:
            unknown = (tallies[:, EVIDENCE] == 0) & (tallies[:, WORDS] > 0)
            for row in np.flatnonzero(unknown).tolist():
                tallies[row, EVIDENCE] = self.encoder.whole_words(texts[row])
        return Scores(margins, tallies)

    def score(self, texts: Sequence[str]) -> Scores:
        found = self.margins(texts)
        return Scores(calibrate(found.probabilities, found.known, self._linear.tree), found.tallies)

    def attribute(self, texts: Sequence[str], nodes: NDArray[np.int64], most: int) -> Attributions:
        found = self._linear.attribute(texts, nodes, most)
        paths = self._paths[nodes]
        steps = np.take_along_axis(self._encoder_margins(texts), paths, axis=1)
        held = steps.sum(axis=1, where=paths >= 0)
        bias, rest = found.totals.T
        return found._replace(totals=np.column_stack((bias, rest + held, held)))
