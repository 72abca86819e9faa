"""Scores texts off the request's path, to compare versions with shadows and with feedback."""

from collections import defaultdict
from collections.abc import Sequence
from operator import ne

import numpy as np

from classmark.feedback import Item
from classmark.model import Model
from classmark.registry import Ref
from classmark_service.metrics import Metrics
from classmark_service.serving.backlog import Backlog
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.served import Served

_SHADOW_CHARACTERS, _FEEDBACK_CHARACTERS = 1 << 18, 1 << 22


def _answers(model: Model, texts: list[str]) -> list[str]:
    """Each text's predicted label, or whatever else its task asks for."""
    reading = model.read(texts)
    if (answers := reading.answers()) is not None:
        return answers
    scores = reading.scores
    ids = [*model.label_set.ids, ""]
    return [ids[n] for n in np.where(scores.known, model.replies.decide(scores).nodes, -1).tolist()]


def agreements(model: Model, items: Sequence[Item]) -> int:
    """How many of the items' labels the model predicts."""
    texts, answers = [item.text for item in items], [item.label or "" for item in items]
    return int(model.agrees(texts, answers).sum())


class Comparisons:
    def __init__(self, catalogue: Catalogue, metrics: Metrics) -> None:
        self._catalogue = catalogue
        self._metrics = metrics
        self._shadowed = Backlog(self._compare_shadows, _SHADOW_CHARACTERS)
        self._labelled = Backlog(self._compare_feedback, _FEEDBACK_CHARACTERS)

    def start(self) -> None:
        self._shadowed.start()
        self._labelled.start()

    def stop(self) -> None:
        self._shadowed.stop()
        self._labelled.stop()

    def shadow(self, served: Served, shadow: Model, texts: list[str]) -> None:
        if shadow.version == served.model.version:
            return
        if not self._shadowed.offer((served, shadow, texts), texts):
            self._metrics.add("comparisons_dropped", len(texts), model=shadow.name, kind="shadow")

    def feedback(self, name: str, items: Sequence[Item]) -> None:
        """Takes newly stored items that have labels, from any thread."""
        # A name becomes a series only once it is being served.
        known = name if name in self._catalogue.production else "other"
        self._metrics.add("feedback", len(items), model=known)
        if not self._labelled.offer((name, items), [item.text for item in items]):
            self._metrics.add("comparisons_dropped", len(items), model=known, kind="feedback")

    def _compare_shadows(self, jobs: list[tuple[Served, Model, list[str]]]) -> None:
        batches: dict[tuple[Served, Model], list[str]] = defaultdict(list)
        for served, shadow, texts in jobs:
            batches[served, shadow] += texts
        for (served, shadow), texts in batches.items():
            ours, theirs = _answers(served.model, texts), _answers(shadow, texts)
            served.meter.shadowed(shadow.version, len(texts), sum(map(ne, ours, theirs)))

    def _compare_feedback(self, jobs: list[tuple[str, Sequence[Item]]]) -> None:
        batches: dict[Served, list[Item]] = defaultdict(list)
        for name, items in jobs:
            production = self._catalogue.production.get(name)
            for item in items:
                if served := self._catalogue.loaded(Ref(name, item.version or "")) or production:
                    batches[served].append(item)
        for served, batch in batches.items():
            served.meter.agreement(len(batch), agreements(served.model, batch))
