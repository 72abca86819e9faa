"""A linear classifier on a projection, and the kernel machine.

The kernel is the sum of two: the linear one on n-grams, and the radial one on their coordinates.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from classmark_training.learners.examples import Examples, problem_of
from classmark_training.learners.projections.basis import Basis, Dense
from classmark_training.learners.projections.methods import (
    LINEAR,
    Projection,
    Sample,
    nystroem,
    project,
)
from classmark_training.numerics.solver import Problem, solve
from classmark_training.options import TrainOptions

DIMENSIONS = 300
_SPARE = 4 / 3  # A linear projection's basis is this many times its own size.
_LAYER_INPUTS = 256  # Each is a column of the served table.
_RADIAL = 0.3  # The weight of the radial kernel, relative to the linear one.
_COSTS = (0.02, 0.06, 0.2, 0.6, 2.0)
_MAX_TO_TUNE = 6000


@dataclass(frozen=True)
class Fitted:
    """scores = projected @ weights + n-grams @ direct + bias"""

    basis: Basis
    projection: Projection
    weights: Dense
    direct: Dense
    bias: Dense

    def scores(self, rows: NDArray[np.int64]) -> Dense:
        """Scores corpus rows with the libraries' own objects, as a reference for `arrays`."""
        ngrams = self.basis.weighting.matrix(self.basis.corpus.terms[rows])
        projected = self.projection.transform(self.basis.svd.transform(ngrams).astype(np.float64))
        return np.asarray(projected @ self.weights + ngrams @ self.direct + self.bias)

    def arrays(self) -> dict[str, NDArray[Any]]:
        directions = self.basis.svd.components_.T
        layer = self.projection.layer
        head = self.projection.matrix @ self.weights
        bias = self.projection.offset @ self.weights + self.bias
        if layer is None:
            return self.basis.table(directions @ head + self.direct, bias)
        bias = np.append(bias, np.zeros(directions.shape[1]))
        return self.basis.table(np.hstack([self.direct, directions]), bias) | {
            "layer": layer.weights.astype(np.float32),
            "layer_bias": layer.bias.astype(np.float32),
            "activation": np.array([layer.activation], np.int64),
            "head": head.T.astype(np.float64),
        }


def fit(examples: Examples, options: TrainOptions) -> dict[str, NDArray[Any]]:
    return learn(examples, options).arrays()


def learn(examples: Examples, options: TrainOptions) -> Fitted:
    name = options.projection
    count = options.dimensions or DIMENSIONS
    rows = np.concatenate([examples.rows, examples.pool])
    exempt = np.pad(examples.exempt, (0, len(examples.pool)))
    size = round(count * _SPARE) if name in LINEAR else _LAYER_INPUTS
    nodes = examples.nodes if name in (None, "fisher", "hidden") else None
    basis = Basis.fit(examples.corpus, rows, exempt, size, options.seed, nodes)
    views = [examples.views[row] for row in rows.tolist()]
    sample = Sample(basis, views, examples.nodes, options.seed)
    projection = project(name, sample, count) if name else nystroem(sample)
    # Centre and scale to a mean length of 1, so that the same costs suit every projection.
    projected = projection.transform(basis.coordinates[: len(examples.rows)])
    centre = projected.mean(axis=0)
    spread = max(float(np.sqrt(projected.var(axis=0).sum())), 1e-6)
    features = csr_array(((projected - centre) / spread).astype(np.float32))
    if not name:
        spread /= _RADIAL
        ngrams = basis.weighting.matrix(examples.terms)
        features = hstack([_RADIAL * features, ngrams], format="csr")
    solved, bias = _solve(features, examples, options.seed)
    weights, direct = solved[: len(centre)] / spread, solved[len(centre) :]
    direct = direct if len(direct) else np.zeros((len(basis.weighting.features), len(bias)))
    return Fitted(basis, projection, weights, direct, bias - centre @ weights)


def _solve(features: csr_array, examples: Examples, seed: int) -> tuple[Dense, Dense]:
    problem = problem_of(examples, 1.0)
    middle, unit = np.zeros(1), 1.0
    if problem.exact and problem.goals is not None:  # The solver's tolerance suits a spread of 1.
        middle, unit = problem.goals.mean(axis=0), float(problem.goals.std(axis=0).max()) or 1.0
        problem = replace(problem, goals=(problem.goals - middle) / unit)
    cost = _best_cost(features, problem, examples, seed)
    weights, bias = solve(features, replace(problem, costs=cost * problem.costs), seed)
    return unit * weights.astype(np.float64), unit * bias.astype(np.float64) + middle


def _best_cost(features: csr_array, problem: Problem, examples: Examples, seed: int) -> float:
    """Chooses the cost on a validation split of up to a third of the near-duplicate groups."""
    part_count = np.uint64(3 + len(examples.rows) // _MAX_TO_TUNE)
    parts = examples.corpus.groups[examples.rows] % part_count
    held, kept = np.flatnonzero(parts == 0), np.isin(parts, (1, 2))
    best, most = _COSTS[2], -np.inf
    for cost in _COSTS if len(held) >= 10 else ():
        weights, bias = solve(features, replace(problem, costs=cost * problem.costs * kept), seed)
        scores = features[held] @ weights + bias
        if problem.exact and problem.goals is not None:
            merit = -((scores - problem.goals[held]) ** 2).mean()
        else:  # Accuracy at the top level, smoothed.
            top, own = (x[:, : examples.labels.groups[0, 2]] for x in (scores, problem.signs[held]))
            leads = np.where(own > 0, top, -9).max(axis=1) - np.where(own > 0, -9, top).max(axis=1)
            merit = np.tanh(leads / (0.2 * np.abs(leads).mean() + 1e-9)).mean()
        if merit < most:
            break
        best, most = cost, merit
    return best
