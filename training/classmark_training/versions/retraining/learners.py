"""The two ways to learn from feedback: refit on a version's rows, or patch one that has none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import now
from classmark.feedback import Item
from classmark.labels import OUT_OF_SCOPE, Label, LabelSet
from classmark.model import Model
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.data.targets import targets_for
from classmark_training.fitting.cross_validation import CrossValidation, Recipe
from classmark_training.fitting.model_selection import choose
from classmark_training.fitting.train import fit_and_calibrate
from classmark_training.options import TrainOptions
from classmark_training.teachers.embedding import Embedder
from classmark_training.versions.builders import builder_of
from classmark_training.versions.retraining.evidence import Results, from_agreement, from_margins
from classmark_training.versions.retraining.intake import rows_of
from classmark_training.versions.retraining.patching import patch

# A little feedback would be outvoted, so it counts as this many rows, within a limit for each item.
_FEEDBACK_ROWS, _MAX_WEIGHT = 200, 16
# More labels than these are weighted up only if they are not learnt otherwise.
FEW_LABELS = 25
# In a manifest's `chosen`: how many labelled rows its settings were chosen for.
_TUNED_ON = "tuned_on"
# A patch's floor and goal, from the one that carries over to most texts to the one that memorises.
_PATCHES = (
    *((floor, 0.35) for floor in (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4)),
    *((floor, 0.1) for floor in (1e-4, 1e-5)),
)


@dataclass(frozen=True)
class Attempt:
    """A version that might be made, and what can be said of it without a holdout file."""

    artifact: Callable[[], Artifact]
    results: Results | None = None  # On the fixed set, and on the rows of new labels.
    drift: float | None = None
    label_drift: Mapping[str, float] = field(default_factory=dict)

    def results_on(self, rows: Sequence[Row]) -> Results:
        model, texts = Model(self.artifact()), [row.text for row in rows]
        if not model.task.cross_validated:
            return from_agreement(model.agrees(texts, [row.path[-1] for row in rows]), rows)
        margins = model.kind.margins(texts)
        return from_margins(model.manifest.task, margins, rows, model.label_set)


def agrees(model: Model, items: Sequence[Item]) -> NDArray[np.bool_]:
    """Whether the model gives each item's label. For an unlabelled item it is False."""
    told = [item for item in items if item.label is not None]
    found = np.zeros(len(items), np.bool_)
    found[[item.label is not None for item in items]] = model.agrees(
        [item.text for item in told], [item.label or "" for item in told]
    )
    return found


@dataclass(frozen=True)
class Retrainer:
    base: Artifact
    codebook: dict[str, Label]  # The base version's labels, and those that feedback declares.
    served: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # Production's `chosen`.

    def attempts(self, items: Sequence[Item]) -> Iterator[Attempt]:
        """Yields the versions to try, in order of preference."""
        raise NotImplementedError

    def repeat(self, items: Sequence[Item], chosen: dict[str, Any]) -> Attempt:
        """Makes an earlier version again."""
        raise NotImplementedError


@dataclass(frozen=True)
class Refitter(Retrainer):
    rows: Sequence[Row]

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self.base.manifest.encoder or self.base.manifest.settings["encoder"])

    @cached_property
    def _untaught(self) -> Model:
        """The model of the rows alone. What it gets wrong or finds unfamiliar is a correction."""
        if self.base.manifest.feedback is None:
            return Model(self.base)
        validation, recipe = self._validation([], 1.0), Recipe.restore(self.base.manifest.chosen)
        return Model(fit_and_calibrate("", validation, recipe, {}, self.base.manifest.about))

    @cached_property
    def _trained(self) -> set[str]:
        """The labels that the rows or the codebook describe, with their ancestors."""
        labels = LabelSet(self.base.manifest.labels)
        own = {label for row in self.rows for label, _ in row.targets}
        own |= {entry.label for entry in labels.nodes if entry.description}
        paths = (labels.paths[labels.index[label]] for label in own & labels.index.keys())
        return {labels.ids[node] for path in paths for node in path}

    def attempts(self, items: Sequence[Item]) -> Iterator[Attempt]:
        labelled = sum(item.label is not None for item in items)
        heavy = round(float(np.clip(_FEEDBACK_ROWS / max(1, labelled), 1, _MAX_WEIGHT)), 2)
        weights = [heavy, 1.0, 0.25] if labelled <= FEW_LABELS else [1.0, heavy, 0.25]
        settled = self.served if _TUNED_ON in self.served else self.base.manifest.chosen
        tuned_on = settled.get(_TUNED_ON, sum(bool(row.path) for row in self.rows))
        for weight in dict.fromkeys(weights if labelled else [1.0]):
            validation = self._validation(items, weight)
            recipe, methods = choose(validation, Recipe.restore(settled).tuning)
            yield self._attempt(validation, recipe, methods, weight, tuned_on)

    def repeat(self, items: Sequence[Item], chosen: dict[str, Any]) -> Attempt:
        weight = chosen.get("feedback_weight", 1.0)
        validation, recipe = self._validation(items, weight), Recipe.restore(chosen)
        return self._attempt(validation, recipe, {}, weight, chosen.get(_TUNED_ON))

    def _validation(self, items: Sequence[Item], weight: float) -> CrossValidation:
        options = TrainOptions.restore(self.base.manifest.settings, self.base.arrays)
        # Only a few corrections may leave their rare words in the model.
        corrections = np.zeros(len(items), np.bool_)
        if 0 < sum(item.label is not None for item in items) < _FEEDBACK_ROWS and weight >= 1:
            scores = self._untaught.kind.score([item.text for item in items])
            in_scope = [item.label != OUT_OF_SCOPE for item in items]
            unfamiliar = self._untaught.unfamiliar(scores) & in_scope
            corrections = ~agrees(self._untaught, items) | unfamiliar
        rows = zip(rows_of(items, len(options.text_columns)), corrections.tolist(), strict=True)
        added = [replace(row, weight=weight, correction=wrong) for row, wrong in rows]
        targets = targets_for(options.task)
        added = [targets.from_feedback(row, self.codebook) if row.path else row for row in added]
        # A label that the rows lack has no other evidence, so its feedback is held out in turn too.
        declared = self.codebook.keys() - self._trained
        added = [
            replace(row, origin="declared", weight=max(1, weight))
            if any(label in declared for label, _ in row.targets)
            else row
            for row in added
        ]
        dataset = assemble([*self.rows, *added], self.codebook, options.fewest_labels)
        return CrossValidation(dataset, options, self._embedder)

    def _attempt(
        self,
        validation: CrossValidation,
        recipe: Recipe,
        methods: dict[str, float],
        weight: float,
        tuned_on: int | None,
    ) -> Attempt:
        """Makes an attempt, whose settings are chosen again if the labels have doubled.

        The gate sees the old ones, since choosing on the held-out rows would flatter the feedback.
        """

        @cache
        def artifact() -> Artifact:
            final, tried, count = recipe, methods, tuned_on
            if count is not None and len(validation.dataset.labelled) >= 2 * count:
                rival, rivals = choose(validation)
                count = len(validation.dataset.labelled)
                if validation.soft_accuracy(rival).sum() > validation.soft_accuracy(recipe).sum():
                    final, tried = rival, rivals
            manifest = self.base.manifest
            made = fit_and_calibrate(manifest.name, validation, final, tried, manifest.about)
            more = {"feedback_weight": weight} | ({} if count is None else {_TUNED_ON: count})
            return made.amended(chosen=made.manifest.chosen | more)

        if not validation.folds:
            return Attempt(artifact)
        held, dataset = validation.run(recipe), validation.dataset
        task, rows = validation.options.task, dataset.at(held.rows)
        return Attempt(artifact, from_margins(task, held.margins, rows, dataset.labels))


@dataclass(frozen=True)
class Patcher(Retrainer):
    """Adjusts the base version's weights, never last night's, so that changes do not pile up."""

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
        answers = [item.label or "" for item in items]
        texts = [item.text for item in items]
        patched = patch(base.with_featuriser().arrays, old, labels, texts, answers, floor, goal)
        chosen = {
            **base.manifest.chosen,
            "floor": floor,
            "goal": goal,
            "drift": round(patched.drift, 4),
        }
        strays = sum(answer not in labels.index for answer in answers)
        made, data = replace(base, arrays=patched.arrays), base.manifest.data
        data = data.model_copy(update={"out_of_scope": data.out_of_scope + strays})
        made = made.amended(labels=labels.nodes, chosen=chosen, methods={}, data=data)
        return Attempt(lambda: made, drift=patched.drift, label_drift=patched.label_drift)


def retrainer_for(base: Artifact, codebook: dict[str, Label], rows: Sequence[Row]) -> Retrainer:
    """Returns the retrainer for a version whose rows were kept."""
    builder = builder_of(base.manifest)
    made: Retrainer = (resolve_name(builder.relearner) if builder else Refitter)(
        base, codebook, rows
    )
    return made
