"""Finds runs of feedback that are more likely noise than honest, by a model of the trusted rows.

Each source's labels are read in order as a hidden Markov chain. An honest source sends labels drawn
from the model's own probabilities, or only those that correct it, or a mix. A broken one sends
random labels, or wrong ones on purpose. So complaints alone are no ground for suspicion.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.feedback import Item
from classmark.kernels.compiler import kernel
from classmark.model import Model
from classmark_training.metrics.calibration import best_leaves
from classmark_training.metrics.classification import agreement

_COMPLAINT_SHARES = np.array([0.0, 0.5, 0.98])
_SWITCH_NATS = 12.0
# How many labels each state counts before it has seen any.
_LEAN = np.array([1.0, 0.0, 0.3, 0.2, 0.1])
# A shorter run may be a few surprising truths, and is too small to jam the loop.
_SHORTEST_RUN = 50
_LUCKY = 5  # The most labels at the edge of a run that may seem honest by chance.
# A swap takes so many texts, and at most this chance that an honest source would confirm none.
_MIN_SWAPPED, _SWAP_RISK = 3, 0.02


@dataclass(frozen=True)
class Suspect:
    items: Sequence[Item]

    @property
    def description(self) -> str:
        first, last = self.items[0], self.items[-1]
        source = f"source {first.source!r}" if first.source else "no named source"
        period = f"{first.time:%Y-%m-%d %H:%M:%S} to {last.time:%Y-%m-%d %H:%M:%S} UTC"
        return f"labels from {source} ({period}) that look like noise"


@dataclass(frozen=True)
class Mix:
    """The shares of some labels that look like honest complaints, and like noise."""

    complaints: float = 0.0
    noise: float = 0.0


def mix_of(model: Model, items: Sequence[Item]) -> Mix:
    """Fits a mixture of the chain's states by EM, with a slight lean to honest labels."""
    known = [item for item in items if item.label in model.label_set.index]
    if not known or not model.task.one_label:
        return Mix()
    likelihoods = np.exp(_log_likelihoods(model, known))
    shares = _LEAN / _LEAN.sum()
    for _ in range(100):
        joint = likelihoods * shares
        shares = (joint / joint.sum(axis=1, keepdims=True)).sum(axis=0) + _LEAN
        shares /= shares.sum()
    honest, broken = np.split(shares, [len(_COMPLAINT_SHARES)])
    return Mix(float(honest @ _COMPLAINT_SHARES), float(broken.sum()))


@dataclass(frozen=True)
class Swap:
    """A source that never sends a label, and sends one other for the texts that get it."""

    label: str
    source: str
    count: int


def swaps(model: Model, items: Sequence[Item]) -> list[Swap]:
    """Finds swapped labels from the feedback alone, since a rare label has no other evidence."""
    found = []
    for source, sent in _by_source(model, items).items() if model.task.one_label else ():
        labels, scores = model.label_set, model.kind.score([item.text for item in sent])
        nodes = np.array([labels.index[item.label or ""] for item in sent])
        guesses, right = best_leaves(scores, labels), agreement(scores, nodes, labels)
        confidence = scores.probabilities[np.arange(len(sent)), guesses] * scores.known
        # How readily the source confirms a guess: near 0 if it sends only complaints.
        readiness = min(1, right.sum() / max(1, confidence.sum()))
        for node in np.setdiff1d(guesses[scores.known], np.union1d(nodes, guesses[right])):
            own = (guesses == node) & scores.known
            count, chance = np.bincount(nodes[own]).max(), np.prod(1 - readiness * confidence[own])
            if count >= _MIN_SWAPPED and count > own.sum() / 2 and chance < _SWAP_RISK:
                found.append(Swap(labels.ids[node], source, int(count)))
    return found


def _by_source(model: Model, items: Sequence[Item]) -> dict[str, list[Item]]:
    sources = defaultdict(list)
    for item in items:
        if item.label in model.label_set.index:  # The model has no view on a new label.
            sources[item.source].append(item)
    return sources


def screen(model: Model, items: Sequence[Item]) -> list[Suspect]:
    suspects = []
    for sent in _by_source(model, items).values():
        if len(sent) >= _SHORTEST_RUN:
            broken = _likeliest_states(_log_likelihoods(model, sent)) >= len(_COMPLAINT_SHARES)
            edges = np.flatnonzero(np.diff(broken, prepend=False, append=False)).reshape(-1, 2)
            runs = [(a, b) for a, b in edges.tolist() if b - a >= _SHORTEST_RUN]
            suspects += [Suspect(sent[_widened(sent, a, b)]) for a, b in runs]
    return suspects


def _widened(sent: Sequence[Item], first: int, end: int) -> slice:
    """Takes in the rest of a request that a run nearly fills. Noise can look honest by luck."""
    before = sum(item.time == sent[first].time for item in sent[:first][-_LUCKY - 1 :])
    after = sum(item.time == sent[end - 1].time for item in sent[end:][: _LUCKY + 1])
    return slice(first - before * (before <= _LUCKY), end + after * (after <= _LUCKY))


def _log_likelihoods(model: Model, items: Sequence[Item]) -> NDArray[np.float64]:
    """Each label's log likelihood in each state: the honest ones, then random and contrary."""
    labels = model.label_set
    nodes = np.array([labels.index[item.label or ""] for item in items])
    scores = model.kind.score([item.text for item in items])
    chance = 1 / np.maximum(2, np.bincount(labels.depths))[labels.depths[nodes]]
    belief = 0.95 * scores.probabilities[np.arange(len(nodes)), nodes] + 0.05 * chance
    wrong = ~agreement(scores, nodes, labels)
    errors = np.clip(
        1 - model.manifest.scores.accuracy if model.manifest.scores else 0.5, 0.05, 0.9
    )
    honest = belief[:, None] * (1 - _COMPLAINT_SHARES + _COMPLAINT_SHARES * wrong[:, None] / errors)
    contrary = (1 - belief) * chance / (1 - chance)
    return np.asarray(np.log(np.column_stack([honest, chance, contrary])))


@kernel
def _likeliest_states(likelihoods: Any) -> Any:
    """Decodes the likeliest states by Viterbi's algorithm. A source starts out honest."""
    count, states = likelihoods.shape
    totals = np.where(np.arange(states) < len(_COMPLAINT_SHARES), 0.0, -_SWITCH_NATS)
    before = np.empty((count, states), np.int64)
    for at in range(count):
        leader = totals.argmax()
        switched = totals[leader] - _SWITCH_NATS
        for state in range(states):
            before[at, state] = leader if switched > totals[state] else state
            totals[state] = max(switched, totals[state]) + likelihoods[at, state]
    path = np.full(count, totals.argmax())
    for at in range(count - 1, 0, -1):
        path[at - 1] = before[at, path[at]]
    return path
