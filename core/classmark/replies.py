"""What `predict` and `explain` return: the same dictionaries in Python and over HTTP."""

from collections.abc import Sequence
from typing import NotRequired

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from classmark.kinds.base import Attributions
from classmark.labels import LabelSet

REVIEW_BELOW = 0.7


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


class Explanation(TypedDict):
    """bias + rest + the contributions' weights = score, before calibration."""

    label: str
    score: float
    bias: float
    rest: float
    contributions: list[Contribution]


class Prediction(TypedDict):
    """A text with nothing to go on has no label, and a reason."""

    label: str | None
    name: str | None
    probability: float | None
    review: bool
    top: list[Choice]
    path: NotRequired[list[Step]]
    reason: NotRequired[str]
    explanation: NotRequired[Explanation | None]


def predictions(
    texts: Sequence[str],
    labels: LabelSet,
    known: NDArray[np.bool_],
    top: NDArray[np.int64],
    values: NDArray[np.float64],
) -> list[Prediction]:
    """`values` holds the probabilities of `top`, then those of the best leaf's path."""
    ids, names, count = labels.ids, labels.names, top.shape[1]
    replies: list[Prediction] = [
        {
            "label": ids[nodes[0]],
            "name": names[nodes[0]],
            "probability": shares[0],
            "review": shares[0] < REVIEW_BELOW,
            "top": [{"label": ids[n], "probability": p} for n, p in zip(nodes, shares)],  # noqa: B905
        }
        for nodes, shares in zip(top.tolist(), values.tolist(), strict=True)
    ]
    if labels.depth > 1:
        rows = zip(replies, top[:, 0].tolist(), values[:, count:].tolist(), strict=True)
        for reply, leaf, shares in rows:
            reply["path"] = [
                {"label": ids[n], "name": names[n], "probability": p}
                for n, p in zip(labels.paths[leaf], shares)  # noqa: B905
            ]
    for at in (~known).nonzero()[0].tolist():
        replies[at] = _no_label(texts[at], labels)
    return replies


def _no_label(text: str, labels: LabelSet) -> Prediction:
    reason = "The model knows none of this text's words." if text.strip() else "The text is blank."
    reply: Prediction = {
        "label": None,
        "name": None,
        "probability": None,
        "review": True,
        "top": [],
    }
    if labels.depth > 1:
        reply["path"] = []
    reply["reason"] = reason
    return reply


def add_explanations(
    replies: list[Prediction], texts: Sequence[str], label: str | None, found: Attributions
) -> None:
    starts, stops = found.spans.T.tolist()
    spans = list(zip(starts, stops, found.weights.tolist(), strict=True))
    first = 0
    rows = zip(replies, texts, found.ends.tolist(), found.totals.tolist(), strict=True)
    for reply, text, end, (score, bias, rest) in rows:
        if reply["label"] is None:
            reply["explanation"] = None
        else:
            reply["explanation"] = {
                "label": label or reply["label"],
                "score": score,
                "bias": bias,
                "rest": rest,
                "contributions": [
                    {"text": text[start:stop], "start": start, "end": stop, "weight": weight}
                    for start, stop, weight in spans[first:end]
                ],
            }
        first = end
