"""The scores and the confusions at each level of the labels."""

from collections import Counter
from dataclasses import dataclass

from classmark.artifacts.manifest import Evaluation
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark_training.metrics.classification import NO_LABEL, Path, by_level, evaluate, outcomes
from classmark_training.report.scored import Rate, Scored, rate

_MAX_IN_MATRIX = 32
_MAX_CONFUSIONS = 10
_MAX_LISTED = 500


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix of given labels (rows) by predicted ones. None groups those not shown."""

    rows: list[str | None]
    columns: list[str | None]
    counts: list[list[int]]


@dataclass(frozen=True)
class Level:
    scores: Evaluation
    accuracy: Rate
    labels: list[str]  # In the model's order, then those that it lacks.
    matrix: Matrix
    confusions: list[tuple[tuple[str, str], int]]  # The commonest: (given, predicted), rows.


def commonest(scores: Evaluation, labels: LabelSet, most: int = _MAX_LISTED) -> list[str]:
    """The labels with the most rows, in the model's order."""
    kept = sorted(scores.per_label, key=lambda label: -scores.per_label[label].support)[:most]
    order = dict(zip(labels.ids, labels.paths, strict=True))
    return sorted(kept, key=lambda label: order.get(label, (len(labels),)))


def _matrix(pairs: Counter[tuple[str, str]], shown: list[str]) -> Matrix:
    cells = Counter[tuple[str | None, ...]]()
    named = {*shown, NO_LABEL}
    for pair, count in pairs.items():
        cells[tuple(label if label in named else None for label in pair)] += count
    given, used = {pair[0] for pair in cells}, {label for pair in cells for label in pair}
    rows = [label for label in (*shown, None) if label in given]
    columns = [label for label in (*shown, None, NO_LABEL) if label in used]
    return Matrix(rows, columns, [[cells[row, column] for column in columns] for row in rows])


def _level(scores: Scores, paths: list[Path], labels: LabelSet) -> Level:
    evaluation, found = evaluate(scores, paths, labels), outcomes(scores, paths, labels)
    pairs = Counter(zip(found.truth.tolist(), found.guess.tolist(), strict=True))
    confusions = [(pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    listed = commonest(evaluation, labels)
    matrix = _matrix(pairs, commonest(evaluation, labels, _MAX_IN_MATRIX))
    return Level(evaluation, rate(found.right), listed, matrix, confusions[:_MAX_CONFUSIONS])


def levels(scored: Scored) -> list[Level]:
    labels = scored.model.label_set
    return [_level(scored.scores.take(rows), cut, labels) for rows, cut in by_level(scored.paths)]
