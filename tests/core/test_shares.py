import numpy as np
import pytest
from scipy.optimize import nnls

from classmark.errors import ArtifactError, InputError
from classmark.kernels.tallies import all_known, tallies_of
from classmark.kinds.base import Scores
from classmark.labels import Label, LabelSet
from classmark.shares import Count, corrections
from classmark.shares.solver import on_simplex


def flat(size):
    return LabelSet([Label(label=str(n), name=str(n)) for n in range(size)])


def scored(nodes, size, rng, labels=None):
    """By a classifier that is right about two times in three."""
    odds = np.exp(1.5 * rng.normal(size=(len(nodes), size)) + 2.2 * np.eye(size)[nodes])
    shares = odds / odds.sum(axis=1, keepdims=True)
    shares = shares @ labels.leaves_under.T if labels else shares
    return Scores(shares.astype(np.float32), all_known(np.ones(len(nodes))))


def measured(rng, size=4, rows=2000):
    nodes = np.arange(rows) % size
    return corrections(scored(nodes, size, rng), nodes, flat(size))


def estimated(arrays, *batches, labels=None, level=1):
    count = Count(labels or flat(4), arrays, level)
    for scores in batches:
        count.add(scores, [""] * len(scores.tallies))
    return count.estimate()


def table(found):
    return np.array([(s.estimate, s.low, s.high) for s in found.proportions.values()], float).T


@pytest.mark.parametrize("rows", [80, 2000])
def test_shifted_shares_are_corrected_and_covered(rows):
    rng, ours, plain, covered = np.random.default_rng(0), 0, 0, []
    for _ in range(100):
        nodes = rng.choice(4, 1000, p=rng.dirichlet(np.ones(4)))
        truth, scores = np.bincount(nodes, minlength=4) / 1000, scored(nodes, 4, rng)
        shares, low, high = table(estimated(measured(rng, rows=rows), scores))
        assert shares.sum() == pytest.approx(1)
        ours += np.abs(shares - truth).sum()
        plain += np.abs(table(estimated({}, scores))[0] - truth).sum()
        covered.append((low <= truth) & (truth <= high))
    assert ours < (0.35 if rows == 2000 else 0.8) * plain
    assert np.mean(covered) > 0.92


def test_copies_of_a_text_are_not_new_evidence():
    rng = np.random.default_rng(0)
    arrays, scores = measured(rng), scored(np.arange(100) % 4, 4, rng)
    once, often = (table(estimated(arrays, *[scores] * times)) for times in (1, 50))
    assert often[2] - often[1] == pytest.approx(once[2] - once[1], rel=0.25)


def test_blanks_change_nothing_and_unknown_texts_widen_the_intervals():
    rng = np.random.default_rng(0)
    arrays, scores = measured(rng), scored(np.arange(400) % 4, 4, rng)
    blank = Scores(np.full((400, 4), 0.25, np.float32), tallies_of(np.zeros(400), 0, 0))
    unknown = blank._replace(tallies=tallies_of(np.full(400, 2), 2, 0))
    alone = table(estimated(arrays, scores))
    assert table(estimated(arrays, scores, blank)) == pytest.approx(alone)
    found = estimated(arrays, blank, scores, unknown)
    assert (found.texts, found.blank, found.no_label) == (1200, 400, 400)
    assert table(found) == pytest.approx(np.array([alone[0], alone[1] / 2, alone[2] / 2 + 0.5]))
    assert np.isnan(table(estimated(arrays, blank, unknown))).all()


def test_a_large_tree_with_few_rows():
    topics = [Label(label=f"t{n}", name="") for n in range(21)]
    leaves = [Label(label=f"s{n}", name="", parent=f"t{n % 20}") for n in range(211)]
    labels, rng = LabelSet(topics + leaves), np.random.default_rng(0)
    columns = np.arange(300) % 150
    nodes = np.where(
        np.arange(300) < 250, labels.leaves[columns], labels.path_table[labels.leaves[columns], 0]
    )
    arrays = corrections(scored(columns, 212, rng, labels), nodes, labels)
    assert sum(array.nbytes for array in arrays.values()) < 300_000
    assert [arrays[f"shares_rows_{level}"].sum() for level in (1, 2)] == [300, 250]
    found = estimated(arrays, scored(columns, 212, rng, labels), labels=labels, level=2)
    assert list(found.proportions) == [labels.ids[leaf] for leaf in labels.leaves]
    assert found.unmeasured == list(found.proportions)[150:]
    shares, low, high = table(found)
    assert ((low <= shares) & (shares <= high)).all()
    assert not low[150:].any()
    with pytest.raises(InputError, match="deepest is 2"):
        Count(labels, arrays, 3)


@pytest.mark.parametrize("node", [0, 3])
def test_a_classifier_that_is_certain_and_one_text(node):
    nodes = np.arange(400) % 4
    scores = Scores(np.eye(4, dtype=np.float32)[nodes], all_known(np.ones(400)))
    found = estimated(corrections(scores, nodes, flat(4)), scores.take(np.array([node])))
    assert table(found)[0, node] > 0.95


def test_damaged_corrections_are_refused():
    with pytest.raises(ArtifactError, match="shares_"):
        Count(flat(5), measured(np.random.default_rng(0)), 1)


def test_the_solver_matches_constrained_least_squares():
    rng = np.random.default_rng(0)
    matrix, target = rng.random((30, 12)), rng.random(30)
    expected = nnls(np.r_[matrix, np.full((1, 12), 1e4)], np.r_[target, 1e4])[0]
    found = on_simplex(matrix.T @ matrix, matrix.T @ target, 1e-10)
    assert not expected.all()
    assert found == pytest.approx(expected, abs=1e-5)
