"""How a version does on labelled rows that it never saw, and how two versions differ there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.tasks import TASKS
from classmark_training.data.rows import Row
from classmark_training.metrics.calibration import best_leaves, calibrated, usual
from classmark_training.tasks import trainer_for
from classmark_training.tasks.label import OneLabel

Labels = frozenset[str]
# Below any margin, so that the label is never given.
_NEVER = -1e3
# The margin at which `MultiLabelTask.soft_accuracy` counts a label as half given.
_GIVEN = -0.2
# Smoother than in training. On a few hundred rows it follows a change in true accuracy best.
_ONE_LABEL = OneLabel(narrow=0.7)


@dataclass(frozen=True)
class Results:
    """A version's answers for held-out rows."""

    rows: Sequence[Row]
    labels: Labels  # Those that the version can give.
    truths: Sequence[Labels]  # Each row's labels, with their ancestors.
    answers: Sequence[Labels]
    # Each row's credit from 0 to 1, had the version lacked some labels. Their own rows get NaN.
    soft_accuracy: Callable[[Labels], NDArray[np.float64]]

    @cached_property
    def places(self) -> dict[tuple[object, ...], int]:
        """Where each row stands, by what it holds and how many like it came before."""
        seen: Counter[object] = Counter()
        places: dict[tuple[object, ...], int] = {}
        for at, row in enumerate(self.rows):
            seen[content := (row.views, row.path, row.shares)] += 1
            places[content, seen[content]] = at
        return places


def from_margins(task: str, margins: Scores, rows: Sequence[Row], labels: LabelSet) -> Results:
    """Makes results from margins. A row whose one label the version lacks counts as wrong."""
    paths = [frozenset(labels.ids[node] for node in path) for path in labels.paths]
    nothing: Labels = frozenset()
    if TASKS[task].multi_label:
        truths = [frozenset(label for label, _ in row.targets) for row in rows]
        given = (np.flatnonzero(own > _GIVEN).tolist() for own in margins.probabilities)
        answers = [frozenset(labels.ids[node] for node in nodes) for nodes in given]
    elif not TASKS[task].gives_labels:
        truths = answers = [nothing] * len(rows)
    else:
        nodes = (labels.index.get(row.path[-1]) for row in rows)
        pairs = zip(rows, nodes, strict=True)
        truths = [frozenset(row.path) if node is None else paths[node] for row, node in pairs]
        best = best_leaves(calibrated(margins, labels, usual(labels)), labels)
        answers = [paths[leaf] for leaf in best.tolist()]
    answers = [own if known else nothing for own, known in zip(answers, margins.known, strict=True)]

    one_label = TASKS[task].one_label
    trainer = _ONE_LABEL if one_label else trainer_for(task)

    def soft_accuracy(hidden: Labels) -> NDArray[np.float64]:
        found = np.array([np.nan if truth & hidden else 0.0 for truth in truths])
        scored = [not one_label or row.path[-1] in labels.index for row in rows]
        kept = np.flatnonzero(np.array(scored, np.bool_) & ~np.isnan(found))
        masked = margins.take(kept)
        masked.probabilities[:, [labels.index[label] for label in hidden]] = _NEVER
        found[kept] = trainer.soft_accuracy(masked, [rows[at] for at in kept.tolist()], labels)
        return found

    return Results(rows, frozenset(labels.ids), truths, answers, soft_accuracy)


def from_agreement(right: NDArray[np.bool_], rows: Sequence[Row]) -> Results:
    """Makes results for a kind that says only whether it gives each row's answer."""
    truths = [frozenset(row.path[-1:]) for row in rows]
    answers = [
        truth if agrees else frozenset() for truth, agrees in zip(truths, right, strict=True)
    ]
    return Results(rows, frozenset(), truths, answers, lambda _: right.astype(np.float64))


@dataclass
class LabelChange:
    """Counts of one label's held-out rows, for the earlier version and the later."""

    rows: int = 0
    lost: int = 0  # Rows that only the earlier version found.
    won: int = 0
    kept: int = 0
    wrongly_before: int = 0  # Other labels' rows that were given this one.
    wrongly_after: int = 0

    @property
    def recalls(self) -> tuple[float, float]:
        return (self.kept + self.lost) / self.rows, (self.kept + self.won) / self.rows

    @property
    def f1_change(self) -> float:
        before, after = self.kept + self.lost, self.kept + self.won
        f1_before = 2 * before / (self.rows + before + self.wrongly_before)
        return 2 * after / (self.rows + after + self.wrongly_after) - f1_before


@dataclass(frozen=True)
class NewLabel:
    """The evidence for a label that the earlier version lacks."""

    label: str
    rows: int  # Its own held-out rows.
    found: int
    taken: int  # Other labels' rows that it gets wrong, and the earlier version got right.


class Comparison:
    """Two versions on the rows that both held out."""

    def __init__(self, later: Results, earlier: Results) -> None:
        self._later, self._earlier = later, earlier
        self._new = later.labels - earlier.labels
        shared = [(at, earlier.places[r]) for r, at in later.places.items() if r in earlier.places]
        self._pairs = [pair for pair in shared if not later.truths[pair[0]] & self._new]
        own, other = np.array(self._pairs, np.int64).reshape(-1, 2).T
        # A new label is judged apart: no row here has it, so it could only ever look like a loss.
        changes = 100 * (
            later.soft_accuracy(self._new)[own] - earlier.soft_accuracy(frozenset())[other]
        )
        self.rows = len(changes)
        # In points of accuracy.
        self.gain = float(changes.mean()) if self.rows else 0.0
        self.error = float(changes.std(ddof=1) / np.sqrt(self.rows)) if self.rows > 1 else np.inf

    @cached_property
    def loses_no_row(self) -> bool:
        """Whether the rows have labels, and each that was answered rightly still is."""
        right = [
            (truth, after) for truth, before, after in self._answers if truth and truth == before
        ]
        return bool(right) and all(truth == after for truth, after in right)

    @cached_property
    def by_label(self) -> dict[str, LabelChange]:
        """Counts the rows that each label loses and wins."""
        changes: dict[str, LabelChange] = defaultdict(LabelChange)
        for truth, before, after in self._answers:
            for label in truth:
                change = changes[label]
                change.rows += 1
                change.kept += label in before and label in after
                change.lost += label in before and label not in after
                change.won += label in after and label not in before
            for label in before - truth:
                changes[label].wrongly_before += 1
            for label in after - truth:
                changes[label].wrongly_after += 1
        return {label: change for label, change in changes.items() if change.rows}

    @cached_property
    def new_labels(self) -> list[NewLabel]:
        later = self._later
        rows = _count(truth & self._new for truth in later.truths)
        pairs = zip(later.truths, later.answers, strict=True)
        found = _count(truth & answer & self._new for truth, answer in pairs)
        taken = _count(
            after & self._new
            for truth, before, after in self._answers
            if truth <= before and not truth <= after
        )
        return [NewLabel(x, rows[x], found[x], taken[x]) for x in sorted(self._new)]

    @cached_property
    def _answers(self) -> list[tuple[Labels, Labels, Labels]]:
        """Each shared row's labels, and its earlier and later answers."""
        later, earlier = self._later, self._earlier
        return [(later.truths[a], earlier.answers[b], later.answers[a]) for a, b in self._pairs]


def _count(sets: Iterable[Labels]) -> Counter[str]:
    return Counter(label for labels in sets for label in labels)
