"""What goes into the store and what comes out, and the rule for disagreement."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from classmark.labels import LabelSet

# Of an id, label, source or version. At four bytes each, this fits in a PostgreSQL index.
MAX_CHARACTERS = 500
MAX_IN_ANSWER = 10_000
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def microseconds(time: datetime) -> int:
    """Converts a time to microseconds since 1970."""
    return (time - _EPOCH) // _TICK


def from_microseconds(count: int) -> datetime:
    return _EPOCH + count * _TICK


@dataclass(frozen=True, slots=True)
class Item:
    """A stored text.

    Its revision is the time when it was last sent, in `microseconds`, raised if need be above the
    model's earlier revisions. So revisions can be compared between stores, and with a rollback.
    """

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
    """An item as it is sent. Only an import gives `time`, `set_aside` and `revision`."""

    text: str
    label: str | None = None
    id: str | None = None
    source: str = ""
    version: str | None = None
    new_label: bool = False
    parent: str | None = None
    time: datetime | None = None
    set_aside: bool = False
    revision: int | None = None  # Marks an unedited copy of an exported item.


@dataclass(frozen=True, slots=True)
class Submission:
    """Entries that are stored whole or not at all. Without `labels`, any label is taken."""

    model: str
    entries: Sequence[Entry]
    labels: LabelSet | None = None
    rows: Sequence[int] | None = None  # Where the entries stand in a file, for messages.
    task: str = "label"  # Its line of `TASKS` says how an answer is stored.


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


def resolve_votes(items: Iterable[Item]) -> tuple[list[Item], list[Item]]:
    """Returns one item for each text, and the labels of the texts whose vote is tied.

    Each source's latest label is one vote, and the label with the most votes wins. The items come
    in the order of their writing, which is kept.
    """
    ordered = list(items)
    copies: dict[str, list[int]] = defaultdict(list)
    for place, item in enumerate(ordered):
        copies[item.text].append(place)
    winners: list[int] = []
    tied: list[int] = []
    for places in copies.values():
        votes = {ordered[at].source: at for at in places if ordered[at].label is not None}.values()
        leaders = Counter(ordered[at].label for at in votes).most_common(2)
        if not leaders:
            winners.append(places[-1])
        elif len(leaders) == 2 and leaders[0][1] == leaders[1][1]:
            tied += (at for at in places if ordered[at].label is not None)
        else:
            # The earliest, so that one more vote for it changes nothing.
            winners.append(min(at for at in votes if ordered[at].label == leaders[0][0]))
    return [ordered[at] for at in sorted(winners)], [ordered[at] for at in sorted(tied)]
