"""Labels every use of a word, from the few that have a cue. The list is learnt from these labels.

The seeds spread over a graph of similar uses. Naive Bayes, and the encoder's mean vector for each
sense, then relabel the uses, seeds included, since a cue can mislead.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.preprocessing import normalize

from classmark.kinds.decision_list.collocations import ADJACENT, FROM, SHAPE, TO, WORD
from classmark_training.learners.decision_list.contexts import Contexts
from classmark_training.numerics.neighbours import best_distinct, nearest

Shares = NDArray[np.float64]  # uses x senses

_STEM = 5  # A word's stem is its first so many letters.
_CLOSE = 3  # Words this close to a use count twice.
_NEIGHBOURS, _SHORTLIST = 12, 30
_ONWARD, _STEPS = 0.9, 60  # _ONWARD is the chance that a walk takes another step.
# A sense with more seeds is probably commoner: its prior is their number to this power.
_PRIOR_BY_WORDS, _PRIOR_BY_VECTORS = 0.25, 0.4
_BAYES_ROUNDS, _BAYES_TRUST, _BAYES_SMOOTHING = 3, 0.5, 0.1
_GRAPH_TRUST, _VECTOR_TRUST = 2, 10
# In a document, a use is joined to the next _FOLLOWERS, by _DISCOURSE_EDGES times the usual weight.
_FOLLOWERS, _DISCOURSE_EDGES = 3, 2
_DISSENT = 0.05  # Added to a sense's share of the document, so that local evidence can win.
_TINY = 1e-12


def one_hot(nodes: NDArray[np.int64], size: int) -> Shares:
    return np.asarray(nodes[:, None] == np.arange(size), np.float64)


@dataclass(frozen=True)
class Teacher:
    contexts: Contexts
    vectors: NDArray[np.float32] | None  # Embeddings, centred and normalised.
    documents: NDArray[np.int64]  # A number for each use's document.
    seed: int

    def teach(self, seeds: Shares) -> NDArray[np.int64]:
        """Each use's sense, or -1 where there is nothing to go on."""
        size = seeds.shape[1]
        walks = self._spread(seeds)
        reached = walks.any(axis=1)
        prior = _PRIOR_BY_WORDS if self.vectors is None else _PRIOR_BY_VECTORS
        shares = normalize((walks + _TINY) * seeds.sum(axis=0) ** prior, "l1")
        first = one_hot(np.where(reached, shares.argmax(axis=1), -1), size)
        scores = self._bayes(first) + np.log(first.mean(axis=0) + _TINY)
        scores += _GRAPH_TRUST * np.log(shares + _TINY)
        if self.vectors is not None:
            centres = normalize(one_hot(scores.argmax(axis=1), size).T @ self.vectors)
            scores += _VECTOR_TRUST * self.vectors @ centres.T
        nodes = np.where(reached, (scores + self._discourse(scores)).argmax(axis=1), -1)
        # A sense that lost half of its seeds was swamped, not corrected, so restore its seeds.
        swamped = 2 * (seeds * one_hot(nodes, size)).sum(axis=0) <= seeds.sum(axis=0)
        return np.where(seeds[:, swamped].any(axis=1), seeds.argmax(axis=1), nodes)

    @cached_property
    def _features(self) -> csr_array:
        """Uses x (stems in the window, stems close by, the word on each side), if two share it."""
        contexts, found = self.contexts, self.contexts.collocations
        words = np.flatnonzero(found.rows[:, SHAPE] == WORD)
        prefixes = [word[:_STEM] for word in contexts.spellings(words)]
        names, stems = np.unique(prefixes, return_inverse=True)
        sides = (found.rows[:, SHAPE] == ADJACENT) & (found.rows[:, TO] - found.rows[:, FROM] == 1)
        columns = np.full(len(found.keys), -1)
        columns[words], columns[sides] = stems, 2 * len(names) + np.arange(sides.sum())
        uses, held = found.matrix.nonzero()
        close_uses, close_keys = contexts.around(_CLOSE)
        close = columns[np.searchsorted(found.keys, close_keys)] + len(names)
        uses, features = np.append(uses, close_uses), np.append(columns[held], close)
        cells = uses[features >= 0], features[features >= 0]
        shape = len(contexts), 2 * len(names) + sides.sum()
        matrix = csr_array((np.ones(len(cells[0]), np.float32), cells), shape=shape).sign()
        return matrix[:, np.flatnonzero(matrix.sum(axis=0) > 1)]

    def _neighbours(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Finds neighbours by the cosine of IDF-weighted words plus that of embeddings."""
        count, words = len(self.contexts), self._features
        words = csr_array(words * np.log((count + 1) / words.sum(axis=0)), dtype=np.float32)
        words = csr_array(normalize(words)) if words.shape[1] else csr_array((count, 1))
        # In a small collection, the usual number would reach into every sense.
        k = int(np.clip(count // 8, 2, _NEIGHBOURS))
        if self.vectors is None:
            return nearest(words, k, self.seed)
        both = [nearest(view, _SHORTLIST, self.seed)[0] for view in (words, self.vectors)]
        others = np.hstack(both)
        cosines = [
            (words * words[other]).sum(axis=1) + (self.vectors * self.vectors[other]).sum(axis=1)
            for other in others.T
        ]
        return best_distinct(others, np.column_stack(cosines), k)

    @cached_property
    def _graph(self) -> csr_array:
        others, cosines = self._neighbours()
        count, cosines = len(others), cosines.clip(0).ravel()
        cells = np.repeat(np.arange(count), others.shape[1]), others.ravel()
        graph = csr_array((cosines, cells), shape=(count, count))
        order = np.argsort(self.documents, kind="stable")
        for step in range(1, _FOLLOWERS + 1):
            together = self.documents[order[step:]] == self.documents[order[:-step]]
            cells = order[step:][together], order[:-step][together]
            edges = np.full(together.sum(), _DISCOURSE_EDGES * max(cosines.mean(), 0.1))
            graph += csr_array((edges, cells), shape=(count, count))
        return graph + graph.T

    def _spread(self, seeds: Shares) -> Shares:
        """Propagates the seeds by random walks with restart, normalised by each use's degree."""
        degrees = self._graph.sum(axis=1)[:, None].clip(1e-3)
        walks = start = seeds / (seeds * degrees).sum(axis=0).clip(_TINY)
        for _ in range(_STEPS):
            walks = _ONWARD * (self._graph @ walks) / degrees + (1 - _ONWARD) * start
        return np.asarray(walks)

    def _bayes(self, shares: Shares) -> Shares:
        """Returns naive Bayes log-likelihoods after a few rounds of leave-one-out EM."""
        features, logs = self._features, np.zeros_like(shares)
        uses, held = features.nonzero()
        for _ in range(_BAYES_ROUNDS if len(uses) else 0):
            counts = features.T @ shares
            totals = counts.sum(axis=0) + _TINY
            background = counts.sum(axis=1) / totals.sum() + 1 / len(counts)
            floors = (_BAYES_SMOOTHING * len(counts) / totals.mean() * background / 2)[held]
            for sense, total in enumerate(totals):
                others = (counts[held, sense] - shares[uses, sense]).clip(0)
                logs[:, sense] = np.bincount(uses, np.log(others / total + floors), len(logs))
            logs *= _BAYES_TRUST
            shares = softmax(logs, axis=1)
        return logs

    def _discourse(self, scores: Shares) -> Shares:
        """One sense per discourse: the log of each sense's share of a document's other uses."""
        shares = softmax(scores, axis=1)
        totals = np.zeros((self.documents.max() + 1, shares.shape[1]))
        np.add.at(totals, self.documents, shares)
        others = (totals[self.documents] - shares).clip(0)
        return np.asarray(np.log(others / others.sum(axis=1, keepdims=True).clip(1) + _DISSENT))
