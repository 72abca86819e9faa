"""A loaded version of a model."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifact import Artifact
from classmark.errors import InputError
from classmark.kinds import load_kind
from classmark.kinds.base import Kind, Scores
from classmark.kinds.several import Several
from classmark.labels import LabelSet
from classmark.promise import Promises
from classmark.replies import USUAL, Explained, Prediction, Replies

if TYPE_CHECKING:
    from classmark.encoder import Encoder
    from classmark.kinds.accurate import Accurate

Texts = str | Iterable[str]
MOST_CONTRIBUTIONS = 10_000


class Options(NamedTuple):
    """What a caller may ask of a reply."""

    top_k: int = 3
    explain: bool = False
    label: str | None = None
    max_contributions: int = 12
    target_precision: float | None = None


def _as_list(texts: Texts) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts if isinstance(texts, list) else list(texts)


class Model:
    """Immutable, and safe to share between threads."""

    def __init__(self, artifact: Artifact) -> None:
        self.manifest, self.arrays = artifact.manifest, artifact.arrays
        self.name, self.version = self.manifest.name, self.manifest.version
        self.label_set = LabelSet(self.manifest.labels)
        self.labels = [self.label_set.ids[leaf] for leaf in self.label_set.leaves]
        self.kind: Kind
        # What a kind or a task adds to each prediction.
        self.extras: Callable[[Sequence[str], Scores], list[dict[str, Any]]] | None = None
        if self.manifest.task == "labels":
            several = self.kind = Several(artifact.arrays, self.label_set)
            self.extras = lambda _, scores: several.decisions(scores)
        else:
            self.kind = load_kind(artifact, self.label_set)
            if extras := getattr(self.kind, "extras", None):
                self.extras = lambda texts, _: extras(texts)
        # `promise(0.95)` says what a target precision would mean for this version.
        self.promise = lru_cache(16)(Promises(artifact).at)
        self.encoder: Encoder | None = getattr(self.kind, "encoder", None)
        self.replies = Replies(self.label_set)

    def __repr__(self) -> str:
        return f"<Model {self.name}@{self.version}>"

    def predict_proba(self, texts: Texts) -> NDArray[np.float32]:
        """A row for each text, in `labels` order. With nothing to go on, the labels are equal."""
        probabilities = self.kind.probabilities(texts if type(texts) is list else _as_list(texts))
        if self.label_set.depth > 1:
            return probabilities.take(self.label_set.leaves, axis=1)
        return probabilities

    def predict(
        self, texts: Texts, *, top_k: int = 3, target_precision: float | None = None
    ) -> list[Prediction]:
        return self._parsed(texts, Options(top_k, target_precision=target_precision))

    def explain(
        self, texts: Texts, label: str | None = None, *, top_k: int = 3, max_contributions: int = 12
    ) -> list[Prediction]:
        """As `predict`, with the spans that make up the score of `label`, or of the best label."""
        return self._parsed(texts, Options(top_k, True, label, max_contributions))

    def kind_for(self, texts: Sequence[str], vectors: NDArray[np.float32] | None) -> Kind:
        """What scores these texts. `vectors` are their embeddings, if the caller has them."""
        return cast("Accurate", self.kind).for_batch(texts, vectors) if self.encoder else self.kind

    def answer(
        self, texts: Sequence[str], options: Options, vectors: NDArray[np.float32] | None = None
    ) -> tuple[memoryview, Scores]:
        """The one call behind every interface: the replies as JSON, and the arrays behind them."""
        if options.top_k < 1 or not 1 <= options.max_contributions <= MOST_CONTRIBUTIONS:
            raise InputError(
                f"top_k must be at least 1, and max_contributions from 1 to {MOST_CONTRIBUTIONS:,}."
            )
        kind = self.kind_for(texts, vectors) if self.encoder else self.kind
        target = options.target_precision
        rule = USUAL if target is None else self.promise(target).rule
        scores, explained = kind.score(texts), None
        if options.explain:
            if options.label is None:
                nodes = self.replies.decide(scores, rule).nodes
            else:
                nodes = np.full(len(texts), self.label_set.node(options.label))
            found = kind.attribute(texts, nodes, options.max_contributions)
            explained = Explained(texts, nodes, found)
        written = self.replies.write(scores, options.top_k, rule, explained)
        if self.extras:
            replies = orjson.loads(written)
            for reply, extra in zip(replies, self.extras(texts, scores), strict=True):
                reply |= extra | ({"review": True} if rule.note else {})
            written = memoryview(orjson.dumps(replies))
        return written, scores

    def _parsed(self, texts: Texts, options: Options) -> list[Prediction]:
        replies: list[Prediction] = orjson.loads(self.answer(_as_list(texts), options)[0])
        return replies
