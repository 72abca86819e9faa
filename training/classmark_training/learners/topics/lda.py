"""Fits LDA by tomotopy's Gibbs sampler, and counts topics by its hierarchical Dirichlet process.

Sampling uses one thread: with more, a seed does not fix the result.
"""

import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from classmark.errors import InputError
from classmark.kinds.topics import LEFT_OUT
from classmark.kinds.topics.mixtures import infer
from classmark_training.learners.topics.words import Bags
from classmark_training.numerics.linalg import leading_directions

# tomotopy warns on import, which fails where warnings are errors. The filters in this file are
# global because folds run on threads, and `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", "builtin type .* has no __module__", DeprecationWarning)
import tomotopy  # noqa: E402

MAX_TOPICS = 500
PRIOR = 0.1  # Alpha: each topic's pseudo-count in a text.
_SWEEPS = 60
_SMOOTHING = 0.3  # The topics' word pseudo-counts in total, as a fraction of the real counts.
_GUIDED = 0.9  # The fraction of those pseudo-counts that follows the k-means clusters.
# The sampler merges topics readily and splits them seldom, so it starts with many.
_HDP = {"initial_k": 100, "alpha": 0.1, "gamma": 1.0, "eta": 0.1}
_HDP_SWEEPS, _HDP_WORDS = 100, 300_000
_MIN_SHARE = 0.005  # Ignore smaller topics: the HDP always finds a few tiny ones.
_TEXTS_A_TOPIC = 20  # Caps the count, since on a small corpus the HDP finds a topic per text.


@dataclass(frozen=True)
class Fitted:
    keys: NDArray[np.uint64]
    topics: NDArray[np.float32]  # words x topics. Each column sums to 1.
    left_out: NDArray[np.uint64]  # As in `Bags`.

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "keys": self.keys,
            "topics": self.topics,
            "prior": np.array([PRIOR]),
            LEFT_OUT: self.left_out,
        }

    def mixtures(self, bags: Bags, once: bool = False) -> NDArray[np.float64]:
        topics = np.ascontiguousarray(self.topics).view()
        topics.flags.writeable = False  # As in serving, so that the kernel is compiled once.
        counts = infer(bags.starts, bags.ids.astype(np.int64), topics, PRIOR, once)[0]
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def most_topics(bags: Bags) -> int:
    """Returns the most topics possible: no more than the words, or the non-empty texts."""
    most = min(MAX_TOPICS, len(bags.keys), int(np.count_nonzero(np.diff(bags.starts))))
    if most < 2:
        raise InputError(
            "These texts have no topics to find: hardly a word is in two different texts, once "
            "numbers and very common words are left out. Check --text-column, or give more texts."
        )
    return most


def _add_texts(model: Any, bags: Bags, rows: NDArray[np.int64]) -> None:
    words = np.array(list(map(str, range(len(bags.keys)))), object)[bags.ids].tolist()
    bounds = list(pairwise(bags.starts.tolist()))
    for start, end in map(bounds.__getitem__, rows.tolist()):
        if end > start:
            model.add_doc(words[start:end])


def choose_count(bags: Bags, seed: int) -> int:
    """Chooses the number of topics: those of some size that an HDP finds in a sample."""
    most = most_topics(bags)
    rows = np.random.default_rng(seed).permutation(len(bags.groups))
    sizes = np.diff(bags.starts)[rows]
    process = tomotopy.HDPModel(**_HDP, seed=seed)
    _add_texts(process, bags, rows[np.cumsum(sizes) - sizes < _HDP_WORDS])
    process.train(_HDP_SWEEPS, workers=1)
    counts = np.array(process.get_count_by_topics())
    found = int((counts >= _MIN_SHARE * counts.sum()).sum())
    return max(2, min(found, most, len(rows) // _TEXTS_A_TOPIC))


def _clustered(bags: Bags, count: int, seed: int) -> NDArray[np.float64]:
    """How each word's uses divide among k-means clusters of the texts, in a latent space."""
    counts = bags.counts()[np.flatnonzero(np.diff(bags.starts))]
    weighting = TfidfTransformer(sublinear_tf=True).fit(counts)
    weighting.idf_ **= 2  # Otherwise the texts cluster by stock phrases, not by subject.
    weighted = weighting.transform(counts)
    # Copies can leave a cluster empty.
    warnings.filterwarnings("ignore", "Number of distinct clusters", ConvergenceWarning)
    with threadpool_limits(1):
        places = leading_directions(weighted, min(3 * count, max(count, 200)), seed)
        clusters = KMeans(count, n_init=3, max_iter=30, random_state=seed)
        members = clusters.fit_predict(normalize(places))
    uses = np.zeros((len(bags.keys), count))
    np.add.at(uses, (counts.indices, np.repeat(members, np.diff(counts.indptr))), counts.data)
    return np.asarray(uses / uses.sum(axis=1, keepdims=True))


def sample(bags: Bags, count: int, seed: int) -> Any:
    """A trained `tomotopy.LDAModel`.

    Each topic's prior leans to the words of one cluster. The sampler draws its start from that
    prior, and so needs tens of sweeps where a random start needs hundreds.
    """
    if count > (most := most_topics(bags)):
        raise InputError(f"These texts allow at most {most} topics, not {count}. Ask for fewer.")
    eta = _SMOOTHING * len(bags.ids) / (count * len(bags.keys))
    model = tomotopy.LDAModel(k=count, alpha=PRIOR, eta=eta, seed=seed)
    model.optim_interval = 0
    _add_texts(model, bags, np.arange(len(bags.groups)))
    priors = eta * (1 - _GUIDED + _GUIDED * count * _clustered(bags, count, seed))
    for word, prior in enumerate(priors):
        model.set_word_prior(str(word), prior.tolist())
    model.train(_SWEEPS, workers=1)
    return model


def fit(bags: Bags, count: int, seed: int) -> Fitted:
    model = sample(bags, count, seed)
    topics = np.empty((len(bags.keys), count), np.float32)
    ids = list(map(int, model.used_vocabs))
    topics[ids] = np.transpose([model.get_topic_word_dist(topic) for topic in range(count)])
    return Fitted(bags.keys, topics, bags.left_out)
