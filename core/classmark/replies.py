"""What `predict` and `explain` return: the same dictionaries in Python and over HTTP."""

from collections.abc import Sequence
from typing import NamedTuple, NotRequired

import numpy as np
import orjson
from numpy.typing import NDArray
from typing_extensions import TypedDict

from classmark.kernels import replies
from classmark.kernels.bundle import bundle
from classmark.kernels.compiler import UncheckedCall
from classmark.kernels.review import DECIDED, DOUBTFUL
from classmark.kernels.tallies import CONFIDENCE, MILLION
from classmark.kernels.text.characters import pack
from classmark.kinds.base import Attributions, Scores
from classmark.labels import LabelSet
from classmark.review import USUAL, ReviewRule, reasons


class Choice(TypedDict):
    label: str
    probability: float


class Step(TypedDict):
    label: str
    name: str
    probability: float


class Contribution(TypedDict):
    """A span of the text, in code points. Its weight is for the label if above 0."""

    text: str
    start: int
    end: int
    weight: float


class Phrase(TypedDict):
    """A node of an autoencoder's tree. Children are places in the list, and the root is last."""

    start: int
    end: int
    children: list[int]
    label: str
    probabilities: dict[str, float]


class Use(TypedDict):
    """One use of a model's word, in code points, and its sense."""

    start: int
    end: int
    label: str
    probability: float


class FieldValue(TypedDict):
    """A field's value as a reader sees it, and where it is in the HTML, in code points."""

    value: str
    start: int
    end: int
    confidence: float


class FiredRule(TypedDict):
    """The rule of a decision list that decided, and what it matched. The default has no span."""

    rule: str
    rank: int
    label: str
    log_ratio: float
    start: int | None
    end: int | None


class Explanation(TypedDict):
    """bias + rest + the contributions' weights = score, before calibration.

    An accurate model also gives `encoder`: the part of `rest` that its encoder holds.
    """

    label: str
    score: float
    bias: float
    rest: float
    encoder: NotRequired[float]
    contributions: list[Contribution]
    rule: NotRequired[FiredRule]
    uses: NotRequired[list[FiredRule]]
    tree: NotRequired[list[Phrase]]


class Prediction(TypedDict):
    """A text with nothing to go on has no label. `reason` says why a text is for review."""

    label: str | None
    name: str | None
    probability: float | None
    review: bool
    top: list[Choice]
    labels: NotRequired[list[str]]
    categories: NotRequired[dict[str, float]]
    uses: NotRequired[list[Use]]
    fields: NotRequired[dict[str, FieldValue | None]]
    value: NotRequired[float | None]
    path: NotRequired[list[Step]]
    reason: NotRequired[str]
    explanation: NotRequired[Explanation | None]


class Decisions(NamedTuple):
    nodes: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    verdicts: NDArray[np.int64]  # See `classmark.kernels.review`.

    @property
    def review(self) -> NDArray[np.bool_]:
        return np.asarray(self.verdicts != DECIDED)


class Explained(NamedTuple):
    texts: Sequence[str]
    nodes: NDArray[np.int64]
    attributions: Attributions


def _as_field(reason: str | None) -> bytes:
    return b',"reason":' + orjson.dumps(reason) if reason else b""


class Replies:
    """Turns a batch's arrays into answers, for one set of labels."""

    def __init__(self, labels: LabelSet) -> None:
        pieces = [
            orjson.dumps(word) for label in labels.nodes for word in (label.label, label.name)
        ]
        self._reasons = reasons(labels)
        pieces += map(_as_field, self._reasons)
        starts = np.cumsum([0, *map(len, pieces)])
        joined = np.frombuffer(b"".join(pieces), np.uint8)
        longest = 2 * max(map(len, pieces))
        edges = labels.groups[:, 1:3]
        siblings = np.repeat(edges, edges[:, 1] - edges[:, 0], axis=0)
        tables = labels.leaves, labels.path_table, siblings, np.arange(len(labels))
        self._wording = bundle(replies.Wording(*tables, joined, starts, longest))
        self._leaves = len(labels.leaves)
        self._decide, self._write, self._explain = map(
            UncheckedCall, (replies.decide, replies.write, replies.write)
        )

    def decide(self, scores: Scores, rule: ReviewRule = USUAL) -> Decisions:
        return Decisions._make(self._decide.call(scores, self._wording, rule.packed))

    def confidences(self, scores: Scores, depth: int = 0) -> NDArray[np.float64]:
        """Returns the probability that each text's best answer, down to `depth`, is right."""
        of_sets = scores.tallies[:, CONFIDENCE] / MILLION
        return np.where(of_sets > 0, of_sets, self.decide(scores, ReviewRule(0, depth))[1])

    def reasons(self, decisions: Decisions, rule: ReviewRule) -> list[str | None]:
        words = np.array(self._reasons, object)
        words[DOUBTFUL] = rule.reason
        return list(words[decisions.verdicts].tolist())

    def write(
        self, scores: Scores, top_k: int, rule: ReviewRule, explained: Explained | None = None
    ) -> memoryview:
        """A JSON list of `Prediction`."""
        count, limits = min(top_k, self._leaves), rule.packed
        note = _as_field(rule.reason) if rule.reason else b""
        if explained is None:
            written = self._write.call(scores, self._wording, count, limits, note, None)
        else:
            more = (*pack(explained.texts), explained.nodes, explained.attributions)
            written = self._explain.call(scores, self._wording, count, limits, note, more)
        return memoryview(written)
