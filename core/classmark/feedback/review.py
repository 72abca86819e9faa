"""The pool as a queue for coders."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from classmark.feedback.items import Item
from classmark.kinds.base import lead
from classmark.model import Model

# The newest so many texts are ordered by doubt. An encoder takes a thousand times as long for each.
_SCORED, _EMBEDDED = 20_000, 200


@dataclass(frozen=True)
class Opening:
    """A text that can take more coders."""

    item: Item
    seats: int
    coders: frozenset[str]  # Those who have labelled it.


def openings(
    items: Sequence[Item], coder: str, overlap: float, skipped: Collection[str]
) -> list[Opening]:
    """A hash of the text picks the `overlap` share that two coders label."""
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
        seats, done = 1 + (draw < overlap * 2**32), frozenset(coders.get(text, ()))
        if len(done) < seats and coder not in done and item.id not in skipped:
            found.append(Opening(item, seats, done))
    return found


def by_use(found: Sequence[Opening], ranking: Sequence[str], model: Model) -> list[Opening]:
    """The last retraining's ranking first, and then the texts that the model doubts most."""
    ranks = {id_: rank for rank, id_ in enumerate(ranking)}
    ranked = sorted(
        (each for each in found if each.item.id in ranks), key=lambda o: ranks[o.item.id]
    )
    rest = [each for each in reversed(found) if each.item.id not in ranks]
    scored = rest[: _EMBEDDED if model.encoder else _SCORED]
    order = np.argsort(lead(model.predict_proba([o.item.text for o in scored])), kind="stable")
    return [*ranked, *(scored[at] for at in order), *rest[len(scored) :]]
