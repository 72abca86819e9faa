"""The two ways to learn from feedback: refit on a version's rows, or patch one that has none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifact import Artifact
from classmark.feedback import Item
from classmark.label_sets import members
from classmark.labels import Label, LabelSet
from classmark.manifest import now
from classmark.model import Model
from classmark.promise import CALIBRATE
from classmark_training.builders import builder_of
from classmark_training.datasets import assemble
from classmark_training.embedding import Embedder
from classmark_training.options import TrainOptions
from classmark_training.retraining.intake import rows_of
from classmark_training.retraining.patching import patch
from classmark_training.search import choose
from classmark_training.tables import Row
from classmark_training.targets import with_set, with_value
from classmark_training.train import finish
from classmark_training.validation import CrossValidation, Recipe

# A little feedback would be outvoted, so it counts as this many rows, within a limit for each item.
_FEEDBACK_ROWS, _MOST_WEIGHT = 200, 16
# A patch's floor and goal, from the one that carries over to most texts to the one that memorises.
_PATCHES = (
    *((floor, 0.35) for floor in (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4)),
    *((floor, 0.1) for floor in (1e-4, 1e-5)),
)


@dataclass(frozen=True)
class Attempt:
    """A version that might be made, and what can be said of it without a holdout file."""

    artifact: Callable[[], Artifact]
    credits: NDArray[np.float64] | None = None  # On the fixed set.
    drift: float | None = None


def agrees(model: Model, items: Sequence[Item]) -> NDArray[np.bool_]:
    """An unlabelled item has no answer to agree with."""
    told = [item for item in items if item.label is not None]
    found = np.zeros(len(items), np.bool_)
    found[[item.label is not None for item in items]] = model.agrees(
        [item.text for item in told], [item.label or "" for item in told]
    )
    return found


@dataclass(frozen=True)
class Learner:
    base: Artifact
    codebook: dict[str, Label]  # The base version's labels, and those that feedback declares.

    def attempts(self, items: Sequence[Item]) -> Iterator[Attempt]:
        """From the one that learns the most to the one that risks the least."""
        raise NotImplementedError

    def repeat(self, items: Sequence[Item], chosen: dict[str, Any]) -> Attempt:
        """Makes an earlier version again."""
        raise NotImplementedError


@dataclass(frozen=True)
class Refitter(Learner):
    rows: Sequence[Row]

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(
            self.base.manifest.encoder or TrainOptions(**self.base.manifest.settings).encoder
        )

    @cached_property
    def _model(self) -> Model:
        return Model(self.base)

    def attempts(self, items: Sequence[Item]) -> Iterator[Attempt]:
        labelled = sum(item.label is not None for item in items)
        heavy = round(float(np.clip(_FEEDBACK_ROWS / max(1, labelled), 1, _MOST_WEIGHT)), 2)
        # Settings that were chosen for far fewer rows are chosen again.
        tuned = labelled < self.base.manifest.data.labelled
        tuning = Recipe.restore(self.base.manifest.chosen).tuning if tuned else None
        for weight in dict.fromkeys([heavy, 1.0, 0.25] if labelled else [1.0]):
            validation = self._validation(items, weight)
            yield self._attempt(validation, *choose(validation, tuning), weight)

    def repeat(self, items: Sequence[Item], chosen: dict[str, Any]) -> Attempt:
        weight = chosen.get("feedback_weight", 1.0)
        return self._attempt(self._validation(items, weight), Recipe.restore(chosen), {}, weight)

    def _validation(self, items: Sequence[Item], weight: float) -> CrossValidation:
        options = TrainOptions.restore(self.base.manifest.settings, self.base.arrays)
        # Only a few corrections may leave their rare words in the model.
        corrections = ~agrees(self._model, items) & (weight > 1)
        rows = zip(rows_of(items, len(options.text_columns)), corrections.tolist(), strict=True)
        added = [replace(row, weight=weight, correction=wrong) for row, wrong in rows]
        if options.task == "labels":
            added = [with_set(r, members(r.path[0], self.codebook)) if r.path else r for r in added]
        if options.task == "value":
            added = [
                with_value(r, *orjson.loads(r.path[0]).popitem()) if r.path else r for r in added
            ]
        dataset = assemble([*self.rows, *added], self.codebook, options.fewest_labels)
        return CrossValidation(dataset, options, self._embedder)

    def _attempt(
        self, validation: CrossValidation, recipe: Recipe, methods: dict[str, float], weight: float
    ) -> Attempt:
        @cache
        def artifact() -> Artifact:
            made = finish(
                self.base.manifest.name, validation, recipe, methods, self.base.manifest.about
            )
            return made.amended(chosen={**made.manifest.chosen, "feedback_weight": weight})

        return Attempt(artifact, validation.credits(recipe) if validation.folds else None)


@dataclass(frozen=True)
class Patcher(Learner):
    """Always starts from the base version's weights, so that small changes never pile up."""

    def attempts(self, items: Sequence[Item]) -> Iterator[Attempt]:
        return (self._patch(items, floor, goal) for floor, goal in _PATCHES)

    def repeat(self, items: Sequence[Item], chosen: dict[str, Any]) -> Attempt:
        return self._patch(items, chosen.get("floor", 0), chosen.get("goal", 0))

    def _patch(self, items: Sequence[Item], floor: float, goal: float) -> Attempt:
        base = self.base.amended(created=now())
        if not items:
            return Attempt(lambda: base, drift=0.0)
        old = LabelSet(base.manifest.labels)
        used = {*old.ids, *(item.label for item in items)}
        labels = LabelSet([entry for label, entry in self.codebook.items() if label in used])
        nodes = np.array([labels.index[item.label or ""] for item in items])
        patched = patch(base.arrays, old, labels, [item.text for item in items], nodes, floor, goal)
        chosen = {
            **base.manifest.chosen,
            "floor": floor,
            "goal": goal,
            "drift": round(patched.drift, 4),
        }
        made = replace(base, arrays=patched.arrays).amended(
            labels=labels.nodes,
            chosen=chosen,
            scores=None,
            methods={},
            calibrated=False,
            no_promise=f"Feedback changed it since it was checked. {CALIBRATE}",
        )
        return Attempt(lambda: made, drift=patched.drift)


def learner_for(base: Artifact, codebook: dict[str, Label], rows: Sequence[Row]) -> Learner:
    """For a version whose rows were kept."""
    builder = builder_of(base.manifest)
    made: Learner = (resolve_name(builder.relearner) if builder else Refitter)(base, codebook, rows)
    return made
