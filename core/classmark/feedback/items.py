"""What goes into the store and what comes out, and the rule for disagreement."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from classmark.labels import LabelSet

# Of an id, label, source or version. At four bytes each, this fits in a PostgreSQL index.
MOST_CHARACTERS = 500
MOST_IN_ANSWER = 10_000
# The tasks whose feedback has a field of their own name.
ANSWERED = ("labels", "uses", "fields", "value")


@dataclass(frozen=True, slots=True)
class Item:
    """A stored text. Each write for a model takes a higher revision than any before it."""

    id: str
    text: str
    label: str | None
    source: str
    version: str | None
    new_label: bool
    parent: str | None
    revision: int
    time: datetime
    set_aside: bool = False


@dataclass(frozen=True, slots=True)
class Entry:
    """An item as it is sent. Only an import gives `time` and `set_aside`."""

    text: str
    label: str | None = None
    id: str | None = None
    source: str = ""
    version: str | None = None
    new_label: bool = False
    parent: str | None = None
    time: datetime | None = None
    set_aside: bool = False


@dataclass(frozen=True, slots=True)
class Submission:
    """Entries that are stored whole or not at all. Without `labels`, any label is taken."""

    model: str
    entries: Sequence[Entry]
    labels: LabelSet | None = None
    rows: Sequence[int] | None = None  # Where the entries stand in a file, for messages.
    task: str = "label"  # A task of `ANSWERED` stores more than one label: see `Reader.spell`.


@dataclass(frozen=True, slots=True)
class Receipt:
    """An id for each entry, and the items that were new or corrected."""

    ids: list[str]
    written: list[Item]


@dataclass(frozen=True, slots=True)
class Selection:
    """Items from a source, last written at or after `since` and before `until`. None is any."""

    source: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Tally:
    labelled: int
    pool: int  # Distinct texts that nobody has labelled.
    set_aside: int


def settle(items: Iterable[Item]) -> list[Item]:
    """One item for each text, from items in the order of their writing, which is kept.

    Each source's latest label is one vote. The majority wins, and the latest vote breaks a tie.
    """
    ordered = list(items)
    copies: dict[str, list[int]] = defaultdict(list)
    for place, item in enumerate(ordered):
        copies[item.text].append(place)

    def winner(places: list[int]) -> int:
        votes = {ordered[at].source: at for at in places if ordered[at].label is not None}.values()
        tally = Counter(ordered[at].label for at in votes)
        return max(votes, key=lambda at: (tally[ordered[at].label], at), default=places[-1])

    return [ordered[at] for at in sorted(map(winner, copies.values()))]
