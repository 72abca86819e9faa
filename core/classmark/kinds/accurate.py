"""A fast linear model that passes the texts it doubts to one that also uses a sentence encoder.

The second model's margin = its n-grams' margin + the text's vector . encoder_weights
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, Artifact, checked
from classmark.encoder import Encoder, open_encoder
from classmark.errors import ArtifactError, ClassmarkError
from classmark.kernels.tallies import EVIDENCE, UNKNOWN, WORDS
from classmark.kernels.tree import calibrate, least_leads
from classmark.kinds.base import Attributions, Reading, Scores
from classmark.kinds.linear import Linear
from classmark.kinds.reader import Reader
from classmark.labels import LabelSet

Embed = Callable[[Sequence[str], int | None], NDArray[Any]]
# The fast model's arrays have this prefix. An artifact without them embeds every text.
FAST = "fast_"
SURE_LEAD = "sure_lead"  # The fast model answers when its best label leads by this much.


class Accurate(Reader):
    """With an `encoder`, a word of its vocabulary is evidence even if the n-grams lack it."""

    slow = True

    def __init__(
        self, arrays: Arrays, labels: LabelSet, embed: Embed, encoder: Encoder | None = None
    ) -> None:
        self.encoder, self._embed = encoder, embed
        self.full = Linear(arrays, labels)
        self.paths = labels.path_table
        shape = encoder.dimensions if encoder else None, len(labels)
        self._weights = checked(arrays, "encoder_weights", np.float32, *shape).astype(np.float64)
        self.fast, self.sure_lead = self.full, np.inf
        if SURE_LEAD in arrays:
            own = {key.removeprefix(FAST): arrays[key] for key in arrays if key.startswith(FAST)}
            self.fast = Linear(own, labels)
            self.sure_lead = float(checked(arrays, SURE_LEAD, np.float32, 1)[0])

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

    def encoder_margins(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Multiplies row by row, since a matrix product's rounding depends on the batch's size."""
        vectors = np.asarray(self._embed(texts, self.threads), np.float64)
        return np.asarray(np.vecmat(vectors, self._weights))

    def read(self, texts: Sequence[str]) -> Reading:
        return _Cascade(self, texts)


class _Cascade(Reading):
    """A batch in which each text is scored by the fast model, or by the full one if in doubt."""

    def __init__(self, kind: Accurate, texts: Sequence[str]) -> None:
        self._kind, self._texts = kind, texts
        margins, tallies = self.margins = kind.fast.margins(texts)
        # With no word from training, a lead says little: it may be the bias alone.
        familiar = tallies[:, UNKNOWN] < tallies[:, WORDS]
        sure = familiar & (least_leads(margins, kind.full.tree) >= kind.sure_lead)
        self._doubted = np.flatnonzero(~sure)
        self._asked = [texts[row] for row in self._doubted.tolist()]
        if self._asked:
            self._from_encoder = kind.encoder_margins(self._asked)
            margins[self._doubted], tallies[self._doubted] = kind.full.margins(self._asked)
            margins[self._doubted] += self._from_encoder
        if kind.encoder:
            unknown = (tallies[:, EVIDENCE] == 0) & (tallies[:, WORDS] > 0)
            for row in np.flatnonzero(unknown).tolist():
                tallies[row, EVIDENCE] = kind.encoder.whole_words(texts[row])
        self.scores = Scores(calibrate(margins, tallies, kind.full.tree), tallies)

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        kind, doubted = self._kind, self._doubted
        found = kind.fast.attribute(self._texts, nodes, most)
        held = np.zeros(len(nodes))
        if self._asked:
            found = found.with_rows(doubted, kind.full.attribute(self._asked, nodes[doubted], most))
            paths = kind.paths[nodes[doubted]]
            steps = np.take_along_axis(self._from_encoder, paths, axis=1)
            held[doubted] = steps.sum(axis=1, where=paths >= 0)
        bias, rest = found.totals.T
        return found._replace(totals=np.column_stack((bias, rest + held, held)))
