import numpy as np
import pytest
from scipy.stats import binomtest

from classmark.artifacts.manifest import Delivered
from classmark.promise import Promise
from classmark_training.api.summaries import score_lines
from classmark_training.evaluation.evaluate import judged
from classmark_training.metrics.classification import evaluation_of


@pytest.mark.parametrize(
    ("right", "decided", "verdict", "words"),
    [
        (95, 100, "kept", "95% was kept"),
        (92, 100, "within_chance", "no more than chance"),
        (2, 3, "within_chance", "no more than chance"),
        (920, 1000, "broken", "95% was broken"),
        (0, 0, "untested", "not tested"),
    ],
)
def test_a_shortfall_within_chance_is_told_from_a_real_one(right, decided, verdict, words):
    precision = right / decided if decided else None
    raw = Delivered(decided=decided, coverage=1, precision=precision, per_label={})
    found = judged(raw, Promise(0.95, True, 0.5))
    assert found.verdict == verdict
    if decided:
        exact = binomtest(right, decided).proportion_ci()
        assert (found.precision_low, found.precision_high) == pytest.approx(exact)
    scores = evaluation_of(np.ones(1, bool), {}, ece=0, no_label=0, levels=[], promise=found)
    assert words in "\n".join(score_lines(scores))
    assert judged(raw, Promise(0.95, False)).verdict == "not_made"
