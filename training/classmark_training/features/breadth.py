"""Measures how broad a model's texts and labels are, which decides what counts as unfamiliar."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from classmark_training.features.corpus import Corpus, featurise
from classmark_training.features.weighting import ngram_matrix
from classmark_training.features.word_vectors import WordVectors

_MAX_ROWS = 2000
# The mean cosine of the word vectors of two texts with one label. It is about 0.05 for comments and
# headlines on any subject, 0.15 for film reviews, 0.3 for bill titles and 0.6 for a bank's intents.
_ONE_DOMAIN = 0.11
# How much greater the mean cosine of n-grams is within a label than overall. It is up to 0.04 for
# topics, and over 0.1 for intents.
_NARROW = 0.07
_BACKGROUND_TEXTS, _BACKGROUND_WORDS = 1000, 20_000


@dataclass(frozen=True)
class Breadth:
    one_domain: bool = False  # Everyday language is foreign to the texts.
    narrow_labels: bool = False  # A text of their domain may still fit none of the labels.


def _mean_cosines(features: csr_array, classes: NDArray[np.int64]) -> tuple[float, float]:
    """Returns the mean cosine of two different rows of one class, and of any two."""
    rows = normalize(features)
    count, own = len(classes), rows.power(2).sum()
    members = csr_array((np.ones(count), (classes, np.arange(count))))
    within = (members @ rows).power(2).sum() - own
    overall = (np.asarray(rows.sum(axis=0)) ** 2).sum() - own
    pairs = (np.bincount(classes) ** 2).sum() - count
    return float(within / max(1, pairs)), float(overall / max(1, count**2 - count))


def measure_breadth(
    texts: list[str], classes: NDArray[np.int64], table: WordVectors | None
) -> Breadth:
    """`classes` holds each text's top-level label. `table` is None if it lacks their language."""
    if len(texts) < 2:
        return Breadth()
    some = np.random.default_rng(0).permutation(len(texts))[:_MAX_ROWS]
    corpus, classes = featurise([texts[at] for at in some.tolist()]), classes[some]
    ngrams = ngram_matrix(corpus)
    within, overall = _mean_cosines(ngrams, classes) if ngrams.shape[1] else (0, 0)
    narrow = within - overall > _NARROW
    if not table:
        return Breadth(False, narrow)
    sums = csr_array(table.of(corpus).sums(corpus.terms))
    one_domain = _mean_cosines(sums, classes)[0] > _ONE_DOMAIN
    return Breadth(one_domain, narrow and one_domain)


@cache
def background(table: WordVectors) -> Corpus:
    """Stands in for everyday language: bags of the table's words, drawn by Zipf's law."""
    random = np.random.default_rng(0)
    words = np.array(table.words[:_BACKGROUND_WORDS], object)
    chances = 1 / (np.arange(len(words)) + 3)
    ends = random.integers(4, 14, _BACKGROUND_TEXTS).cumsum()
    drawn = random.choice(words, ends[-1], p=chances / chances.sum())
    return featurise([" ".join(bag) for bag in np.split(drawn, ends[:-1])])
