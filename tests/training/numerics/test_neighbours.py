import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from classmark_training.numerics import neighbours
from classmark_training.numerics.neighbours import nearest

FORMS = pytest.mark.parametrize("form", [np.asarray, csr_array])


def topical(count):
    """Rows with words of one of 20 topics, and words that every topic uses."""
    random = np.random.default_rng(0)
    own = np.arange(count)[:, None] % 20 == np.arange(400) // 20
    present = random.random((count, 400)) < np.where(own, 0.4, 0.01)
    common = 0.2 * random.random((count, 10))
    return normalize(np.hstack([present * random.random((count, 400)), common]))


def recall(rows, found):
    """Also checks what holds for approximate neighbours too."""
    (indices, cosines), truth = found, rows @ rows.T
    np.fill_diagonal(truth, -np.inf)
    assert cosines == pytest.approx(np.take_along_axis(truth, indices, 1), abs=1e-5)
    assert (np.diff(cosines) <= 0).all()
    assert (np.diff(np.sort(indices)) > 0).all()
    return (cosines >= np.sort(truth)[:, [-indices.shape[1]]] - 1e-5).mean()


@FORMS
def test_small_inputs_are_exact_with_copies_and_empty_rows(form):
    rows = topical(200)
    rows[:12], rows[20:23] = rows[0], 0
    assert recall(rows, nearest(form(rows), 7)) == 1


@FORMS
def test_large_inputs_are_nearly_exact_and_repeatable(form, monkeypatch):
    limits = {
        "_MAX_EXACT_PRODUCTS": 0,
        "_PRODUCTS_A_ROW": 400,
        "_MAX_EXACT_ROWS": 0,
        "_LEAF_SIZE": 200,
    }
    for name, value in limits.items():
        monkeypatch.setattr(neighbours, name, value)
    rows = topical(1200)
    found = nearest(form(rows), 5, seed=1)
    assert recall(rows, found) > 0.9
    assert np.array_equal(found[0], nearest(form(rows), 5, seed=1)[0])


@FORMS
@pytest.mark.parametrize("count", [0, 1, 2, 4])
def test_k_is_cut_to_the_other_rows(form, count):
    indices, _ = nearest(form(np.eye(count)), 10)
    assert [sorted(row) for row in indices.tolist()] == [
        [other for other in range(count) if other != row] for row in range(count)
    ]
