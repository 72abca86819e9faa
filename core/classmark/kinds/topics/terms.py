"""Finds the terms of a topic model: words and, in scripts without spaces, character pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from classmark.kernels.compiler import kernel
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.kinds.tokens import Tokens, tokenise

_ODD = np.uint64(0x9E3779B97F4A7C15)


def terms_of(texts: Sequence[str], featuriser: int = FEATURISER_VERSION) -> Tokens:
    """The texts' words, in order. A word that touches the next is followed by their pair.

    A pair is not `content`, so that it is not counted as another word.
    """
    return Tokens._make(_with_pairs(*tokenise(texts, featuriser)))


@kernel
def _with_pairs(starts: Any, keys: Any, spans: Any, content: Any) -> Any:
    room, filled = 2 * len(keys), 0
    firsts, terms = np.zeros_like(starts), np.empty(room, np.uint64)
    places, single = np.empty((room, 2), np.int64), np.empty(room, np.bool_)
    for text in range(len(starts) - 1):
        end = starts[text + 1]
        for at in range(starts[text], end):
            if not content[at]:
                continue
            terms[filled], single[filled] = keys[at], True
            places[filled, 0], places[filled, 1] = spans[at, 0], spans[at, 1]
            filled += 1
            if at + 1 < end and content[at + 1] and spans[at, 1] == spans[at + 1, 0]:
                mixed = (keys[at] ^ keys[at] >> np.uint64(31)) * _ODD + keys[at + 1]
                terms[filled], single[filled] = mixed | np.uint64(1), False
                places[filled, 0], places[filled, 1] = spans[at, 0], spans[at + 1, 1]
                filled += 1
        firsts[text + 1] = filled
    return firsts, terms[:filled], places[:filled], single[:filled]
