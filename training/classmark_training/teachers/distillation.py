"""Builds the served model's examples from people's labels and a teacher's labels for the pool."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classmark.labels import LabelSet
from classmark_training.data.dataset import Dataset
from classmark_training.learners.examples import Examples
from classmark_training.teachers import TEACHERS
from classmark_training.teachers.base import Lesson
from classmark_training.teachers.views import Views

SUPERVISED = "supervised"
# A taught row weighs this much times the teacher's confidence. Beside a large pool, a labelled row
# weighs up to this many times its own weight.
_TAUGHT_WEIGHT, _MAX_LEAD = 0.8, 4.0


def lesson_for(dataset: Dataset, views: Views, unseen: NDArray[np.uint64], seed: int) -> Lesson:
    """Builds a teacher's input, without any text of the `unseen` groups.

    A row with a parent's label is among the unlabelled too: its leaf is not known.
    """
    groups = dataset.corpus.groups
    count = len(dataset.labelled)
    allowed = ~np.isin(groups, unseen)
    allowed[:count] |= dataset.origins == "description"
    rows = np.flatnonzero(allowed[:count])
    partial = ~np.isin(dataset.nodes[rows], dataset.labels.leaves)
    partial &= dataset.origins[rows] != "description"
    unlabelled = np.concatenate([rows[partial], count + np.flatnonzero(allowed[count:])])
    weights = np.array([dataset.labelled[row].weight for row in rows.tolist()])
    representative = len(dataset.sample) >= 0.5 * len(dataset.trusted) > 0
    return Lesson(
        views,
        dataset.labels,
        groups,
        rows,
        dataset.nodes[rows],
        weights,
        unlabelled,
        seed,
        representative,
    )


def from_the_top(distributions: NDArray[np.float32], labels: LabelSet) -> NDArray[np.int64]:
    """The leaf that each row reaches by taking the most probable child at each level."""
    totals = distributions @ labels.leaves_under.T
    nodes = np.full(len(distributions), -1)
    for parent, first, end, _ in labels.groups:
        rows = nodes == parent
        nodes[rows] = first + totals[rows, first:end].argmax(axis=1)
    return nodes


def _goals(
    taught: NDArray[np.float32], leaves: NDArray[np.int64], labels: LabelSet
) -> NDArray[np.float32]:
    """The margin that each taught row asks for: the teacher's lead over each rival, from 0 to 1.

    With a full margin for every row, the student would be sure of the whole pool, right or wrong.
    """
    beliefs = np.sqrt(taught @ labels.leaves_under.T.astype(np.float32))
    goals = np.ones_like(beliefs)
    for _, first, end, depth in labels.groups:
        steps = labels.path_table[leaves, depth]
        rows = np.flatnonzero((first <= steps) & (steps < end))
        rivals, own = beliefs[rows, first:end], beliefs[rows, steps[rows], None]
        goals[rows, first:end] = (own - rivals) / (own + rivals + 1e-12)
        goals[rows, steps[rows]] = 1
        goals[rows, steps[rows]] = goals[rows, first:end].min(axis=1)
    return goals


def examples_for(method: str, dataset: Dataset, lesson: Lesson) -> Examples:
    labels, rows, nodes, weights = lesson.labels, lesson.labelled, lesson.nodes, lesson.weights
    exempt = np.array([dataset.labelled[row].correction for row in rows.tolist()], np.bool_)
    exempt |= dataset.origins[rows] == "description"
    goals = None
    if method != SUPERVISED and len(lesson.unlabelled):
        taught = TEACHERS[method](lesson)
        partial = lesson.unlabelled[np.isin(lesson.unlabelled, rows)]
        taught[: len(partial)] *= labels.leaves_under[dataset.nodes[partial]]
        kept = np.flatnonzero(taught.any(axis=1))
        leaves = from_the_top(taught[kept], labels)
        confidence = taught[kept, np.searchsorted(labels.leaves, leaves)]
        goals = np.vstack([np.ones((len(rows), len(labels))), _goals(taught[kept], leaves, labels)])
        lead = np.clip(len(kept) / weights.sum(), 1, _MAX_LEAD)
        rows = np.concatenate([rows, lesson.unlabelled[kept]])
        nodes = np.concatenate([nodes, leaves])
        weights = np.concatenate([lead * weights, _TAUGHT_WEIGHT * confidence])
        exempt = np.concatenate([exempt, np.zeros(len(kept), np.bool_)])
    examples = Examples(dataset.corpus, labels, rows, nodes, weights, exempt, goals=goals)
    pool, taught_rows = np.setdiff1d(lesson.unlabelled, rows), len(rows) - len(lesson.labelled)
    return replace(examples, pool=pool, views=dataset.views, taught=taught_rows)
