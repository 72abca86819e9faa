"""Mail as arrays, and the topics and people that the model finds in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.errors import InputError
from classmark_training.learners.topics.words import bag
from classmark_training.methods.roles.messages import Message
from classmark_training.methods.roles.sampler import Counts, Ints, Ragged

_WORDS_SHOWN, _PAIRS_SHOWN = 10, 5


@dataclass(frozen=True)
class Mail:
    """The messages that have a sender, a recipient and a word. Only pairs that wrote have an id."""

    people: list[str]
    vocabulary: list[str]
    words: Ragged
    pairs: Ragged
    ends: Ints  # pairs x (sender, recipient)

    @property
    def senders(self) -> Ints:
        return self.ends[:, 0].take(self.pairs.ids[self.pairs.starts[:-1]])

    @property
    def sent(self) -> NDArray[np.intp]:
        return np.bincount(self.senders, minlength=len(self.people))


@dataclass(frozen=True)
class Channel:
    sender: str
    recipient: str
    share: float  # Of the topic's words.


@dataclass(frozen=True)
class Topic:
    number: int
    share: float
    words: list[str]
    pairs: list[Channel]


def encode(messages: Sequence[Message]) -> Mail:
    addressed = [message for message in messages if message.sender and message.recipients]
    if not addressed:
        raise InputError(
            f"None of the {len(messages):,} messages has both a sender and another recipient. "
            "In a table, choose their columns with --sender-column and --recipient-column."
        )
    bags = bag([message.text for message in addressed])
    sizes = np.diff(bags.starts)
    used = [message for message, size in zip(addressed, sizes, strict=True) if size]
    if len({message.sender for message in used}) < 2:
        raise InputError(
            "Roles need mail from at least two senders, in words of their own that recur. "
            "Give more messages, or choose the columns of text with --text-column."
        )
    people = sorted({one for message in used for one in (message.sender, *message.recipients)})
    place = {one: at for at, one in enumerate(people)}
    keys = [place[m.sender] * len(people) + place[one] for m in used for one in m.recipients]
    distinct, ids = np.unique(keys, return_inverse=True)
    starts = np.cumsum([0, *(len(message.recipients) for message in used)])
    return Mail(
        people,
        list(bags.words),
        Ragged(np.unique(bags.starts).astype(np.int64), bags.ids.astype(np.int32), len(bags.words)),
        Ragged(starts, ids.astype(np.int32), len(distinct)),
        np.column_stack(np.divmod(distinct, len(people))).astype(np.int32),
    )


def _largest(values: NDArray[np.float32], most: int) -> list[int]:
    return [int(at) for at in np.argsort(-values, kind="stable")[:most] if values[at] > 0]


def topics(mail: Mail, counts: Counts) -> list[Topic]:
    sizes = counts.words.sum(axis=0, dtype=float)
    found = []
    for z in np.flatnonzero(sizes).tolist():
        words = [mail.vocabulary[word] for word in _largest(counts.words[:, z], _WORDS_SHOWN)]
        pairs = [
            Channel(mail.people[a], mail.people[b], float(counts.pairs[pair, z] / sizes[z]))
            for pair in _largest(counts.pairs[:, z], _PAIRS_SHOWN)
            for a, b in [mail.ends[pair]]
        ]
        found.append(Topic(z + 1, float(sizes[z] / sizes.sum()), words, pairs))
    return found


def _shares(counts: csr_array) -> csr_array:
    counts.data /= np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return counts


def by_network(mail: Mail) -> csr_array:
    """Whom each person writes to. A message counts once, shared among its recipients."""
    sizes, ends = mail.pairs.sizes, mail.ends[mail.pairs.ids]
    return _shares(csr_array((np.repeat(1 / sizes, sizes), tuple(ends.T)), (len(mail.people),) * 2))


def by_topic(mail: Mail, counts: Counts) -> csr_array:
    """What each person writes about, to anyone."""
    own = np.zeros((len(mail.people), counts.pairs.shape[1]))
    np.add.at(own, mail.ends[:, 0], counts.pairs)
    return _shares(csr_array(own))
