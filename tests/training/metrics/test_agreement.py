import numpy as np
import pytest
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from classmark_training.metrics.agreement import (
    Measure,
    cohens_kappa,
    krippendorffs_alpha,
    measure,
    pairable,
    raw_agreement,
)


def test_krippendorffs_example_with_four_coders_and_gaps():
    coders = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    table = pairable(np.array([[-1 if c == "." else int(c) for c in own] for own in coders]).T)
    assert len(table) == 11
    assert measure(krippendorffs_alpha, table, 0).estimate == pytest.approx(0.743, abs=5e-4)


def test_a_table_that_can_be_worked_out_on_paper():
    table = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [20, 5, 10, 15], axis=0)
    found = [
        measure(s, table, 0).estimate for s in (raw_agreement, cohens_kappa, krippendorffs_alpha)
    ]
    assert found == pytest.approx([0.7, 0.4, 1 - 99 * 15 / (55 * 45)])


def test_kappa_and_its_interval_match_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    a = rng.choice(4, 200, p=[0.6, 0.2, 0.1, 0.1])
    b = np.where(rng.random(200) < 0.7, a, rng.integers(5, size=200))
    found = measure(cohens_kappa, np.column_stack([a, b]), 0)
    assert found.estimate == pytest.approx(cohen_kappa_score(a, b))
    theirs = bootstrap(
        (a, b), cohen_kappa_score, paired=True, n_resamples=500, method="percentile", rng=rng
    )
    assert (found.low, found.high) == pytest.approx(tuple(theirs.confidence_interval), abs=0.015)


@pytest.mark.parametrize("statistic", [cohens_kappa, krippendorffs_alpha])
def test_no_certainty_is_made_up(statistic):
    assert measure(statistic, np.zeros((5, 2), int), 0) == Measure(None)
    assert measure(statistic, np.array([[0, 0], [1, 1]]), 0) == Measure(1.0)
