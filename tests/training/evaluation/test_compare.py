import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest

from classmark_training.evaluation.compare import paired


def compared(both, losses, gains, neither):
    counts = [both, losses, gains, neither]
    return paired(*np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], counts, axis=0).astype(bool).T)


@pytest.mark.parametrize("counts", [(1, 7, 1, 12), (800, 30, 55, 115), (3, 4, 4, 0)])
def test_against_scipy(counts):
    _, losses, gains, _ = counts
    found, n = compared(*counts), sum(counts)
    assert (found.both_right, found.only_a_right, found.only_b_right, found.both_wrong) == counts
    assert found.p_value == pytest.approx(binomtest(gains, gains + losses).pvalue)
    assert found.difference.estimate == (gains - losses) / n
    for d, z in ((found.difference.low, 1.96), (found.difference.high, -1.96)):

        def unlikeliness(q, d=d):
            return -np.dot([gains, losses, n - gains - losses], np.log([q + d, q, 1 - 2 * q - d]))

        q = minimize_scalar(unlikeliness, bounds=(max(0, -d), (1 - d) / 2)).x
        score = (gains - losses - n * d) / np.sqrt(n * (2 * q + d * (1 - d)))
        assert score == pytest.approx(z, abs=1e-3)


def test_the_extremes_have_intervals():
    same = compared(90, 0, 0, 10)
    assert same.p_value == 1
    assert same.difference.high == -same.difference.low == pytest.approx(3.8415 / 103.8415, 1e-3)
    assert 0 < compared(0, 0, 9, 0).difference.low < compared(0, 0, 9, 0).difference.high == 1
