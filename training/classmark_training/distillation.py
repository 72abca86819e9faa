"""What the served model learns from: people's labels, and a teacher's labels for the pool."""

import numpy as np
from numpy.typing import NDArray

from classmark_training.datasets import Dataset
from classmark_training.linear import Examples
from classmark_training.teachers import TEACHERS
from classmark_training.teachers.base import Lesson
from classmark_training.views import Views

SUPERVISED = "supervised"


def examples_for(
    method: str, dataset: Dataset, views: Views, unseen: NDArray[np.uint64], seed: int
) -> Examples:
    """Neither teacher nor student learns from a text of the `unseen` groups."""
    corpus, labels, count = dataset.corpus, dataset.labels, len(dataset.labelled)
    allowed = ~np.isin(corpus.groups, unseen)
    rows, pool = np.flatnonzero(allowed[:count]), count + np.flatnonzero(allowed[count:])
    nodes = dataset.nodes[rows]
    weights = np.array([dataset.labelled[row].weight for row in rows.tolist()])
    corrections = np.array([dataset.labelled[row].correction for row in rows.tolist()], np.bool_)
    if method != SUPERVISED and len(pool):
        taught = TEACHERS[method](
            Lesson(views, labels, corpus.groups, rows, nodes, weights, pool, seed)
        )
        kept = np.flatnonzero(taught.any(axis=1))
        rows = np.concatenate([rows, pool[kept]])
        nodes = np.concatenate([nodes, labels.leaves[taught[kept].argmax(axis=1)]])
        weights = np.concatenate([weights, 0.3 * taught[kept].max(axis=1)])
        corrections = np.concatenate([corrections, np.zeros(len(kept), bool)])
    return Examples(corpus, labels, rows, nodes, weights, corrections)
