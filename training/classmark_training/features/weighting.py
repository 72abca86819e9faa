"""Chooses a model's vocabulary, and weights its features by TF-IDF and specificity."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from sklearn.preprocessing import normalize

from classmark.kernels.compiler import kernel
from classmark_training.features.corpus import TOKEN, Corpus
from classmark_training.features.word_vectors import NO_VECTORS, VectorFeatures

# A feature is kept only if two near-duplicate groups have it, so that weights do not leak one text.
# The rule is waived below these numbers of groups, where it would leave nothing to learn from.
MIN_GROUPS = 100
_MIN_GROUPS_FOR_LABEL = 3
# For word vectors it is also waived for the table's commonest words, while the rows are few.
_COMMON_WORDS, _FEW_ROWS = 8000, 2000
# A word known by its vector alone counts in a text's length as this many mean words more, so that a
# text of such words scores near the bias.
_UNTRAINED_NORM = 1.0
# The weights of a word pair and of a character n-gram unless tuned, and of a dictionary's category.
PAIRS, GRAMS, _CATEGORIES = 1.1, 0.45, 5.0


@dataclass(frozen=True)
class Vocabulary:
    features: NDArray[np.int64]  # Of the corpus, commonest first.
    counts: NDArray[np.int32]  # How many texts have each feature.
    parts: csr_array  # corpus features x kept features

    def only(self, kept: NDArray[np.int64]) -> "Vocabulary":
        return Vocabulary(self.features[kept], self.counts[kept], self.parts[:, kept])


@dataclass(frozen=True)
class Weighting:
    """Maps a text to sum(f * vector) / sqrt(sum(f^2 * norm)) over its terms, as in serving."""

    features: NDArray[np.int64]
    parts: csr_array  # corpus features x kept features, weighted
    norms: NDArray[np.float32]
    words: VectorFeatures = NO_VECTORS  # Their vectors, times `scale`, are further features.
    scale: float = 0.0

    def matrix(self, terms: csr_array) -> csr_array:
        return self.matrices(terms)[0]

    def matrices(self, terms: csr_array) -> tuple[csr_array, NDArray[np.float32]]:
        """Returns the texts' n-gram features, and the sums of their word vectors."""
        scaled = normalise(terms, self.norms)
        return scaled @ self.parts, self.scale * self.words.sums(scaled)

    def without_rare_words(self, rows: int) -> "Weighting":
        """Returns the weighting for training, whose sums leave out words that the vocabulary lacks.

        Otherwise the words of a single text could be found by scoring every word of the table.
        """
        waived = (self.words.ranks < _COMMON_WORDS) & (rows < _FEW_ROWS)
        return replace(self, words=self.words.without(self.untrained & ~waived))

    @property
    def untrained(self) -> NDArray[np.bool_]:
        """Which of `words` are not features in their own right."""
        return ~np.isin(self.words.features, self.features, kind="table")

    def with_words(
        self, words: VectorFeatures, weight: float, terms: csr_array, kinds: NDArray[np.uint8]
    ) -> "Weighting":
        """Adds word vectors, so that a mean word's is `weight` times as long as its n-grams."""
        if not len(words.features):
            return self
        uses = np.bincount(terms.indices, terms.data**2, len(kinds))
        own = uses[words.features]
        ngram_norm = uses @ self.norms / max(uses[kinds == TOKEN].sum(), 1)
        vector_norm = own @ words.norms / own.sum() if own.any() else words.norms.mean()
        scale = weight * float(np.sqrt(ngram_norm / vector_norm))
        made = replace(self, norms=self.norms.copy(), words=words, scale=scale)
        extra = _UNTRAINED_NORM * ngram_norm * made.untrained
        made.norms[words.features] += scale**2 * words.norms + extra
        return made

    def rows(self, features: NDArray[np.int64], weights: NDArray[np.float32]) -> NDArray[Any]:
        """Returns what each feature adds to the scores, its n-grams and word vector included."""
        of_ngrams, of_vectors = np.split(weights, [len(self.features)])
        rows = self.parts[features] @ of_ngrams
        places = np.empty(len(self.norms), np.int64)
        places[features] = np.arange(len(features))
        rows[places[self.words.features]] += self.words.vectors @ (self.scale * of_vectors)
        return np.asarray(rows)


def normalise(terms: csr_array, norms: NDArray[np.float32]) -> csr_array:
    lengths = np.sqrt(terms.power(2) @ norms)
    scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    values = terms.data * np.repeat(scales, np.diff(terms.indptr))
    return csr_array((values, terms.indices, terms.indptr), shape=terms.shape)


def choose_vocabulary(
    corpus: Corpus, rows: NDArray[np.int64], nodes: NDArray[np.int64], exempt: NDArray[np.bool_]
) -> Vocabulary:
    groups = np.unique(corpus.groups[rows], return_inverse=True)[1]
    pairs = np.unique(nodes * len(rows) + groups) // len(rows)
    few_groups = np.bincount(pairs) < _MIN_GROUPS_FOR_LABEL
    exempt = exempt | few_groups[nodes] | (groups.max() + 1 < MIN_GROUPS)
    order = np.argsort(groups, kind="stable")
    terms, parts = corpus.terms, corpus.parts
    structure = terms.indptr, terms.indices, parts.indptr, parts.indices
    counts, votes = _tally(*structure, rows[order], groups[order], exempt[order])
    features = np.flatnonzero(votes >= 2)
    features = features[np.argsort(-counts[features], kind="stable")]
    return Vocabulary(features, counts[features], parts[:, features])


@kernel
def _tally(
    starts: Any, terms: Any, part_starts: Any, parts: Any, rows: Any, groups: Any, exempt: Any
) -> Any:
    """Counts the texts and groups that have each feature. An exempt text counts as two groups."""
    state = np.full((len(part_starts) - 1, 4), -1, np.int32)
    state[:, :2] = 0
    for at, row in enumerate(rows):
        for term in terms[starts[row] : starts[row + 1]]:
            for place in range(part_starts[term], part_starts[term + 1]):
                part = np.uint64(parts[place])
                state[part, 0] += state[part, 2] != at
                state[part, 1] += (state[part, 3] != groups[at]) + exempt[at]
                state[part, 2], state[part, 3] = at, groups[at]
    return state[:, 0].copy(), state[:, 1].copy()


def specificity(
    vocabulary: Vocabulary, terms: csr_array, nodes: NDArray[np.int64]
) -> NDArray[np.float32]:
    """The smoothed KL divergence of each feature's labels from the overall mix, about 0 to 1."""
    classes = np.unique(nodes, return_inverse=True)[1]
    prior = np.bincount(classes) / len(nodes)
    members = csr_array((np.ones(len(nodes), np.float32), (classes, np.arange(len(nodes)))))
    counts = (members @ terms.sign() @ vocabulary.parts).tocoo()
    totals = counts.sum(axis=0) + 2
    # Each label gets 2 * prior pseudo-counts. Those without the feature are summed in `absent`.
    shares = (counts.data + 2 * prior[counts.row]) / totals[counts.col]
    present = np.bincount(counts.col, shares * np.log(shares / prior[counts.row]), len(totals))
    absent = 1 - np.bincount(counts.col, prior[counts.row], len(totals))
    divergence = present + absent * 2 / totals * np.log(2 / totals)
    return np.asarray(np.maximum(divergence, 0) / np.log(max(2, len(prior))) + 0.02, np.float32)


def weigh(vocabulary: Vocabulary, texts: int, emphasis: NDArray[np.floating]) -> Weighting:
    idf = np.log((1 + texts) / (1 + vocabulary.counts)) + 1
    values = (idf * emphasis).astype(np.float32)
    parts = vocabulary.parts
    return Weighting(vocabulary.features, parts @ diags_array(values), parts @ values**2)


def by_kind(pairs: float = PAIRS, grams: float = GRAMS) -> NDArray[np.float64]:
    """The weight of each kind of feature, relative to a word."""
    return np.array([1, pairs, 0.7 * pairs, grams, _CATEGORIES])


def ngram_matrix(corpus: Corpus) -> csr_array:
    """TF-IDF rows of length 1."""
    count = corpus.terms.shape[0]
    vocabulary = choose_vocabulary(
        corpus, np.arange(count), np.zeros(count, np.int64), np.zeros(count, bool)
    )
    emphasis = by_kind()[corpus.kinds[vocabulary.features]]
    matrix = weigh(vocabulary, count, emphasis).matrix(corpus.terms)
    return csr_array(normalize(matrix, copy=False) if matrix.shape[1] else matrix)
