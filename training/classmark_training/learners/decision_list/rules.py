"""Builds a decision list from labelled contexts.

A rule's probability p for a label is proportional to count / sqrt(labels x the label's share of all
contexts) + smoothing, and its log-likelihood ratio is log(p / (1 - p)).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.artifacts.artifact import Arrays
from classmark.kinds.decision_list import DecisionList
from classmark.kinds.decision_list.collocations import EXACT, SHAPE, WORD, gather
from classmark.labels import LabelSet
from classmark_training.learners.decision_list.contexts import Contexts
from classmark_training.metrics.calibration import usual

_SMOOTHING, _MAX_SMOOTHING = 0.5, 1.5  # For each label, and for all together.
_MAX_RATIOS = 1 << 23
# The weight of a feedback item. More would overturn sound rules; `pin` enforces the item anyway.
FEEDBACK_WEIGHT = 3.0


@dataclass(frozen=True)
class Evidence:
    contexts: Contexts
    nodes: NDArray[np.int64]
    weights: NDArray[np.float64]
    size: int  # The number of labels.

    @property
    def votes(self) -> csr_array:
        """Contexts x labels."""
        cells = np.arange(len(self.nodes)), self.nodes
        return csr_array((self.weights, cells), shape=(len(self.nodes), self.size))


def candidates(
    contexts: Contexts, groups: NDArray[np.uint64], exempt: NDArray[np.bool_], size: int
) -> NDArray[np.int64]:
    """The collocations that may be rules: those in two groups of texts, and the `exempt`."""
    found = contexts.collocations
    _, owners = np.unique(groups, return_inverse=True)
    members = csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    spread = (members @ found.matrix).sign().sum(axis=0)
    kept = np.flatnonzero(((spread > 1) | exempt) & (found.rows[:, SHAPE] != EXACT))
    return np.sort(kept[np.argsort(-spread[kept], kind="stable")[: _MAX_RATIOS // size]])


def _log_ratios(counts: NDArray[np.floating]) -> NDArray[np.float32]:
    others = counts.sum(axis=-1, keepdims=True) - counts
    return np.asarray(np.log(counts / others.clip(1e-9)), np.float32)


def estimate(
    evidence: Evidence, columns: NDArray[np.int64], leanings: NDArray[np.floating] | None = None
) -> NDArray[np.float32]:
    """Returns each collocation's log ratios, then the default's. `leanings` bias the smoothing."""
    votes, size = evidence.votes, evidence.size
    smoothing = min(_SMOOTHING, _MAX_SMOOTHING / size)
    totals = votes.sum(axis=0) + smoothing
    counts = (evidence.contexts.collocations.matrix[:, columns].T @ votes).toarray()
    counts /= np.sqrt(size * totals / totals.sum())
    counts += smoothing if leanings is None else smoothing * size * leanings
    return _log_ratios(np.vstack([counts, totals]))


def _arrays(word: str, wording: list[str], rules: Arrays) -> dict[str, NDArray[Any]]:
    """Builds the stored arrays, with the strongest rule first and the default last."""
    order = np.argsort(-rules["ratios"][:-1].max(axis=1), kind="stable")
    every = np.append(order, len(order))
    lines = "\n".join([word, *(wording[rule] for rule in every.tolist())])
    return {
        **rules,
        "keys": rules["keys"][order],
        "ratios": rules["ratios"][every],
        "uses": rules["uses"][every].astype(np.int32),
        "wording": np.frombuffer(lines.encode(errors="replace"), np.uint8),
    }


def export(
    contexts: Contexts, columns: NDArray[np.int64], ratios: NDArray[np.float32], labels: LabelSet
) -> dict[str, NDArray[Any]]:
    found = contexts.collocations
    near = f" near {contexts.word}" if contexts.word else ""
    alone = (found.rows[columns, SHAPE] == WORD).tolist()
    wording = [
        f'"{words}"{near if single else ""}'
        for words, single in zip(contexts.spellings(columns), alone, strict=True)
    ]
    rules: Arrays = {
        "forms": contexts.forms,
        "calibration": usual(labels),
        "keys": found.keys[columns],
        "ratios": ratios,
        "uses": np.append(found.matrix.sum(axis=0)[columns], len(contexts)),
    }
    return _arrays(contexts.word, [*wording, "otherwise"], rules)


def decide(arrays: Arrays, labels: LabelSet, contexts: Contexts) -> NDArray[np.int64]:
    """The rule that each context fires, or -1."""
    return DecisionList(arrays, labels).fire(contexts.rows, contexts.tokens.keys)[:, 0]


def pin(
    arrays: Arrays, labels: LabelSet, contexts: Contexts, nodes: NDArray[np.int64]
) -> dict[str, NDArray[Any]]:
    """Gives each context that the list gets wrong a rule of its own, above all the others."""
    rules = decide(arrays, labels, contexts)
    ratios = arrays["ratios"]
    wrong = np.flatnonzero((ratios[rules].argmax(axis=1) != nodes) | (rules < 0))
    starts, keys, rows = gather(contexts.rows[wrong], contexts.tokens.keys, contexts.forms)
    exact = np.flatnonzero(rows[:, SHAPE] == EXACT)[::-1]  # So the later of two copies wins.
    keys, firsts = np.unique(keys[exact], return_index=True)
    wanted = nodes[wrong[np.searchsorted(starts, exact[firsts], "right") - 1]]
    counts = np.ones((len(keys), len(labels)))
    counts[np.arange(len(keys)), wanted] = len(labels) * np.exp(max(ratios.max() + 1, 5))
    word, *wording = arrays["wording"].tobytes().decode().split("\n")
    pinned = {"keys": keys, "ratios": _log_ratios(counts), "uses": np.ones(len(keys))}
    joined = {name: np.concatenate([own, arrays[name]]) for name, own in pinned.items()}
    wording = ["a context that feedback labelled"] * len(keys) + wording
    return _arrays(word, wording, {**arrays, **joined})


def widen(arrays: Arrays, old: LabelSet, new: LabelSet) -> dict[str, NDArray[Any]]:
    """Extends a list to more labels. In every rule, the added labels score lowest."""
    ratios = arrays["ratios"]
    wider = np.repeat(ratios.min(axis=1, keepdims=True) - 3, len(new), axis=1)
    wider[:, [new.index[label] for label in old.ids]] = ratios
    return {**arrays, "ratios": wider}
