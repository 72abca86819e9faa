"""Computes a version's learning curve."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import Manifest
from classmark.errors import ClassmarkError
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import has_rows, restore
from classmark_training.fitting.cross_validation import CrossValidation, Recipe
from classmark_training.learners.dispatch import fit
from classmark_training.metrics.classification import outcomes
from classmark_training.options import TrainOptions
from classmark_training.report.scored import Rate, Scored, rate
from classmark_training.report.words import NGRAM_KINDS
from classmark_training.teachers.embedding import Embedder

log = logging.getLogger(__name__)

# Together, the refits see fewer labelled rows than one training does.
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
_MIN_ROWS, _MAX_ROWS = 10, 40_000
SECONDS = 60  # No refit starts later than this.


@dataclass(frozen=True)
class Point:
    labelled: int
    accuracy: Rate


@dataclass(frozen=True)
class History:
    curve: list[Point] = field(default_factory=list)  # The last point is the version itself.
    note: str = ""  # Why the curve is missing or short.


def _refits(base: Manifest, trained: Sequence[Row]) -> Iterator[tuple[int, Model]]:
    """Refits on ever more labelled rows, with the whole pool. Near-duplicates stay together."""
    options = TrainOptions(**base.settings)
    recipe = Recipe.restore(base.chosen)
    dataset = assemble(trained, {label.label: label for label in base.labels})
    validation = CrossValidation(dataset, options, Embedder(base.encoder or options.encoder))
    manifest = base.model_copy(
        update={"labels": dataset.labels.nodes, "featuriser": FEATURISER_VERSION}
    )
    groups = dataset.corpus.groups[dataset.trusted]
    shuffled = np.random.default_rng(options.seed).permutation(np.unique(groups))
    for share in _SHARES:
        kept = np.isin(groups, shuffled[: round(share * min(len(shuffled), _MAX_ROWS))])
        if kept.sum() >= _MIN_ROWS:
            examples = validation.examples(recipe.method, dataset.trusted[~kept])
            yield int(kept.sum()), Model(Artifact(manifest, fit(examples, recipe.tuning, options)))


def _curve(base: Manifest, trained: Sequence[Row], scored: Scored) -> tuple[list[Point], str]:
    log.info("Working out the learning curve")
    points = []
    note = ""
    deadline = time.monotonic() + SECONDS
    for labelled, model in _refits(base, trained):
        found = outcomes(model.kind.score(scored.texts), scored.paths, model.label_set)
        points.append(Point(labelled, rate(found.right)))
        if time.monotonic() > deadline:
            note = f"Refitting stopped after {SECONDS} seconds, so points may be missing."
            break
    if not points:
        return [], "There is no learning curve: this version has too few labelled rows to divide."
    return [*points, Point(scored.model.manifest.data.labelled, rate(scored.outcomes.right))], note


def history(registry: Registry, ref: Ref, scored: Scored) -> History:
    base = Ref(ref.name, scored.model.manifest.base or ref.version)
    if not has_rows(registry, base):
        return History(note="There is no learning curve: this version keeps no training rows.")
    trained = restore(registry, base)
    manifest = registry.manifest(base)
    if manifest.kind not in NGRAM_KINDS:
        return History(note=f"There is no learning curve for a {manifest.kind} model.")
    try:
        return History(*_curve(manifest, trained, scored))
    except ClassmarkError as error:  # Such as a teacher's encoder that is not on this machine.
        log.warning("The report has no learning curve. %s", error)
        return History(note="There is no learning curve: the recipe could not be rerun.")
