"""LDA on the labelled and unlabelled texts, then a linear classifier on the mixtures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark_training.learners.examples import Examples, problem_of
from classmark_training.learners.topics import lda
from classmark_training.learners.topics.words import bag
from classmark_training.numerics.solver import solve
from classmark_training.options import TrainOptions

_TOPICS_A_LABEL, _MAX_TOPICS = 5, 200
_SCALE = 3.0  # Brings a mixture to about unit length.


def fit(examples: Examples, options: TrainOptions) -> dict[str, NDArray[Any]]:
    rows = np.concatenate([examples.rows, examples.pool]).tolist()
    bags = bag([examples.corpus.texts[row] for row in rows])
    usual = min(_TOPICS_A_LABEL * len(examples.labels), _MAX_TOPICS)
    fitted = lda.fit(bags, min(options.dimensions or usual, lda.most_topics(bags)), options.seed)
    mixtures = fitted.mixtures(bags, once=True)[: len(examples.rows)]
    problem = problem_of(examples, 1.0)
    centre = mixtures.mean(axis=0)
    weights, bias = solve(csr_array(_SCALE * (mixtures - centre)), problem, options.seed)
    head = np.ascontiguousarray(_SCALE * weights.T, np.float32)
    return fitted.arrays() | {"head": head, "bias": (bias - head @ centre).astype(np.float32)}
