"""A loaded version of a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Artifact
from classmark.errors import InputError
from classmark.kernels.tree import rank
from classmark.kinds import load_kind
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.replies import Prediction, add_explanations, predictions

Texts = str | Iterable[str]


@dataclass(frozen=True, slots=True)
class Options:
    """What a caller may ask of a reply."""

    top_k: int = 3
    explain: bool = False
    label: str | None = None
    max_contributions: int = 12

    def __post_init__(self) -> None:
        if self.top_k < 1 or self.max_contributions < 1:
            raise InputError("top_k and max_contributions must be at least 1.")


def _as_list(texts: Texts) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts if isinstance(texts, list) else list(texts)


class Model:
    """Immutable, and safe to share between threads."""

    def __init__(self, artifact: Artifact) -> None:
        self.manifest = artifact.manifest
        self.name, self.version = self.manifest.name, self.manifest.version
        self.label_set = LabelSet(self.manifest.labels)
        self.labels = [self.label_set.ids[leaf] for leaf in self.label_set.leaves]
        self.kind = load_kind(artifact, self.label_set)

    def __repr__(self) -> str:
        return f"<Model {self.name}@{self.version}>"

    def predict_proba(self, texts: Texts) -> NDArray[np.float32]:
        """A row for each text, in `labels` order. With nothing to go on, the labels are equal."""
        probabilities = self.kind.score(_as_list(texts)).probabilities
        if self.label_set.depth > 1:
            return probabilities.take(self.label_set.leaves, axis=1)
        return probabilities

    def predict(self, texts: Texts, *, top_k: int = 3) -> list[Prediction]:
        return self.answer(_as_list(texts), Options(top_k))[0]

    def explain(
        self, texts: Texts, label: str | None = None, *, top_k: int = 3, max_contributions: int = 12
    ) -> list[Prediction]:
        """As `predict`, with the spans that make up the score of `label`, or of the best label."""
        return self.answer(_as_list(texts), Options(top_k, True, label, max_contributions))[0]

    def answer(self, texts: Sequence[str], options: Options) -> tuple[list[Prediction], Scores]:
        """The one call behind every interface: the replies, and the arrays that they came from."""
        labels = self.label_set
        scores = self.kind.score(texts)
        count = min(options.top_k, len(self.labels))
        top, values = rank(scores.probabilities, labels.leaves, labels.path_table, count)
        replies = predictions(texts, labels, scores.known, top, values)
        if options.explain:
            asked = options.label
            nodes = top[:, 0] if asked is None else np.full(len(texts), labels.node(asked))
            found = self.kind.attribute(texts, nodes, min(options.max_contributions, 1 << 30))
            add_explanations(replies, texts, asked, found)
        return replies, scores
