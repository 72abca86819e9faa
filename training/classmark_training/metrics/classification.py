"""Classification metrics: accuracy, F1, kappa, calibration error and delivered precision."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import eq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.manifest import Delivered, Evaluation, LabelScores, LevelScores
from classmark.intervals import wilson
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.replies import Replies
from classmark.review import ReviewRule
from classmark_training.metrics.calibration import best_leaves

_BINS = 15
NO_LABEL = ""
Path = tuple[str, ...]


@dataclass(frozen=True)
class Outcomes:
    """Each row's true label and the prediction at the same level. No prediction counts as wrong."""

    truth: NDArray[np.str_]
    guess: NDArray[np.str_]
    confidence: NDArray[np.float64]

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.truth == self.guess)

    @property
    def answered(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """For the rows that got a prediction: its confidence, and whether it is right."""
        rows = self.guess != NO_LABEL
        return self.confidence[rows], self.right[rows]


def full_paths(paths: Sequence[Path], labels: LabelSet) -> list[Path]:
    """Extends each path up to the root. A label that the model lacks keeps its given path."""
    known = {
        label: tuple(labels.ids[n] for n in path)
        for label, path in zip(labels.ids, labels.paths, strict=True)
    }
    return [known.get(path[-1], path) for path in paths]


def by_level(paths: Sequence[Path]) -> Iterator[tuple[NDArray[np.int64], list[Path]]]:
    """Yields, for each level, the rows that are labelled that deep and their paths down to it."""
    for depth in range(1, max(map(len, paths)) + 1):
        rows = np.flatnonzero([len(path) >= depth for path in paths])
        yield rows, [paths[row][:depth] for row in rows.tolist()]


def outcomes(scores: Scores, paths: Sequence[Path], labels: LabelSet) -> Outcomes:
    leaves = best_leaves(scores, labels).tolist()
    nodes = [labels.paths[leaf][: len(path)][-1] for leaf, path in zip(leaves, paths, strict=True)]
    return Outcomes(
        np.array([path[-1] for path in paths]),
        np.where(scores.known, np.array(labels.ids)[nodes], NO_LABEL),
        scores.probabilities[np.arange(len(nodes)), nodes].astype(np.float64),
    )


def agreement(scores: Scores, nodes: NDArray[np.int64], labels: LabelSet) -> NDArray[np.bool_]:
    """Whether each text's true label is the predicted leaf or one of its ancestors."""
    paths = labels.path_table[best_leaves(scores, labels)]
    return np.asarray((paths == nodes[:, None]).any(axis=1) & scores.known)


def bins_of(confidence: NDArray[np.floating]) -> NDArray[np.int64]:
    return np.minimum(confidence * _BINS, _BINS - 1).astype(np.int64)


def binned_error(confidence: NDArray[np.floating], right: NDArray[np.bool_]) -> float:
    """Expected calibration error over 15 equal bins."""
    bins = bins_of(confidence)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / max(1, len(confidence)))


def label_scores(right: int, found: int, wanted: int) -> LabelScores:
    """Scores a label that was predicted `found` times, `right` of them correctly, of `wanted`."""
    return LabelScores(
        precision=right / max(1, found),
        recall=right / max(1, wanted),
        f1=2 * right / max(1, found + wanted),
        support=wanted,
    )


def _per_label(found: Outcomes) -> dict[str, LabelScores]:
    rights = Counter(found.truth[found.right].tolist())
    guesses, truths = Counter(found.guess.tolist()), Counter(found.truth.tolist())
    return {
        label: label_scores(rights[label], guesses[label], truths[label])
        for label in sorted({*guesses, *truths} - {NO_LABEL})
    }


def _kappa(found: Outcomes) -> float | None:
    truths, guesses = Counter(found.truth.tolist()), Counter(found.guess.tolist())
    chance = sum(count * guesses[label] for label, count in truths.items()) / len(found.truth) ** 2
    return float((found.right.mean() - chance) / (1 - chance)) if chance < 1 else None


def delivered(
    scores: Scores, paths: Sequence[Path], labels: LabelSet, rule: ReviewRule
) -> Delivered:
    """Measures a review rule's coverage and precision, checking only as deep as each true label."""
    decisions = Replies(labels).decide(scores, rule)
    paths = full_paths(paths, labels)
    answers = []
    for row in np.flatnonzero(~decisions.review).tolist():
        answer = [labels.ids[step] for step in labels.paths[decisions.nodes[row]]]
        answers.append((answer[-1:], all(map(eq, answer, paths[row]))))
    return delivered_by(answers, len(paths))


def delivered_by(answers: Sequence[tuple[Sequence[str], bool]], rows: int) -> Delivered:
    """Sums up the decided `answers`, each of which is its labels and whether it is right."""
    rights = defaultdict(list)
    for given, right in answers:
        for label in given:
            rights[label].append(right)
    return Delivered(
        decided=len(answers),
        coverage=len(answers) / rows,
        precision=sum(right for _, right in answers) / len(answers) if answers else None,
        per_label={label: sum(own) / len(own) for label, own in sorted(rights.items())},
    )


def _level(found: Outcomes) -> LevelScores:
    f1 = np.mean([scores.f1 for scores in _per_label(found).values()])
    return LevelScores(n=len(found.truth), accuracy=found.right.mean(), macro_f1=f1)


def without_untested(scores: Evaluation) -> Evaluation:
    """Leaves out the labels that no held-out row has, whose F1 would read as 0."""
    tested = {label: own for label, own in scores.per_label.items() if own.support}
    if not tested or len(tested) == len(scores.per_label):
        return scores
    macro_f1 = float(np.mean([own.f1 for own in tested.values()]))
    changes: dict[str, object] = {"per_label": tested, "macro_f1": macro_f1}
    if len(scores.levels) == 1:
        changes["levels"] = [scores.levels[0].model_copy(update={"macro_f1": macro_f1})]
    return scores.model_copy(update=changes)


def evaluation_of(
    right: NDArray[np.bool_], per_label: dict[str, LabelScores], **others: Any
) -> Evaluation:
    """Makes an evaluation from whether each row is right, each label's scores, and other fields."""
    accuracy = float(right.mean())
    low, high = wilson(accuracy, len(right))
    return Evaluation(
        n=len(right),
        accuracy=accuracy,
        accuracy_low=low,
        accuracy_high=high,
        macro_f1=np.mean([scores.f1 for scores in per_label.values()] or [0]),
        per_label=per_label,
        **others,
    )


def evaluate(
    scores: Scores, paths: Sequence[Path], labels: LabelSet, rule: ReviewRule | None = None
) -> Evaluation:
    paths = full_paths(paths, labels)
    levels = [_level(outcomes(scores.take(rows), cut, labels)) for rows, cut in by_level(paths)]
    found = outcomes(scores, paths, labels)
    return evaluation_of(
        found.right,
        _per_label(found),
        kappa=_kappa(found),
        promise=delivered(scores, paths, labels, rule) if rule else None,
        ece=binned_error(*found.answered),
        no_label=int((~scores.known).sum()),
        levels=levels,
    )
