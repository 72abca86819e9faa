"""Measures how broad a model's texts and labels are, which decides what counts as unfamiliar."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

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
# Labels are subjects if it is this much above the mean for any two texts. Others, such as good and
# bad, may be given to a text on any subject.
_TOPICAL = 0.03
# They are narrow if it is this much above: topics reach 0.16, and intents start at 0.24. The second
# figure is for the cosines of n-grams, which stand in for a language without word vectors.
_NARROW, _NARROW_IN_WORDING = 0.2, 0.07
_BACKGROUND_TEXTS, _BACKGROUND_WORDS = 1000, 20_000


@dataclass(frozen=True)
class Breadth:
    one_domain: bool = False  # The labels are the subjects of one field, so most texts fit none.
    narrow_labels: bool = False  # A text of their domain may still fit none of the labels.


class _Cosines(NamedTuple):
    """The mean cosines of two different texts."""

    within: float  # Of one label, over all such pairs.
    by_label: float  # The same, with each label counted equally.
    overall: float


def _mean_cosines(features: csr_array, classes: NDArray[np.int64]) -> _Cosines:
    rows, count = normalize(features), len(classes)
    members = csr_array((np.ones(count), (classes, np.arange(count))))
    own, sizes = members @ rows.power(2).sum(axis=1), np.bincount(classes)
    sums, pairs = (members @ rows).power(2).sum(axis=1) - own, sizes * (sizes - 1)
    if not pairs.any():
        return _Cosines(0, 0, 0)
    overall = ((np.asarray(rows.sum(axis=0)) ** 2).sum() - own.sum()) / (count * (count - 1))
    by_label = np.mean(sums[pairs > 0] / pairs[pairs > 0])
    return _Cosines(float(sums.sum() / pairs.sum()), float(by_label), float(overall))


def measure_breadth(
    texts: list[str], classes: NDArray[np.int64], table: WordVectors | None
) -> Breadth:
    """`classes` holds each text's top-level label. `table` is None if it lacks their language."""
    if len(texts) < 2:
        return Breadth()
    some = np.random.default_rng(0).permutation(len(texts))[:_MAX_ROWS]
    corpus, classes = featurise([texts[at] for at in some.tolist()]), classes[some]
    if not table:
        ngrams = ngram_matrix(corpus)
        cosines = _mean_cosines(ngrams, classes) if ngrams.shape[1] else _Cosines(0, 0, 0)
        return Breadth(narrow_labels=cosines.within - cosines.overall > _NARROW_IN_WORDING)
    cosines = _mean_cosines(csr_array(table.of(corpus).sums(corpus.terms)), classes)
    one_domain = cosines.within > _ONE_DOMAIN and cosines.by_label - cosines.overall > _TOPICAL
    return Breadth(one_domain, cosines.within - cosines.overall > _NARROW)


@cache
def background(table: WordVectors) -> Corpus:
    """Stands in for everyday language: bags of the table's words, drawn by Zipf's law."""
    random = np.random.default_rng(0)
    words = np.array(table.words[:_BACKGROUND_WORDS], object)
    chances = 1 / (np.arange(len(words)) + 3)
    ends = random.integers(4, 14, _BACKGROUND_TEXTS).cumsum()
    drawn = random.choice(words, ends[-1], p=chances / chances.sum())
    return featurise([" ".join(bag) for bag in np.split(drawn, ends[:-1])])
