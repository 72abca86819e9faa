"""A loaded version of a model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifacts.archive import save_archive
from classmark.artifacts.artifact import Artifact
from classmark.errors import InputError
from classmark.interop.columns import as_text_list
from classmark.interop.results import PredictionList
from classmark.kernels.review import UNFAMILIAR
from classmark.kinds import kind_class
from classmark.kinds.base import Kind, Reading, Scores
from classmark.labels import OUT_OF_SCOPE, LabelSet
from classmark.promise import Promises
from classmark.replies import Explained, Replies
from classmark.review import NO_TARGETS, ReviewRule, Targets, recall_targets
from classmark.tasks import TASKS

Texts = str | Iterable[str]
MAX_CONTRIBUTIONS = 10_000


class Options(NamedTuple):
    """The options of one call to `Model.answer`."""

    top_k: int = 3
    explain: bool = False
    label: str | None = None
    max_contributions: int = 12
    targets: Targets = NO_TARGETS


def _as_list(texts: Texts) -> Sequence[str]:
    return texts if isinstance(texts, list) else as_text_list(texts)


class Model:
    """Scores and explains texts. It is immutable, and safe to share between threads."""

    def __init__(self, artifact: Artifact) -> None:
        self.manifest, self.arrays = artifact.manifest, artifact.arrays
        self.name, self.version = self.manifest.name, self.manifest.version
        self.label_set = LabelSet(self.manifest.labels)
        self.labels = [self.label_set.ids[leaf] for leaf in self.label_set.leaves]
        serving = kind_class(self.manifest.kind, self.manifest.task)
        self.kind: Kind = serving.load(artifact.with_featuriser(), self.label_set)
        self.task = TASKS[self.manifest.task]
        # `promise(0.95)` says what a target precision would mean for this version.
        self.promises = Promises(artifact)
        self.promise = lru_cache(16)(self.promises.at)
        self.rule = lru_cache(16)(self.promises.rule)
        self.usual_rule = self.promises.rule(NO_TARGETS)
        self.encoder = self.kind.encoder
        # A `Reading` that adds nothing costs time, so `answer` does without it where it can.
        self._needs_reading = serving.read is not Kind.read
        self.replies = Replies(self.label_set)

    def __repr__(self) -> str:
        return f"<Model {self.name}@{self.version}>"

    def save(self, path: str | PathLike[str]) -> None:
        """Writes one file for `classmark.load`. It holds no pickle and no training texts."""
        save_archive(Artifact(self.manifest, self.arrays), path)

    def predict_proba(self, texts: Texts) -> NDArray[np.float32]:
        """A row for each text, in `labels` order. With nothing to go on, the labels are equal."""
        probabilities = self.kind.probabilities(texts if type(texts) is list else _as_list(texts))
        if self.label_set.depth > 1:
            return probabilities.take(self.label_set.leaves, axis=1)
        return probabilities

    def predict(
        self,
        texts: Texts,
        *,
        top_k: int = 3,
        target_precision: float | None = None,
        target_recall: Mapping[str, float] | None = None,
    ) -> PredictionList:
        """Each text's answer. The targets set which answers are sent to review."""
        targets = Targets(target_precision, recall_targets(target_recall))
        return self._parsed(texts, Options(top_k, targets=targets))

    def explain(
        self, texts: Texts, label: str | None = None, *, top_k: int = 3, max_contributions: int = 12
    ) -> PredictionList:
        """As `predict`, with the spans that make up the score of `label`, or of the best label."""
        return self._parsed(texts, Options(top_k, True, label, max_contributions))

    def read(self, texts: Sequence[str]) -> Reading:
        return self.kind.read(texts)

    def answer(self, texts: Sequence[str], options: Options) -> tuple[memoryview, Scores]:
        """Returns the replies as JSON, and their scores. Every interface calls this."""
        if options.top_k < 1 or not 1 <= options.max_contributions <= MAX_CONTRIBUTIONS:
            raise InputError(
                f"top_k must be at least 1, and max_contributions from 1 to {MAX_CONTRIBUTIONS:,}."
            )
        rule = self.rule(options.targets)
        if self._needs_reading:
            return self._answer_in_full(self.read(texts), texts, options, rule)
        kind = self.kind
        scores = kind.score(texts)
        explained = None
        if options.explain:
            nodes = self._to_explain(scores, options, rule)
            found = kind.attribute(texts, nodes, options.max_contributions)
            explained = Explained(texts, nodes, found)
        return self.replies.write(scores, options.top_k, rule, explained), scores

    def _to_explain(self, scores: Scores, options: Options, rule: ReviewRule) -> NDArray[np.int64]:
        if options.label is None:
            return self.replies.decide(scores, rule).nodes
        return np.full(len(scores.tallies), self.label_set.node(options.label))

    def _answer_in_full(
        self, reading: Reading, texts: Sequence[str], options: Options, rule: ReviewRule
    ) -> tuple[memoryview, Scores]:
        scores = reading.scores
        extras = reading.extras()
        explained = details = None
        if options.explain:
            nodes = self._to_explain(scores, options, rule)
            explained = Explained(texts, nodes, reading.attribute(nodes, options.max_contributions))
            details = reading.details(nodes)
        written = self.replies.write(scores, options.top_k, rule, explained)
        if not extras and not details:
            return written, scores
        replies = orjson.loads(written)
        for reply, extra in zip(replies, extras or (), strict=False):
            # A kind may send more texts to review than a promise does, but never fewer.
            doubted = options.targets != NO_TARGETS and reply["review"]
            reply |= extra | ({"review": True} if doubted else {})
        for reply, detail in zip(replies, details or (), strict=False):
            if reply["explanation"]:
                reply["explanation"] |= detail
        return memoryview(orjson.dumps(replies)), scores

    def spell(self, text: str, answer: Any) -> str:
        """Checks an answer that feedback gives, and returns its stored form."""
        return self.kind.spell(text, answer)

    def agrees(self, texts: Sequence[str], answers: Sequence[str]) -> NDArray[np.bool_]:
        """Returns whether each text gets its stored answer. A label's descendants count as it."""
        reading = self.read(texts)
        scores, found = reading.scores, reading.agrees(answers)
        if found is None:
            found = self._gets_label(scores, answers)
        if OUT_OF_SCOPE not in answers or OUT_OF_SCOPE in self.label_set.index:
            return found
        stray = np.array([answer == OUT_OF_SCOPE for answer in answers], np.bool_)
        return np.where(stray, self.unfamiliar(scores) | ~scores.known, found)

    def _gets_label(self, scores: Scores, answers: Sequence[str]) -> NDArray[np.bool_]:
        wanted = np.array([self.label_set.index.get(answer, -2) for answer in answers], np.int64)
        paths = self.label_set.path_table[self.replies.decide(scores).nodes]
        return np.asarray((paths == wanted[:, None]).any(axis=1) & scores.known)

    def unfamiliar(self, scores: Scores) -> NDArray[np.bool_]:
        """Returns which texts are unlike those that the model learnt from."""
        return np.asarray(self.replies.decide(scores, self.usual_rule).verdicts == UNFAMILIAR)

    def _parsed(self, texts: Texts, options: Options) -> PredictionList:
        return PredictionList(orjson.loads(self.answer(_as_list(texts), options)[0]))
