import numpy as np
import pytest

from classmark.kernels.tallies import all_known
from classmark.kinds.base import Scores
from classmark.labels import Label, LabelSet
from classmark_training.metrics.classification import evaluate


def test_scores_worked_by_hand():
    parents = {"a": None, "b": None, "a1": "a", "a2": "a"}
    labels = LabelSet([Label(label=k, name=k, parent=v) for k, v in parents.items()])
    probabilities = np.array([[0.9, 0.1, 0.7, 0.2]] * 4 + [[0.5] * 4], np.float32)
    tallies = all_known([1, 1, 1, 1, 0])
    paths = [("a1",), ("a2",), ("a",), ("a", "new"), ("b",)]
    scores = evaluate(Scores(probabilities, tallies), paths, labels)
    assert (scores.n, scores.accuracy, scores.no_label) == (5, 0.4, 1)
    assert [(level.n, level.accuracy) for level in scores.levels] == [(5, 0.8), (3, 1 / 3)]
    assert scores.per_label["a1"].precision == pytest.approx(1 / 3)
    assert scores.ece == pytest.approx((abs(3 * 0.7 - 1) + abs(0.9 - 1)) / 4)
