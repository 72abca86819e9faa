"""Finds fields on web pages. A field's probability is the confidence in its likeliest value."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked
from classmark.errors import ArtifactError, InputError
from classmark.kernels.tallies import tallies_of
from classmark.kernels.text.characters import pack
from classmark.kinds.base import Additions, Attributions, Columns, Reading, Scores
from classmark.kinds.extractor.pages import answers
from classmark.kinds.extractor.pages.choice import LONGEST_VALUE, Choice, Stage, extract
from classmark.kinds.extractor.pages.features import tabulate
from classmark.kinds.extractor.pages.kernels import SLOTS
from classmark.kinds.extractor.pages.markup import MAX_CHARACTERS
from classmark.kinds.extractor.pages.page import read_page
from classmark.kinds.extractor.pages.view import AFTER, BEFORE, BIAS, EASIER, TAG
from classmark.kinds.reader import Reader, strongest
from classmark.labels import LabelSet
from classmark.review import USUAL

_NEIGHBOURS = 2


def to_arrays(stages: Sequence[Stage]) -> Arrays:
    """Only the slots that have a weight are stored."""
    table = np.concatenate([stage.weights for stage in stages])
    slots = np.flatnonzero(table)
    turns = np.array([stage[:3] for stage in stages], np.int64)
    return {"stages": turns, "slots": slots, "weights": table[slots]}


class _Field(NamedTuple):
    """A field's chosen value, without its parsed page, which is too large to keep for a batch."""

    value: str | None
    span: tuple[int, int]
    confidence: float
    bias: float
    weights: dict[tuple[int, int], float]

    @property
    def doubtful(self) -> bool:
        sure = 1 - self.confidence if self.value is None else self.confidence
        return sure < USUAL.threshold


def _summary(choice: Choice, stage: Stage) -> _Field:
    page = choice.view.table.page
    first, end = choice.span.tolist()

    def in_html(first: int, end: int) -> tuple[int, int]:
        return int(page.offsets[first, 0]), int(page.offsets[end - 1, 1])

    value = in_html(first, end)
    element = page.elements[page.pieces[first]]
    places = {TAG: (element.start, element.end)} if element.end else {}
    if first:
        places[BEFORE] = in_html(max(0, first - _NEIGHBOURS), first)
    if end < len(page):
        places[AFTER] = in_html(end, min(len(page), end + _NEIGHBOURS))
    for field, spans in choice.view.mentions.items():
        distances = np.maximum(spans[:, 0] - end, first - spans[:, 1])
        places[EASIER + field] = in_html(*spans[distances.argmin()])
    own = choice.features.only(choice.features.owners == choice.best)
    sums = np.bincount(own.parts, stage.weights[own.slots]).tolist()
    weights: dict[tuple[int, int], float] = {}
    for part in range(BIAS + 1, len(sums)):
        place = places.get(part, value)
        weights[place] = weights.get(place, 0.0) + sums[part]
    return _Field(choice.value, value, choice.confidence, sums[BIAS], weights)


_NOTHING = _Field(None, (0, 0), 0.0, 0.0, {})


class Extractor(Reader):
    slow = True

    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        turns = checked(arrays, "stages", np.int64, None, 3)
        slots = checked(arrays, "slots", np.int64, None)
        if (
            set(turns[:, 0].tolist()) != set(range(len(labels)))
            or not ((turns[:, 1] > 0) & (turns[:, 1] <= LONGEST_VALUE)).all()
            or not ((slots >= 0) & (slots < len(turns) * SLOTS)).all()
        ):
            raise ArtifactError("stages.npy or slots.npy is damaged: it does not fit the manifest.")
        table = np.zeros((len(turns), SLOTS), np.float32)
        table.flat[slots] = checked(arrays, "weights", np.float32, len(slots))
        self.stages = [
            Stage(field, longest, bool(leans), weights)
            for (field, longest, leans), weights in zip(turns.tolist(), table, strict=True)
        ]
        self._last = {stage.field: stage for stage in self.stages}
        # Each field's node, the easiest first.
        self.nodes = {labels.ids[field]: field for field in self._last}

    def read(self, texts: Sequence[str]) -> "Extraction":
        pack(texts)  # Raises if a text is not a string.
        pages, sizes, partial = [], [], []
        for text in texts:
            page = read_page(text)
            chosen = extract(tabulate(page), self.stages) if len(page) else {}
            found = {at: _summary(choice, self._last[at]) for at, choice in chosen.items()}
            pages.append([found.get(at, _NOTHING) for at in range(len(self.nodes))])
            sizes.append(len(page))
            partial.append(len(page.text) > MAX_CHARACTERS)
        return Extraction(self.nodes, pages, sizes, partial)

    def spell(self, text: str, answer: Any) -> str:
        given = answers.decode(answer)
        page = read_page(text)
        if not given.keys() <= self.nodes.keys():
            raise InputError(f"The model has no such field. It has: {', '.join(self.nodes)}.")
        spelt = {}
        for name, spellings in given.items():
            values = (page.value(*span) for span in answers.mentions(page, name, spellings))
            spelt[name] = sorted(set(values))
        return answers.encode(spelt)


class Extraction(Reading):
    def __init__(
        self,
        nodes: dict[str, int],
        pages: list[list[_Field]],
        sizes: list[int],
        partial: list[bool],
    ) -> None:
        self._nodes, self._pages, self._partial = nodes, pages, partial
        shares = np.array([[field.confidence for field in page] for page in pages], np.float32)
        found = [any(field.value is not None for field in page) for page in pages]
        tallies = tallies_of(sizes, 0, np.multiply(sizes, found))
        self.scores = Scores(shares.reshape(-1, len(nodes)), tallies)

    def values(self, name: str) -> list[str | None]:
        return [page[self._nodes[name]].value for page in self._pages]

    def _reviews(self) -> list[bool]:
        cases = zip(self._pages, self._partial, self.scores.known.tolist(), strict=True)
        return [cut or not known or any(f.doubtful for f in page) for page, cut, known in cases]

    def extras(self) -> Additions:
        extras: Additions = []
        cases = self._pages, self._reviews(), self._partial, self.scores.known
        for page, review, partial, known in zip(*cases, strict=True):
            fields = {name: _reply(page[node]) for name, node in self._nodes.items()}
            extras.append({"fields": fields, "review": review})
            if partial:
                extras[-1]["reason"] = f"Only {MAX_CHARACTERS:,} characters of text were read."
            elif not known:
                extras[-1]["reason"] = "No field was found on the page."
        return extras

    def columns(self, usual: Columns) -> Columns:
        columns: Columns = {}
        for name, node in self._nodes.items():
            replies = [_reply(page[node]) for page in self._pages]
            columns[f"predicted_{name}"] = self.values(name)
            columns[f"confidence_{name}"] = [reply and reply["confidence"] for reply in replies]
        return columns | {"review": self._reviews()}

    def answers(self) -> list[str]:
        found = (
            {name: page[node].value for name, node in self._nodes.items()} for page in self._pages
        )
        return [answers.encode({k: [v] for k, v in own.items() if v is not None}) for own in found]

    def agrees(self, stored: Sequence[str]) -> NDArray[np.bool_]:
        agreed = [
            all(
                name in self._nodes and answers.matches(page[self._nodes[name]].value, spellings)
                for name, spellings in answers.decode(answer).items()
            )
            for page, answer in zip(self._pages, stored, strict=True)
        ]
        return np.array(agreed, np.bool_)

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        fields = [page[node] for page, node in zip(self._pages, nodes.tolist(), strict=True)]
        return strongest(
            np.repeat(np.arange(len(fields)), [len(field.weights) for field in fields] or 0),
            np.array([span for field in fields for span in field.weights], np.int64).reshape(-1, 2),
            np.array([weight for field in fields for weight in field.weights.values()]),
            np.array([field.bias for field in fields]),
            most,
        )


def _reply(field: _Field) -> dict[str, Any] | None:
    if field.value is None:
        return None
    start, end = field.span
    confidence = round(field.confidence, 6)
    return {"value": field.value, "start": start, "end": end, "confidence": confidence}
