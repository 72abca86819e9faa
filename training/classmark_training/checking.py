"""Scores a served model against rows that were read for it, whatever its task."""

from collections.abc import Sequence
from typing import cast

from classmark.kinds.linear import Linear
from classmark.manifest import Errors, Evaluation
from classmark.model import Model
from classmark_training.evaluation import delivered
from classmark_training.extraction import scoring
from classmark_training.tables import Row
from classmark_training.tasks import TASKS


def check(model: Model, rows: Sequence[Row], target: float | None = None) -> Evaluation | Errors:
    """With a `target` precision, it also shows what that promise delivers."""
    task, labels, texts = model.manifest.task, model.label_set, [row.text for row in rows]
    if task == "fields":
        return scoring.evaluate(model, rows)
    found = cast(Linear, model.kind).margins(texts) if task == "value" else model.kind.score(texts)
    # A model of senses is scored on the first use in each text.
    scores = TASKS["label" if task == "uses" else task].evaluate(found, rows, model.arrays, labels)
    if target is None:
        return scores
    kept = delivered(found, [row.path for row in rows], labels, model.promise(target).rule)
    return scores.model_copy(update={"promise": kept})
