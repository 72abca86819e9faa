"""The one featuriser, shared by training, predicting and explaining.

A text is a list of tokens. Its *terms* are each token, each pair of neighbours and, in scripts
without spaces, each three characters in a row. A word also contributes its character n-grams. Every
feature is identified by a 64-bit hash, its key. Changing any needs a new FEATURISER_VERSION.
"""

import unicodedata
from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.characters import (
    EMOJI,
    LETTER,
    MARK,
    POINT,
    PUNCTUATION,
    SYMBOL,
    UNSPACED,
    fold,
    kind_of,
)
from classmark.kernels.compiler import allocating_step, step

NEGATION_SCOPE = 2
LONGEST_GRAM = 5  # The shortest has two characters.
# Only the start of a longer word, such as a hash or an encoded file, gives n-grams.
GRAMMED_LETTERS = 32
MAX_GRAMS = (GRAMMED_LETTERS + 2) * (LONGEST_GRAM - 1)

# The columns of Workspace.tokens, and the bits of its FLAGS column.
FIRST, END, FLAGS = range(3)
WORD, CONTENT, NEGATED = 1, 2, 4
# A token has a slot for each term that ends in it: itself, a pair and a triple.
SLOTS = 3

_NEGATORS = """
    not no never nor neither without cannot hardly barely nt aint arent cant couldnt didnt doesnt
    dont hadnt hasnt havent isnt shouldnt wasnt werent wont wouldnt
    nicht kein keine nie niemals pas jamais nunca não niet inte ikke не 不 没 沒
"""
_START, _GRAM, _NEGATION, _PRIME = (
    np.uint64(seed)
    for seed in (0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x9E3779B97F4A7C15)
)
_LONG = np.uint64(1 << 62)
_FREQUENCIES = (1 + np.log(np.arange(64).clip(1))).astype(np.float32)
_EDGE = ord(" ")
_APOSTROPHE, _BANG, _QUERY, _STOP, _COMMA, _COLON, _SEMICOLON, _EQUALS, _NOSE = b"'!?.,:;=-"
_MOUTHS = tuple(b")(dp/|")
_LESS, _THREE, _SLASH = b"<3/"


class Workspace(NamedTuple):
    """Scratch arrays for one text at a time."""

    # By folded character: itself, and where it starts and ends in the text as it was sent.
    chars: Any
    origins: Any
    reaches: Any
    tokens: Any
    # By slot: the term's key or 0, and which distinct term it is.
    keys: Any
    terms: Any
    # By distinct term: its key, its first slot, its count and its row in a model.
    distinct: Any
    firsts: Any
    counts: Any
    rows: Any
    # By character n-gram of one word.
    grams: Any
    gram_rows: Any
    scales: Any
    seen: Any


@allocating_step
def workspace(longest: int) -> Workspace:
    slots = SLOTS * (longest + 2)
    # Share a few allocations: a dozen would take longer than scoring a short text.
    keys = np.empty(2 * slots + MAX_GRAMS, np.uint64)
    block = np.empty(10 * slots + MAX_GRAMS + 1024, np.int32)
    return Workspace(
        np.empty(longest + 4, np.uint32),
        block[:slots],
        block[slots : 2 * slots],
        np.empty((longest, 3), np.int32),
        keys[:slots],
        block[2 * slots : 3 * slots],
        keys[slots : 2 * slots],
        block[3 * slots : 4 * slots],
        block[4 * slots : 5 * slots],
        block[5 * slots : 6 * slots],
        keys[2 * slots :],
        block[6 * slots : 6 * slots + MAX_GRAMS],
        np.empty(slots + MAX_GRAMS, np.float32),
        block[6 * slots + MAX_GRAMS :],
    )


@step
def absorb(state: Any, point: Any) -> Any:
    return (state ^ np.uint64(point)) * _PRIME


@step
def finish(state: Any) -> Any:
    """Turns a hash state into a non-zero key, mixing well since tables index by the low bits."""
    state = (state ^ state >> np.uint64(32)) * _PRIME
    return state ^ state >> np.uint64(29) | np.uint64(1 << 63)


@step
def _join(left: Any, right: Any) -> Any:
    return finish(left * _PRIME + right)


def _negator_table() -> Any:
    table = np.zeros(2048, np.uint64)
    for word in unicodedata.normalize("NFKD", _NEGATORS).split():
        state = _START
        with np.errstate(over="ignore"):
            for char in word:
                state = absorb(state, ord(char))
            key = finish(state)
        assert not table[key & 2047], "two negators share a place: make the table larger"
        table[key & 2047] = key
    return table


_NEGATOR_KEYS = _negator_table()


@step
def _emoticon_end(chars: Any, at: int) -> int:
    """Where the emoticon that starts at `at` ends, or 0."""
    eyes, end = chars[at] & POINT, at + 1
    if eyes == _LESS:
        found = chars[end] & POINT == _THREE
    elif eyes in (_COLON, _SEMICOLON, _EQUALS):
        end += chars[end] & POINT in (_NOSE, _APOSTROPHE)
        found = chars[end] & POINT in _MOUTHS
    else:
        return 0
    after = chars[end + 1]
    return end + 1 if found and kind_of(after) != LETTER and after & POINT != _SLASH else 0


@step
def _punctuation(chars: Any, at: int) -> tuple[int, Any, int]:
    """Reads punctuation. Returns its end, its hash and its flags, which are -1 if it is skipped."""
    point = chars[at] & POINT
    end = _emoticon_end(chars, at)
    if end:
        return end, absorb(absorb(_START, point), chars[end - 1] & POINT), CONTENT
    end, state = at + 1, absorb(_START, point)
    if point in (_BANG, _QUERY):
        while chars[end] & POINT in (_BANG, _QUERY):
            end += 1
        return end, absorb(state, chars[end - 1] & POINT) if end > at + 1 else state, 0
    while point == _STOP and chars[end] & POINT == _STOP:
        end += 1
    return end, state, 0 if end > at + 1 else -1


@step
def _tokenise(count: int, work: Workspace) -> int:
    chars, tokens, keys = work.chars, work.tokens, work.keys
    at = total = negated = run = 0
    previous = _START
    while at < count:
        char = chars[np.uint64(at)]
        kind, first, flags = kind_of(char), at, CONTENT
        state = absorb(_START, char & POINT)
        at += 1
        if kind == LETTER:
            flags |= WORD
            while True:
                char = chars[np.uint64(at)]
                if LETTER <= kind_of(char) <= MARK:
                    state = absorb(state, char & POINT)
                elif char & POINT != _APOSTROPHE or kind_of(chars[at + 1]) != LETTER:
                    break
                at += 1
        elif kind in (UNSPACED, EMOJI):
            while kind_of(chars[at]) == MARK:
                state = absorb(state, chars[at] & POINT)
                at += 1
        elif kind == PUNCTUATION:
            at, state, flags = _punctuation(chars, first)
            if flags >= 0 or char & POINT in (_STOP, _COMMA, _COLON, _SEMICOLON):
                negated = 0
            # Where there are no spaces, plain punctuation is all that marks a phrase's edge.
            if flags < 0 and not run and kind_of(chars[at]) != UNSPACED:
                continue
            flags = max(flags, 0)
        elif kind == SYMBOL:
            flags = 0
        else:
            continue
        key = finish(state)
        if _NEGATOR_KEYS[key & np.uint64(2047)] == key:
            negated = NEGATION_SCOPE
        elif negated and kind != EMOJI:
            key = finish(state ^ _NEGATION)
            flags |= NEGATED
            negated -= 1
        run = run + 1 if kind == UNSPACED else 0
        slot = SLOTS * total
        keys[slot] = key
        keys[slot + 1] = _join(previous, key)
        keys[slot + 2] = _join(keys[slot - SLOTS + 1], key) if run >= 3 else np.uint64(0)
        tokens[total, FIRST], tokens[total, END], tokens[total, FLAGS] = first, at, flags
        previous = key
        total += 1
    return total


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
def _count_terms(tokens: int, work: Workspace) -> int:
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
def read_tokens(data: Any, at: int, length: int, work: Workspace) -> tuple[int, int]:
    """Fills `work` with one text's tokens. Returns their number and the next text's byte."""
    count, at = fold(data, at, length, work.chars, work.origins, work.reaches)
    return _tokenise(count, work), at


@step
def read_text(data: Any, at: int, length: int, work: Workspace) -> tuple[int, int, int]:
    """Fills `work` from one text. Returns its tokens, distinct terms and the next text's byte."""
    tokens, at = read_tokens(data, at, length, work)
    return tokens, _count_terms(tokens, work), at


@step
def plain_key(token: int, work: Workspace) -> Any:
    """Returns the key that a token would have outside a negation's scope."""
    if not work.tokens[token, FLAGS] & NEGATED:
        return work.keys[SLOTS * token]
    state = _START
    for at in range(work.tokens[token, FIRST], work.tokens[token, END]):
        if work.chars[at] & POINT != _APOSTROPHE:
            state = absorb(state, work.chars[at] & POINT)
    return finish(state)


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
        size += size <= GRAMMED_LETTERS and letters[size] != _APOSTROPHE
    letters[0] = letters[size] = _EDGE
    seed = _GRAM ^ _NEGATION if flags & NEGATED else _GRAM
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
