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
from classmark.kinds.topics.mixtures import infer
from classmark_training.learners.topics.words import Bags
from classmark_training.numerics.linalg import leading_directions

# Its extension warns as it loads, and fails to load where warnings are errors. Folds run on
# threads, so no filter here can be a context.
warnings.filterwarnings("ignore", "builtin type .* has no __module__", DeprecationWarning)
import tomotopy  # noqa: E402

MAX_TOPICS = 500
PRIOR = 0.1  # Each topic's imaginary words in a text.
_SWEEPS = 60
# The topics' imaginary words, as a share of the real ones, and how many follow the clusters.
_SMOOTHING, _GUIDED = 0.3, 0.9
# The sampler merges topics readily and splits them seldom, so it starts with many.
_PROCESS = {"initial_k": 100, "alpha": 0.1, "gamma": 1.0, "eta": 0.1}
_PROCESS_SWEEPS, _PROCESS_WORDS = 100, 300_000
_LEAST_SHARE = 0.005  # The process always has a few topics of a handful of words.
_TEXTS_A_TOPIC = 20  # And in a small corpus, it gives most texts a topic of their own.


@dataclass(frozen=True)
class Fitted:
    keys: NDArray[np.uint64]
    topics: NDArray[np.float32]  # words x topics. Each column sums to 1.

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"keys": self.keys, "topics": self.topics, "prior": np.array([PRIOR])}

    def mixtures(self, bags: Bags, once: bool = False) -> NDArray[np.float64]:
        """Those that serving gives the texts that were fitted."""
        topics = np.ascontiguousarray(self.topics).view()
        topics.flags.writeable = False  # As in serving, so that the kernel is compiled once.
        counts = infer(bags.starts, bags.ids.astype(np.int64), topics, PRIOR, once)[0]
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def most_topics(bags: Bags) -> int:
    """No more than there are words, or texts that have one."""
    most = min(MAX_TOPICS, len(bags.keys), int(np.count_nonzero(np.diff(bags.starts))))
    if most < 2:
        raise InputError(
            "These texts have no topics to find: hardly a word is in two different texts, once "
            "numbers and very common words are left out. Check --text-column, or give more texts."
        )
    return most


def _add_texts(model: Any, bags: Bags, rows: NDArray[np.int64]) -> None:
    """To tomotopy, a word is its id."""
    words = np.array(list(map(str, range(len(bags.keys)))), object)[bags.ids].tolist()
    bounds = list(pairwise(bags.starts.tolist()))
    for start, end in map(bounds.__getitem__, rows.tolist()):
        if end > start:
            model.add_doc(words[start:end])


def choose_count(bags: Bags, seed: int) -> int:
    """The number of topics of some size that the process finds, in a sample of a large corpus."""
    most, rows = most_topics(bags), np.random.default_rng(seed).permutation(len(bags.groups))
    sizes = np.diff(bags.starts)[rows]
    process = tomotopy.HDPModel(**_PROCESS, seed=seed)
    _add_texts(process, bags, rows[np.cumsum(sizes) - sizes < _PROCESS_WORDS])
    process.train(_PROCESS_SWEEPS, workers=1)
    counts = np.array(process.get_count_by_topics())
    found = int((counts >= _LEAST_SHARE * counts.sum()).sum())
    return max(2, min(found, most, len(rows) // _TEXTS_A_TOPIC))


def _clustered(bags: Bags, count: int, seed: int) -> NDArray[np.float64]:
    """How each word's uses divide among k-means clusters of the texts, in a latent space."""
    counts = bags.counts()[np.flatnonzero(np.diff(bags.starts))]
    weighting = TfidfTransformer(sublinear_tf=True).fit(counts)
    weighting.idf_ **= 2  # Or stock phrases, and not subjects, make the clusters.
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
    model, topics = sample(bags, count, seed), np.empty((len(bags.keys), count), np.float32)
    ids = list(map(int, model.used_vocabs))
    topics[ids] = np.transpose([model.get_topic_word_dist(topic) for topic in range(count)])
    return Fitted(bags.keys, topics)
