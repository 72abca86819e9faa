"""Feedback for a model of senses: bootstrap again with it, or else only pin its answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import now
from classmark.feedback import Item
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.labels import LabelSet
from classmark.model import Model
from classmark.review import USUAL
from classmark.tasks import TASKS
from classmark_training.data.rows import Row
from classmark_training.learners.decision_list import rules
from classmark_training.learners.decision_list.contexts import Contexts
from classmark_training.methods.senses.bootstrap import Bootstrap, SenseOptions, answered
from classmark_training.methods.senses.building import learnt, scored
from classmark_training.teachers.embedding import Embedder
from classmark_training.versions.retraining.evidence import from_agreement
from classmark_training.versions.retraining.gate import MIN_ROWS
from classmark_training.versions.retraining.intake import rows_of
from classmark_training.versions.retraining.learners import Attempt, Retrainer

_PINNED = "pinned"


@dataclass(frozen=True)
class SenseLearner(Retrainer):
    rows: Sequence[Row]

    def attempts(self, items: Sequence[Item]) -> Iterator[Attempt]:
        return (self.repeat(items, {_PINNED: pinned}) for pinned in (False, True))

    def repeat(self, items: Sequence[Item], chosen: dict[str, Any]) -> Attempt:
        task = TASKS[self.base.manifest.task]
        named = {name for item in items for name in task.labels_in(item.label or "", self.codebook)}
        used = named | set(self._model.labels)
        labels = LabelSet([entry for label, entry in self.codebook.items() if label in used])
        make = self._pinned if chosen.get(_PINNED) or not items else self._taught
        made = make(items, labels).amended(created=now())
        seen = {item.text for item in items if item.label}
        made = scored(made, [row for row in self.rows if row.text not in seen])
        return self._measured(made, seen)

    def _taught(self, items: Sequence[Item], labels: LabelSet) -> Artifact:
        bootstrap = Bootstrap([*self.rows, *rows_of(items)], labels, self._options, self._embedder)
        return learnt(self.base.manifest, bootstrap)

    def _pinned(self, items: Sequence[Item], labels: LabelSet) -> Artifact:
        contexts = Contexts.find([item.text for item in items], self._options.words)
        nodes = answered(contexts, [item.label or "" for item in items], labels)
        told = np.flatnonzero(nodes >= 0)
        arrays = rules.widen(self._plain.arrays, LabelSet(self._plain.manifest.labels), labels)
        arrays = rules.pin(arrays, labels, contexts.take(told), nodes[told])
        chosen = {**self._plain.manifest.chosen, _PINNED: True}
        return Artifact(self.base.manifest, arrays).amended(
            featuriser=FEATURISER_VERSION, labels=labels.nodes, chosen=chosen
        )

    def _measured(self, made: Artifact, seen: set[str]) -> Attempt:
        model, base = Model(made), self._model
        fixed = [row for row in self.rows if row.path and row.path[-1] in base.label_set.index]
        if len(fixed) >= MIN_ROWS:
            texts, tags = [row.text for row in fixed], [row.path[-1] for row in fixed]
            # A row that feedback also labels is not held out: it can show harm, but no gain.
            counts = base.agrees(texts, tags) | np.array([text not in seen for text in texts])
            return Attempt(lambda: made, from_agreement(model.agrees(texts, tags) & counts, fixed))
        texts = [row.text for row in self.rows]
        before = base.predict_proba(texts)
        answers = [base.labels[node] for node in before.argmax(axis=1).tolist()]
        changed = ~model.agrees(texts, answers)[before.max(axis=1) >= USUAL.threshold]
        return Attempt(lambda: made, drift=float(changed.sum() / max(1, len(changed))))

    @cached_property
    def _plain(self) -> Artifact:
        """The base version without the feedback that it was trained with, which may be erased.

        One of an older featuriser is made again too, since pinned rules have the newest one's keys.
        """
        manifest = self.base.manifest
        if manifest.feedback or manifest.featuriser < FEATURISER_VERSION:
            return self._taught([], self._model.label_set)
        return self.base

    @cached_property
    def _model(self) -> Model:
        return Model(self.base)

    @cached_property
    def _options(self) -> SenseOptions:
        return SenseOptions(**self.base.manifest.settings)

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self.base.manifest.encoder or self._options.encoder)
