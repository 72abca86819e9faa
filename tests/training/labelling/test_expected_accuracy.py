import random
from pathlib import Path

import pytest
from scipy.stats import binomtest

from classmark.intervals import wilson
from classmark_training.data.rows import Row
from classmark_training.labelling.expected_accuracy import audit, expected
from classmark_training.options import TrainOptions
from tests.samples import TOPICS, topic_rows

OPTIONS = TrainOptions(encoder="none", method="supervised")


def rows(pairs, origin):
    return [Row((text,), (label,) if label else (), Path("a"), 2, origin) for text, label in pairs]


POOL = rows([("pool", "")] * 1000, "given")


@pytest.mark.parametrize(("right", "n"), [(0, 10), (10, 10), (81, 263)])
def test_wilson_agrees_with_scipy(right, n):
    interval = binomtest(right, n).proportion_ci(method="wilson")
    assert wilson(right / n, n) == pytest.approx(tuple(interval), abs=1e-12)


def test_the_rows_still_needed():
    def more(accuracy, n):
        return expected([*rows([("a", "x")] * n, "random"), *POOL], accuracy, n).more_random_rows

    assert expected(POOL).more_random_rows == 381
    assert "has 50 left to draw" in expected(POOL[:50]).lines()[1]
    assert more(0.5, 100) == 281
    assert more(0.5, 381) == more(0.95, 100) == 0
    assert more(1.0, 5) > 200


def test_active_rows_give_no_accuracy():
    found = audit([*rows(topic_rows(60), "active"), *POOL], None, OPTIONS, curve=True)
    assert (found.expected.accuracy, found.curve) == (None, [])


def test_random_rows_alone_are_scored_and_never_seen():
    rng = random.Random(0)
    noise = [(text, rng.choice(list(TOPICS))) for text, _ in topic_rows(90, seed=1)]
    found = audit([*rows(topic_rows(150), "active"), *rows(noise, "random")], None, OPTIONS, True)
    assert found.expected.n == 90
    assert found.expected.low < 1 / 3 < found.expected.high
    assert [point.labels for point in found.curve] == pytest.approx([48, 96, 192], abs=6)
    assert max(point.accuracy for point in found.curve) < 0.5


def test_the_curve_rises_with_the_labels():
    topics = {f"t{t}": " ".join(f"w{t}x{w}" for w in range(5)) for t in range(15)}
    curve = audit(rows(topic_rows(75, topics=topics), "random"), None, OPTIONS, True).curve
    assert curve[0].accuracy + 0.15 < curve[-1].accuracy
