import numpy as np
import pytest
from scipy.linalg import block_diag
from sklearn.datasets import make_moons
from sklearn.preprocessing import normalize

from classmark_training.methods.transduce import numeric_view
from classmark_training.numerics.sgt import on_sphere, spectra, transduce


def scores(views, truth, labelled, k=None):
    targets = np.eye(truth[labelled].max() + 1)[truth[labelled]]
    found = spectra(views, targets.shape[1], k)
    return transduce(found, np.array(labelled), targets, np.ones(len(labelled)))


def islands(count, size):
    random = np.random.default_rng(0)
    rows = block_diag(*(random.random((size, 6)) for _ in range(count)))
    return normalize(rows), np.repeat(np.arange(count), size)


def test_the_solution_is_the_papers():
    random = np.random.default_rng(0)
    root, b, one = random.normal(size=(6, 6)), random.normal(size=6), np.eye(6)
    g = root @ root.T
    values = np.linalg.eigvals(np.block([[g, -one], [-np.outer(b, b) / 50, g]]))
    least = values[abs(values.imag) < 1e-9].real.min()
    assert on_sphere(g, b, 50) == pytest.approx(np.linalg.solve(g - least * one, b))


def test_labels_follow_a_curved_cluster():
    points, truth = make_moons(400, noise=0.05, shuffle=False, random_state=0)
    found = scores([numeric_view(points)], truth, [0, 200], k=10)
    assert (found.argmax(axis=1) == truth).mean() > 0.98


@pytest.mark.parametrize("size", [20, 200])
def test_separate_parts_keep_their_labels_and_one_with_none_gets_none(size):
    rows, truth = islands(6, size)
    found = scores([rows], truth, np.arange(5) * size)
    assert (found.argmax(axis=1) == truth)[truth < 5].all()
    assert not found[truth == 5].any()


def test_a_rare_label_is_not_outvoted():
    rows, truth = islands(3, 200)
    rows, truth = (np.delete(x, np.r_[220:400, 420:600], axis=0) for x in (rows, truth))
    assert (scores([rows], truth, [*range(10), 200, 220]).argmax(axis=1) == truth).all()


def test_copies_change_nothing():
    rows, truth = islands(2, 30)
    copied = scores([np.vstack([rows, rows[[5] * 200]])], truth, [0, 30])
    assert copied[:60] == pytest.approx(scores([rows], truth, [0, 30]))
    assert (copied[60:] == copied[5]).all()


def test_a_second_view_joins_what_the_first_leaves_apart():
    first, part = islands(4, 30)
    second, truth = islands(2, 60)
    assert not scores([first], truth, [0, 60])[part % 2 == 1].any()
    assert (scores([first, second], truth, [0, 60]).argmax(axis=1) == truth).all()


def test_one_point_with_two_labels_is_a_tie():
    found = scores([np.ones((3, 1))], np.arange(2), [0, 1])
    assert found == pytest.approx(np.full((3, 2), 0.5))
