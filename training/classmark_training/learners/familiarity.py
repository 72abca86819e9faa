"""Fits the parts of a linear model that tell how familiar a text is (see `kernels.tallies`)."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from classmark_training.features.weighting import Weighting
from classmark_training.learners.examples import Examples, problem_of
from classmark_training.numerics.linalg import Dense
from classmark_training.numerics.solver import Problem, solve

_MAX_ROWS = 4000
# What the texts in scope cost in all, and so do the background's.
_TOTAL_COST = 150
# A user's examples may be close to texts in scope, so a row of either kind then costs more.
_LEAST_COST, _MOST_COST = 0.5, 3.0
# With so few bits a text, one text in 16 or so passes for a taught one. So the filter is only weak
# evidence that a text was in the pool.
_BITS_A_TEXT = 16


def fit_scope(examples: Examples, weighting: Weighting, seed: int) -> tuple[Dense, Dense]:
    """Returns the weights and bias that tell people's labelled texts from those out of scope."""
    strays, background = examples.strays, examples.background
    weights = examples.weights[: len(examples.rows) - examples.taught]
    # Priority sampling (Duffield et al. 2007): a heavy row is likelier to be kept.
    priorities = weights / np.random.default_rng(seed).uniform(1e-9, 1, len(weights))
    kept = np.argsort(-priorities)[:_MAX_ROWS]
    inside, weights = examples.rows[kept], weights[kept]
    terms = examples.corpus.terms
    private = weighting.without_rare_words(len(examples.rows))
    parts = private.matrices(terms[np.r_[inside, strays]]), weighting.matrices(terms[background])
    sizes = np.array([len(inside), len(strays), len(background)])
    costs = _TOTAL_COST / sizes.clip(1)
    if len(strays):
        costs[:2] = costs[:2].clip(_LEAST_COST, _MOST_COST)
    signs = np.repeat(np.array([1, -1, -1], np.int8), sizes)[:, None]
    ngrams, sums = zip(*parts, strict=True)
    problem = Problem(signs, np.repeat(costs, sizes))
    problem.costs[: len(inside)] *= weights / weights.mean()
    return solve(vstack(ngrams, format="csr"), problem, seed, 0.1, np.vstack(sums))


def seen_bits(examples: Examples, features: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Returns, for each feature, a bit for each top-level label whose texts have it as a term."""
    top = examples.labels.top_count
    members = csr_array(problem_of(examples, 1).signs[:, :top].T > 0, dtype=np.float32)
    seen = (members @ examples.terms)[:, features].T.astype(np.bool_).toarray()
    return np.packbits(seen, axis=1, bitorder="little")


def taught_bits(examples: Examples, features: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Returns a bit for the fingerprint of each taught text, over the trained `features`."""
    terms = examples.terms[len(examples.rows) - examples.taught :][:, features]
    totals = np.cumsum(np.r_[np.uint64(0), examples.corpus.keys[features][terms.indices]])
    fingerprints = np.diff(totals[terms.indptr])
    bits = np.zeros(_BITS_A_TEXT * examples.taught, np.bool_)
    bits[fingerprints % np.uint64(len(bits))] = True
    return np.packbits(bits, bitorder="little")
