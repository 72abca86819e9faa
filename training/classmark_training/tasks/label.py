"""One label a text, perhaps in a hierarchy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays
from classmark.artifacts.manifest import Evaluation
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.review import Limits
from classmark.shares import corrections
from classmark_training.data.dataset import strays_among
from classmark_training.learners.examples import sign_table
from classmark_training.metrics.calibration import calibrated, fit_calibration
from classmark_training.metrics.classification import evaluate, without_untested
from classmark_training.metrics.promise import fit_promises
from classmark_training.metrics.review import reviewed
from classmark_training.numerics.solver import Problem
from classmark_training.tasks.base import Assessment, Rows, nodes_of


@dataclass(frozen=True)
class OneLabel:
    narrow: float = 0.2  # A lead below this part of the mean lead counts as narrow.

    def problem(self, rows: Rows, labels: LabelSet) -> Problem | None:
        return None

    def soft_accuracy(self, margins: Scores, rows: Rows, labels: LabelSet) -> NDArray[np.float64]:
        """Accuracy, with a narrow win or loss as about half."""
        signs = sign_table(labels)[nodes_of(rows, labels)]
        chances = margins.known.astype(np.float64)
        for _, first, end, _ in labels.groups:
            under = np.flatnonzero(signs[:, first])
            if len(under):
                block, own = margins.probabilities[under, first:end], signs[under, first:end] > 0
                leads = block[own] - np.where(own, -np.inf, block).max(axis=1)
                chances[under] *= 0.5 + 0.5 * np.tanh(
                    leads / (self.narrow * np.abs(leads).mean() + 1e-9)
                )
        return chances

    def calibration(self, margins: Scores, rows: Rows, labels: LabelSet) -> dict[str, NDArray[Any]]:
        return {"calibration": fit_calibration(margins, nodes_of(rows, labels), labels)}

    def calibrated(self, margins: Scores, arrays: Arrays, labels: LabelSet) -> Scores:
        return calibrated(margins, labels, arrays["calibration"])

    def evaluate(self, scores: Scores, rows: Rows, arrays: Arrays, labels: LabelSet) -> Evaluation:
        return evaluate(scores, [row.path for row in rows], labels)

    def assess(self, margins: Scores, rows: Rows, arrays: Arrays, labels: LabelSet) -> Assessment:
        """A row that is out of scope counts against the promise, and in nothing else."""
        scores, limits = self.calibrated(margins, arrays, labels), Limits(arrays, labels)
        nodes = np.array([labels.index.get(row.path[-1], -1) for row in rows], np.int64)
        inside = np.flatnonzero(~strays_among(rows, labels.index))
        found = self.evaluate(
            scores.take(inside), [rows[at] for at in inside.tolist()], arrays, labels
        )
        review = reviewed(scores, [row.path for row in rows], labels, limits.rule())
        return Assessment(
            without_untested(found).model_copy(update={"review": review}),
            corrections(scores.take(inside), nodes[inside], labels)
            | fit_promises(scores, nodes, labels, limits),
        )
