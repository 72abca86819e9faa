"""The pool as a queue for coders."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np

from classmark.feedback.items import Item
from classmark.kinds.base import lead
from classmark.model import Model

if TYPE_CHECKING:
    from classmark.feedback.store import Store

# The pool's newest items that are read at first, and the fewest open texts worth choosing among.
_READ, _ENOUGH = 5000, 1000


@dataclass(frozen=True)
class ReviewSlot:
    """A text that can take more coders."""

    item: Item
    seats: int
    coders: frozenset[str]  # Those who have labelled it.


@dataclass(frozen=True)
class ReviewCall:
    """A coder's call for texts."""

    coder: str
    count: int
    skipped: Collection[str]
    overlap: float  # The share of texts that two coders label.


def hand_out(
    store: "Store", model: Model, turn: ReviewCall, ranking: Sequence[str]
) -> tuple[list[Item], int]:
    """The texts now held for the coder, and how many are waiting.

    Older items are read only once the newest run short. Until then they all count as waiting.
    """
    pooled, newest = store.pooled(model.name), _READ
    while True:
        items = store.copies(model.name, newest, ranking[:_READ])
        found = _openings(items, turn)
        if newest >= pooled or len(found) >= _ENOUGH:
            break
        newest *= 4
    if not found:
        return [], 0
    unread = max(0, pooled - sum(item.label is None for item in items))
    handed = store.lease(model.name, turn.coder, _by_use(found, ranking, model), turn.count)
    return handed, len(found) + unread


def most_scored(model: Model) -> int:
    """How many stored texts a request may score. Embedding one, or parsing a page, is slow."""
    return 200 if model.kind.slow else 5000


def _openings(items: Sequence[Item], turn: ReviewCall) -> list[ReviewSlot]:
    """Finds the texts that this coder may label. A hash picks those that take two coders."""
    pool: dict[str, Item] = {}
    coders = defaultdict(set)
    for item in items:
        if item.label is None:
            pool.setdefault(item.text, item)
        else:
            coders[item.text].add(item.source)
    found = []
    for text, item in pool.items():
        draw = int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=4).digest())
        seats, done = 1 + (draw < turn.overlap * 2**32), frozenset(coders.get(text, ()))
        if len(done) < seats and turn.coder not in done and item.id not in turn.skipped:
            found.append(ReviewSlot(item, seats, done))
    return found


def _by_use(found: Sequence[ReviewSlot], ranking: Sequence[str], model: Model) -> list[ReviewSlot]:
    """Sorts texts by the last retraining's ranking, and the rest by the model's doubt."""
    ranks = {id_: rank for rank, id_ in enumerate(ranking)}
    ranked = sorted(
        (each for each in found if each.item.id in ranks), key=lambda o: ranks[o.item.id]
    )
    rest = [each for each in reversed(found) if each.item.id not in ranks]
    scored = rest[: most_scored(model)]
    order = np.argsort(lead(model.predict_proba([o.item.text for o in scored])), kind="stable")
    return [*ranked, *(scored[at] for at in order), *rest[len(scored) :]]
