"""Ways to see every text, labelled or not, as a row of numbers. None looks at a label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from classmark_training.corpus import Corpus
from classmark_training.datasets import Dataset
from classmark_training.linear import Tuning
from classmark_training.weighting import choose_vocabulary, weigh


def ngram_matrix(corpus: Corpus) -> csr_array:
    """TF-IDF rows of length 1."""
    count = corpus.terms.shape[0]
    vocabulary = choose_vocabulary(
        corpus, np.arange(count), np.zeros(count, np.int64), np.zeros(count, bool)
    )
    emphasis = Tuning().by_kind[corpus.kinds[vocabulary.features]]
    matrix = weigh(vocabulary, count, emphasis).matrix(corpus.terms)
    return csr_array(normalize(matrix, copy=False) if matrix.shape[1] else matrix)


@dataclass(frozen=True)
class Views:
    dataset: Dataset

    @cached_property
    def ngrams(self) -> csr_array:
        return ngram_matrix(self.dataset.corpus)
