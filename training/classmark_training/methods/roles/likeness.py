"""Measures people's similarity by network and by topic, as 1 - the Jensen-Shannon divergence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import rankdata

from classmark.errors import InputError
from classmark_training.methods.roles.addresses import person
from classmark_training.methods.roles.model import Mail

MAX_PEOPLE = 1000
ENOUGH_MESSAGES = 10
_PAIRS_SHOWN = 15


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    network: float
    topic: float


@dataclass(frozen=True)
class Pairs:
    a: NDArray[np.intp]
    b: NDArray[np.intp]
    network: NDArray[np.float64]
    topic: NDArray[np.float64]
    gap: NDArray[np.float64]  # The pair's rank by topic less its rank by network, from -1 to 1.

    def at(self, row: int, names: Sequence[str]) -> Pair:
        scores = float(self.network[row]), float(self.topic[row])
        return Pair(names[self.a[row]], names[self.b[row]], *scores)

    def widest(self, sign: int, names: Sequence[str]) -> list[Pair]:
        """The pairs with the largest gap in favour of topic (sign 1) or of network (-1)."""
        rows = np.argsort(-sign * self.gap, kind="stable")[:_PAIRS_SHOWN]
        return [self.at(row, names) for row in rows if sign * self.gap[row] > 0]


def similarities(shares: csr_array) -> NDArray[np.float64]:
    """Returns 1 - JS, in bits, for every pair of rows. Only columns that both have contribute."""
    found, columns = np.zeros((shares.shape[0],) * 2), shares.tocsc()
    for column in np.flatnonzero(np.diff(columns.indptr)):
        span = slice(*columns.indptr[column : column + 2])
        rows, p = columns.indices[span], columns.data[span]
        both, own = p[:, None] + p, p * np.log2(p)
        found[np.ix_(rows, rows)] += (both * np.log2(both) - (own[:, None] + own)) / 2
    return found.clip(0, 1)


def regulars(mail: Mail) -> NDArray[np.intp]:
    """Returns the senders with enough messages to rank, and always the ten busiest."""
    sent = mail.sent
    busiest = np.argsort(-sent, kind="stable")[: min(MAX_PEOPLE, np.count_nonzero(sent))]
    return np.sort(busiest[sent[busiest] >= min(ENOUGH_MESSAGES, sent[busiest[:10]].min())])


def compare(network: csr_array, topic: csr_array, people: NDArray[np.intp]) -> Pairs:
    """Compares all pairs. The two similarities have different scales, so `gap` compares ranks."""
    a, b = np.triu_indices(len(people), 1)
    first, second = (similarities(view[people])[a, b].round(6) for view in (network, topic))
    return Pairs(people[a], people[b], first, second, (rankdata(second) - rankdata(first)) / len(a))


def find(mail: Mail, given: str) -> int:
    name = person(given)
    if name not in mail.people or not mail.sent[mail.people.index(name)]:
        raise InputError(
            f"--pair: {given!r} sent no message with a recipient and words of their own. "
            "Give two senders, by the address or id that the file has."
        )
    return mail.people.index(name)
