"""Counts a text's distinct terms, and lists a word's character n-grams."""

from typing import Any

import numpy as np

from classmark.kernels.compiler import step
from classmark.kernels.text.characters import ACCENT, POINT, kind_of
from classmark.kernels.text.tokens import (
    APOSTROPHE,
    END,
    FIRST,
    FLAGS,
    GRAMMED_LETTERS,
    LONGEST_GRAM,
    NEGATED,
    NEGATION,
    SLOTS,
    WORD,
    Workspace,
    absorb,
    finish,
    read_tokens,
)

_GRAM = np.uint64(0x13198A2E03707344)
_LONG = np.uint64(1 << 62)
_FREQUENCIES = (1 + np.log(np.arange(64).clip(1))).astype(np.float32)
_EDGE = ord(" ")


@step
def probe(places: Any, keys: Any, key: Any, skip: int = 0) -> Any:
    """Returns where a key is, or would go, in an open-addressed table of power-of-two length.

    `keys` must not be empty. One condition covers both a hit and an empty place, to save a branch.
    """
    mask = np.uint64(len(places) - 1)
    place = (key + np.uint64(skip)) & mask
    while min(np.uint64(places[place] + 1), keys[np.uint64(max(places[place], 0))] ^ key):
        place = (place + np.uint64(1)) & mask
    return place


@step
def count_terms(tokens: int, work: Workspace) -> int:
    """Fills in the distinct terms, and returns their number."""
    size = 1024
    while size < 2 * SLOTS * tokens:
        size *= 2
    seen, distinct = work.seen[:size], 0
    for place in range(size):
        seen[place] = -1
    for slot in range(SLOTS * tokens):
        key = work.keys[slot]
        if key:
            # Write every term as if it were new, which avoids a hard-to-predict branch.
            new = np.uint64(distinct)
            work.distinct[new], work.firsts[new], work.counts[new] = key, slot, 0
            place = probe(seen, work.distinct, key)
            term = min(np.uint32(seen[place]), np.uint32(distinct))
            seen[place] = work.terms[slot] = term
            work.counts[term] += 1
            distinct += term == distinct
    return distinct


@step
def read_text(data: Any, at: int, length: int, work: Workspace) -> tuple[int, int, int]:
    """Fills `work` from one text. Returns its tokens, distinct terms and the next text's byte."""
    tokens, at = read_tokens(data, at, length, work)
    return tokens, count_terms(tokens, work), at


@step
def frequency_weight(count: int) -> Any:
    return _FREQUENCIES[np.uint64(count)] if count < 64 else np.float32(1.0 + np.log(count))


@step
def read_grams(slot: int, work: Workspace) -> int:
    """Fills `work.grams` with the keys of a word's character n-grams, and returns their number.

    A negated word gets negated n-grams, or they would still score as the plain word.
    """
    token = slot // SLOTS
    first, end, flags = (
        work.tokens[token, FIRST],
        work.tokens[token, END],
        work.tokens[token, FLAGS],
    )
    if slot % SLOTS or not flags & WORD:
        return 0
    letters, size = work.gram_rows, 1
    for at in range(first, end):
        letters[size] = work.chars[at] & POINT
        counts = letters[size] != APOSTROPHE and kind_of(work.chars[at]) != ACCENT
        size += size <= GRAMMED_LETTERS and counts
    letters[0] = letters[size] = _EDGE
    seed = _GRAM ^ NEGATION if flags & NEGATED else _GRAM
    count = 0
    for start in range(size):
        state = absorb(seed, letters[start])
        for at in range(start + 1, min(start + LONGEST_GRAM, size + 1)):
            state = absorb(state, letters[at])
            work.grams[count] = finish(state) & ~_LONG | (
                _LONG if at - start >= 3 else np.uint64(0)
            )
            count += 1
    return count


@step
def is_long_gram(key: Any) -> bool:
    """Whether an n-gram has four characters or more. Shorter ones also occur in gibberish."""
    return bool(key & _LONG)
