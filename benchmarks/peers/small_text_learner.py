"""small-text's active learning. A `Worker` runs this in an environment of its own."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from small_text import (
    BreakingTies,
    PoolBasedActiveLearner,
    SklearnClassifierFactory,
    SklearnDataset,
    random_initialization,
)

# On bills_crs and banking77 at 400 labels, breaking ties led least confidence and entropy by
# 6 points or more. Twenty rounds did no better than ten, nor did a cost of 10.
_ROUNDS, _COST = 10, 100


def choose(vectors: np.ndarray, labels: list[str], count: int, seed: int) -> list[int]:
    """Returns the rows that it asks to have labelled. The first round's are random."""
    np.random.seed(seed)
    names, answers = np.unique(labels, return_inverse=True)
    factory = SklearnClassifierFactory(LogisticRegression(C=_COST, max_iter=2000), len(names))
    # The learner is told a row's label only once it has asked for it.
    pool = SklearnDataset(vectors, np.full(len(labels), -1), target_labels=np.arange(len(names)))
    learner = PoolBasedActiveLearner(factory, BreakingTies(), pool)
    first, *later = np.diff(np.arange(_ROUNDS + 1) * count // _ROUNDS).tolist()
    rows = random_initialization(vectors, first)
    for _ in range(100):  # A classifier needs two labels.
        if len(set(answers[rows])) > 1:
            break
        rows = random_initialization(vectors, first)
    learner.initialize_data(rows, answers[rows])
    for size in later:
        learner.update(answers[learner.query(size)])
    return sorted(learner.indices_labeled.tolist())
