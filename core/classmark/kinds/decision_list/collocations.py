"""Finds the collocations that a decision list's rules match, for training and serving.

A *context* is one use of the model's word with the tokens round it, or else a whole text.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.kernels.compiler import kernel, step
from classmark.kernels.text.accents import find_alike
from classmark.kernels.text.terms import probe
from classmark.kinds.tokens import Tokens

WINDOW = 30
# The columns of contexts. All but TEXT count a batch's tokens, and a whole text has the PLACE -1.
# The tokens from OWN to OWN_END belong to this use rather than to a neighbouring one.
TEXT, PLACE, FIRST, END, OWN, OWN_END = range(6)
# The shapes of a collocation. ADJACENT is the use with a word or two beside it.
WORD, PAIR, ADJACENT, EXACT = range(4)
# The columns of collocations: a shape, and the first and last tokens.
SHAPE, FROM, TO = range(3)

_ADJACENT = ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))  # Tokens to the left, and to the right.
# Discounts a rule whose word belongs to a neighbouring use, so that local evidence wins.
_BORROWED = 0.2
_BREAK = re.compile(r"[.!?;]\W{0,3}\s|\n")
_ODD = np.uint64(0x9E3779B97F4A7C15)


def find_contexts(
    texts: Sequence[str], tokens: Tokens, forms: NDArray[np.uint64], most: int = 1 << 62
) -> NDArray[np.int64]:
    """Returns a context for each of a text's first `most` uses of `forms`, or if none, the text."""
    if not len(forms):
        first, end = tokens.starts[:-1], tokens.starts[1:]
        whole = np.arange(len(first)), np.full(len(first), -1), first, end, first, end
        return np.column_stack(whole)
    contexts: NDArray[np.int64] = _windows(tokens.starts, tokens.keys, forms, most)
    close = contexts[1:, FIRST] < contexts[:-1, END]
    for at in np.flatnonzero(close).tolist():
        (text, left), right = contexts[at, :FIRST].tolist(), int(contexts[at + 1, PLACE])
        border = _border(texts[text], tokens.spans[left : right + 1])
        contexts[at, OWN_END] = contexts[at + 1, OWN] = left + border
    return contexts


def _border(text: str, spans: NDArray[np.int64]) -> int:
    """Returns where to split the tokens between two uses: at a sentence's end, or else halfway."""
    middle = (len(spans) + 1) // 2
    breaks = [found.start() for found in _BREAK.finditer(text, spans[0, 1], spans[-1, 0])]
    if not breaks:
        return middle
    borders = np.searchsorted(spans[:, 0], breaks, "right")
    return int(borders[np.abs(borders - middle).argmin()])


@kernel
def _windows(starts: Any, keys: Any, forms: Any, most: int) -> Any:
    used = np.zeros(len(keys), np.bool_)
    for form in forms:
        used |= keys == form
    for text in range(len(starts) - 1):
        count = 0
        for token in range(starts[text], starts[text + 1]):
            count += used[token]
            used[token] &= count <= most
    contexts, text = np.empty((used.sum(), 6), np.int64), 0
    for at, place in enumerate(np.flatnonzero(used)):
        while starts[text + 1] <= place:
            text += 1
        contexts[at, TEXT], contexts[at, PLACE] = text, place
        contexts[at, FIRST] = contexts[at, OWN] = max(starts[text], place - WINDOW)
        contexts[at, END] = contexts[at, OWN_END] = min(starts[text + 1], place + WINDOW + 1)
    return contexts


@step
def _phrase(keys: Any, shape: int, first: int, last: int, place: int) -> Any:
    """Hashes a run of tokens. The word at `place` is a placeholder, so all its forms hash alike."""
    state = np.uint64(shape)
    for token in range(first, last + 1):
        state = (state + (np.uint64(1) if token == place else keys[token])) * _ODD
        state ^= state >> np.uint64(29)
    return state | np.uint64(1)


@step
def _put(at: int, key: Any, shape: int, first: int, last: int, found: Any, rows: Any) -> int:
    found[at], rows[at, SHAPE], rows[at, FROM], rows[at, TO] = key, shape, first, last
    return at + 1


@step
def _collocate(context: Any, keys: Any, forms: Any, at: int, found: Any, rows: Any) -> int:
    """Writes a context's collocations from `at` on, and returns where they end."""
    place, first, end = context[PLACE], context[FIRST], context[END]
    for token in range(first, end):
        is_use = False
        for form in forms:
            is_use |= keys[token] == form
        if not is_use:
            at = _put(at, keys[token], WORD, token, token, found, rows)
        if place < 0 and token > first:
            key = _phrase(keys, PAIR, token - 1, token, place)
            at = _put(at, key, PAIR, token - 1, token, found, rows)
    for left, right in _ADJACENT:
        if first <= place - left and place + right < end and place >= 0:
            key = _phrase(keys, ADJACENT, place - left, place + right, place)
            at = _put(at, key, ADJACENT, place - left, place + right, found, rows)
    if end > first:
        key = _phrase(keys, EXACT, first, end - 1, place)
        at = _put(at, key, EXACT, first, end - 1, found, rows)
    return at


@step
def _room(context: Any) -> int:
    return int((1 + (context[PLACE] < 0)) * (context[END] - context[FIRST]) + len(_ADJACENT) + 1)


@kernel
def gather(contexts: Any, keys: Any, forms: Any) -> Any:
    """Lists the contexts' collocations: where each context's start, their keys and their rows."""
    room, starts = 0, np.zeros(len(contexts) + 1, np.int64)
    for context in contexts:
        room += _room(context)
    found, rows = np.empty(room, np.uint64), np.empty((room, 3), np.int64)
    for at in range(len(contexts)):
        starts[at + 1] = _collocate(contexts[at], keys, forms, starts[at], found, rows)
    return starts, found[: starts[-1]], rows[: starts[-1]]


@kernel
def fire(
    contexts: Any, keys: Any, forms: Any, places: Any, rules: Any, strengths: Any, alike: bool
) -> Any:
    """For each context, its strongest rule or -1, and that rule's first and last tokens.

    With `alike`, a word that has no rule takes that of the same word with other accents.
    """
    room, fired = 0, np.full((len(contexts), 3), -1, np.int64)
    for context in contexts:
        room = max(room, _room(context))
    found, rows = np.empty(room, np.uint64), np.empty((room, 3), np.int64)
    for at, context in enumerate(contexts):
        best = -np.inf
        for one in range(_collocate(context, keys, forms, 0, found, rows)):
            rule = places[probe(places, rules, found[one])]
            if alike and rule < 0 and rows[one, SHAPE] == WORD:
                rule = find_alike(places, rules, found[one], 0)
            if not 0 <= rule < len(strengths):
                continue
            strength = np.float64(strengths[rule])
            if rows[one, SHAPE] == WORD and not context[OWN] <= rows[one, FROM] < context[OWN_END]:
                strength = min(strength, _BORROWED * strength)
            if strength > best or (strength == best and rule < fired[at, 0]):
                best = strength
                fired[at, 0], fired[at, FROM], fired[at, TO] = rule, rows[one, FROM], rows[one, TO]
    return fired
