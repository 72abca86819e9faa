"""The scores and the confusions at each level of the labels."""

from collections import Counter
from dataclasses import dataclass

from classmark.artifacts.manifest import Evaluation
from classmark.labels import LabelSet
from classmark_training.metrics.classification import NO_LABEL, Outcomes, evaluate, outcomes
from classmark_training.report.scored import Rate, Scored, rate

_MAX_IN_MATRIX, _PAIRS, _MAX_LISTED = 32, 10, 500


@dataclass(frozen=True)
class Matrix:
    """Rows are the given labels, and columns the predicted. None stands for all the others."""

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


def _commonest(scores: Evaluation, labels: LabelSet, most: int) -> list[str]:
    kept = sorted(scores.per_label, key=lambda label: -scores.per_label[label].support)[:most]
    order = dict(zip(labels.ids, labels.paths, strict=True))
    return sorted(kept, key=lambda label: order.get(label, (len(labels),)))


def _matrix(pairs: Counter[tuple[str, str]], shown: list[str]) -> Matrix:
    cells, named = Counter[tuple[str | None, ...]](), {*shown, NO_LABEL}
    for pair, count in pairs.items():
        cells[tuple(label if label in named else None for label in pair)] += count
    given, used = {pair[0] for pair in cells}, {label for pair in cells for label in pair}
    rows = [label for label in (*shown, None) if label in given]
    columns = [label for label in (*shown, None, NO_LABEL) if label in used]
    return Matrix(rows, columns, [[cells[row, column] for column in columns] for row in rows])


def _level(scores: Evaluation, found: Outcomes, labels: LabelSet) -> Level:
    pairs = Counter(zip(found.truth.tolist(), found.guess.tolist(), strict=True))
    return Level(
        scores,
        rate(found.right),
        _commonest(scores, labels, _MAX_LISTED),
        _matrix(pairs, _commonest(scores, labels, _MAX_IN_MATRIX)),
        [(pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]][:_PAIRS],
    )


def levels(scored: Scored) -> list[Level]:
    labels, found = scored.model.label_set, []
    for rows, paths in scored.levels():
        level = scored.scores.take(rows), paths, labels
        found.append(_level(evaluate(*level), outcomes(*level), labels))
    return found
