"""Fits a decision list to labelled texts. With `--word`, a label applies to the first use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark_training.learners.decision_list import rules
from classmark_training.learners.decision_list.contexts import Contexts
from classmark_training.learners.examples import Examples
from classmark_training.options import TrainOptions


def fit(examples: Examples, options: TrainOptions) -> dict[str, NDArray[Any]]:
    texts = [examples.corpus.texts[row] for row in examples.rows.tolist()]
    labels = examples.labels
    contexts = Contexts.find(texts, options.words).present()
    contexts = contexts.take(np.flatnonzero(contexts.turns == 0))
    owners = contexts.owners
    nodes = examples.nodes[owners]
    corrections = np.flatnonzero(examples.exempt[owners])
    weights = np.minimum(examples.weights[owners], rules.FEEDBACK_WEIGHT)
    exempt = contexts.collocations.matrix[corrections].sum(axis=0) > 0
    groups = examples.corpus.groups[examples.rows[owners]]
    columns = rules.candidates(contexts, groups, exempt, len(labels))
    ratios = rules.estimate(rules.Evidence(contexts, nodes, weights, len(labels)), columns)
    arrays = rules.export(contexts, columns, ratios, labels)
    return rules.pin(arrays, labels, contexts.take(corrections), nodes[corrections])
