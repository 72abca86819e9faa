import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from classmark_training.numerics.solver import Problem, solve


# scikit-learn 1.10 deprecates C and liblinear here. Only liblinear penalises the bias as we do.
@pytest.mark.filterwarnings("ignore:.* was deprecated in version 1.10:FutureWarning")
@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("svm", LinearSVC(C=2, tol=1e-8)),
        ("logistic", LogisticRegression(C=2, solver="liblinear", tol=1e-8)),
    ],
)
def test_the_solver_finds_scikit_learns_weights(loss, peer):
    rng = np.random.default_rng(0)
    features = random_array((300, 60), density=0.1, format="csr", rng=rng, dtype=np.float32)
    signs = np.sign(features @ rng.normal(size=(60, 11)) + rng.normal(size=(300, 11))).astype(
        np.int8
    )
    signs[rng.random(signs.shape) < 0.2] = 0
    weights, boosts = rng.uniform(0.2, 1, 300), rng.uniform(1, 2, 11)
    found, bias = solve(features, Problem(signs, 2 * weights, boosts, loss=loss), tolerance=1e-5)
    for label in range(11):
        rows = np.flatnonzero(signs[:, label])
        own = signs[rows, label]
        peer.fit(features[rows], own, weights[rows] * np.where(own > 0, boosts[label], 1))
        assert found[:, label] == pytest.approx(peer.coef_[0], abs=5e-3)
        assert bias[label] == pytest.approx(peer.intercept_[0], abs=5e-3)
