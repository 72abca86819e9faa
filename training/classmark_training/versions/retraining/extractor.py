"""An extractor learns from feedback: afresh with it as more seeds, or by a small adjustment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import now
from classmark.feedback import Item
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.kinds.extractor import Extractor, to_arrays
from classmark.kinds.extractor.pages.choice import Stage, extract
from classmark.kinds.extractor.pages.page import comparable
from classmark.kinds.extractor.pages.view import View
from classmark.labels import LabelSet
from classmark.review import USUAL
from classmark_training.data.rows import Row
from classmark_training.methods.extraction.em import adjust
from classmark_training.methods.extraction.training import (
    ExtractorOptions,
    Parsed,
    in_turn,
    labels_of,
    learn_stages,
    sample,
    seeds_for,
)
from classmark_training.versions.retraining.intake import rows_of
from classmark_training.versions.retraining.learners import Attempt, Retrainer

# How many kept pages a labelled one counts as, in an adjustment.
_WEIGHTS = (2.0, 20.0)
_SURE = USUAL.threshold


@dataclass(frozen=True)
class Relearner(Retrainer):
    rows: Sequence[Row]

    def attempts(self, items: Sequence[Item]) -> Iterator[Attempt]:
        pages = self._pages(items)
        yield self._attempt(pages, None)
        if any(item.label is not None for item in items):
            yield from (self._attempt(pages, weight) for weight in _WEIGHTS)

    def repeat(self, items: Sequence[Item], chosen: dict[str, Any]) -> Attempt:
        if not items and self.base.manifest.feedback is None:
            return Attempt(lambda: self.base, drift=0.0)
        return self._attempt(self._pages(items), chosen.get("feedback_weight"))

    @cached_property
    def _kept(self) -> list[Parsed]:
        return list(map(Parsed.of, self.rows))

    @cached_property
    def _kind(self) -> Extractor:
        return Extractor(self.base.arrays, LabelSet(self.base.manifest.labels))

    @cached_property
    def _start(self) -> Sequence[Stage]:
        """The base version without any feedback that it was trained with, which may be erased."""
        if self.base.manifest.feedback is None:
            return self._kind.stages
        return learn_stages(self._kept, ExtractorOptions(**self.base.manifest.settings))

    def _pages(self, items: Sequence[Item]) -> list[Parsed]:
        """Gathers the pages to learn from. Feedback overrules a seed in the fields it names."""
        rows = rows_of(items)
        old = {page.row.text: page.known for page in self._kept}
        taught = [
            replace(page, known=old.get(page.row.text, {}) | page.known)
            for page in (Parsed.of(row) for row in rows if row.path)
            if len(page.table.page)
        ]
        texts = {page.row.text for page in taught}
        pool = sample(row for row in rows if not row.path and row.text not in old)
        return [*taught, *(page for page in self._kept if page.row.text not in texts), *pool]

    def _attempt(self, pages: Sequence[Parsed], weight: float | None) -> Attempt:
        manifest = self.base.manifest
        options = ExtractorOptions(**manifest.settings)
        stages = learn_stages(pages, options) if weight is None else self._adjusted(pages, weight)
        drift = self._drift(pages, stages)
        chosen = {"variant": options.variant, "drift": round(drift, 4)}
        made = Artifact(manifest, to_arrays(stages)).amended(
            created=now(),
            featuriser=FEATURISER_VERSION,
            labels=labels_of(pages, options.fields),
            chosen=chosen if weight is None else chosen | {"feedback_weight": weight},
        )
        return Attempt(lambda: made, drift=drift)

    def _adjusted(self, pages: Sequence[Parsed], weight: float) -> list[Stage]:
        old, names = self._start, {node: name for name, node in self._kind.nodes.items()}
        pages = [replace(page, row=replace(page.row, weight=weight)) for page in pages]

        def make(turn: int, views: list[View]) -> Stage:
            name = names[old[turn].field]
            kept = [view for page, view in zip(pages, views, strict=True) if name not in page.known]
            return adjust(old[turn], seeds_for(name, pages, views), kept, _SURE)

        return in_turn(pages, [(stage.field, stage.leans) for stage in old], make)

    def _drift(self, pages: Sequence[Parsed], stages: Sequence[Stage]) -> float:
        """The share of the base version's sure answers that change, where feedback is silent."""
        changes = []
        for page in pages:
            if page.row.origin != "feedback":
                new = extract(page.table, stages)
                changes += [
                    comparable(old.value or "") != comparable(new[field].value or "")
                    for field, old in extract(page.table, self._kind.stages).items()
                    if not 1 - _SURE < old.confidence < _SURE
                ]
        return sum(changes) / max(1, len(changes))
