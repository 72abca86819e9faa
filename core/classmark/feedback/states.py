"""An export's `state` column, which lets another store take over where this one stands.

A cell holds words. `rREVISION-CHECK` is its own item's, and `CHECK` shows whether the row's label
has been edited. The first cells also hold the provenance: `sIDENTITY` and `eFINGERPRINT-REVISION`.
"""

import re
import zlib
from collections.abc import Sequence
from itertools import zip_longest

from classmark.errors import InputError
from classmark.feedback.provenance import Provenance, Snapshot

# A workbook's cell takes 32,767 characters.
_WORDS_IN_A_CELL = 500
_OWN = re.compile(r"r([0-9]{1,17})-([0-9a-f]{8})")
_SHARED = re.compile(r"s([0-9a-f]{16})|e([0-9a-f]{16}|\*)-([0-9]{1,17})")


def _check(model: str, revision: int, label: str) -> str:
    return f"{zlib.crc32(f'{model} {revision} {label}'.encode(errors='surrogatepass')):08x}"


def _heading(model: str) -> str:
    """The word that starts a cell's provenance. It names the model, so that others ignore it."""
    return f"of:{model}"


def write_states(model: str, snapshot: Snapshot) -> list[str]:
    """A cell for each item, and more if the provenance needs them."""
    own = (f"r{i.revision}-{_check(model, i.revision, i.label or '')}" for i in snapshot.items)
    words = [f"s{identity}" for identity in sorted(snapshot.provenance.identities)]
    words += [f"e{key}-{revision}" for key, revision in snapshot.provenance.erasures.items()]
    shared = (
        " ".join([_heading(model), *words[at : at + _WORDS_IN_A_CELL]])
        for at in range(0, len(words), _WORDS_IN_A_CELL)
    )
    return [" ".join(filter(None, parts)) for parts in zip_longest(own, shared)]


def read_states(
    model: str, states: Sequence[str], labels: Sequence[str]
) -> tuple[dict[int, int], Provenance]:
    """Returns the revision of each unedited row, by its position, and the provenance.

    A column of that name that no export of this model wrote gives neither.
    """
    revisions, identities, erasures = {}, set(), {}
    for at, (state, label) in enumerate(zip(states, labels, strict=False)):
        words = state.split()
        if words and (own := _OWN.fullmatch(words[0])):
            if own[2] == _check(model, int(own[1]), label):
                revisions[at] = int(own[1])
            del words[0]
        if words[:1] != [_heading(model)]:
            continue
        for word in words[1:]:
            if not (found := _SHARED.fullmatch(word)):
                raise InputError("The state column is damaged. Export again. Nothing was stored.")
            if found[1]:
                identities.add(found[1])
            else:
                erasures[found[2]] = int(found[3])
    return revisions, Provenance(frozenset(identities), erasures)
