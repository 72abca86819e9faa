"""Splits a folded text into tokens, and gives each of its terms a key."""

import unicodedata
from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.compiler import allocating_step, rare_step, step
from classmark.kernels.tallies import COLUMNS
from classmark.kernels.text.accents import accented_key
from classmark.kernels.text.characters import (
    ACCENT,
    EMOJI,
    LETTER,
    POINT,
    PUNCTUATION,
    SYMBOL,
    UNSPACED,
    fold,
    is_mark,
    kind_of,
    longest_folded,
)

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
    nicht kein keine nie niemals pas jamais nunca não nao niet inte ikke не 不 没 沒
"""
_START, NEGATION, _PRIME = (
    np.uint64(seed) for seed in (0x243F6A8885A308D3, 0xA4093822299F31D0, 0x9E3779B97F4A7C15)
)
APOSTROPHE, _BANG, _QUERY, _STOP, _COMMA, _COLON, _SEMICOLON, _EQUALS, _NOSE = b"'!?.,:;=-"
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
    tally: Any  # For a caller that does not keep it.
    featuriser: int


@allocating_step
def workspace(data: Any, lengths: Any, featuriser: int) -> Workspace:
    """Makes room for any one of a batch's texts."""
    longest = longest_folded(data, lengths, featuriser)
    slots = SLOTS * (longest + 2)
    # Share a few allocations: a dozen would take longer than scoring a short text.
    keys = np.empty(2 * slots + MAX_GRAMS, np.uint64)
    block = np.empty(10 * slots + MAX_GRAMS + 1024 + COLUMNS, np.int32)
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
        block[6 * slots + MAX_GRAMS : -COLUMNS],
        block[-COLUMNS:],
        featuriser,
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


def _key_of(word: str) -> Any:
    state = _START
    with np.errstate(over="ignore"):
        for char in word:
            state = absorb(state, ord(char))
        return finish(state)


def _negator_table() -> Any:
    table = np.zeros(2048, np.uint64)
    for key in map(_key_of, unicodedata.normalize("NFKD", _NEGATORS).split()):
        assert not table[key & 2047], "two negators share a place: make the table larger"
        table[key & 2047] = key
    return table


_NEGATOR_KEYS = _negator_table()
_NAO = _key_of("nao")  # "não" without its accent, which is no negator in featuriser 1.


@step
def _emoticon_end(chars: Any, at: int) -> int:
    """Where the emoticon that starts at `at` ends, or 0."""
    eyes, end = chars[at] & POINT, at + 1
    if eyes == _LESS:
        found = chars[end] & POINT == _THREE
    elif eyes in (_COLON, _SEMICOLON, _EQUALS):
        end += chars[end] & POINT in (_NOSE, APOSTROPHE)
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
                if LETTER <= kind_of(char) <= ACCENT:
                    state = absorb(state, char & POINT)
                elif char & POINT != APOSTROPHE or kind_of(chars[at + 1]) != LETTER:
                    break
                at += 1
        elif kind in (UNSPACED, EMOJI):
            while is_mark(chars[at]):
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
        if _NEGATOR_KEYS[key & np.uint64(2047)] == key and (key != _NAO or work.featuriser > 1):
            negated = NEGATION_SCOPE
        elif negated and kind != EMOJI:
            key = finish(state ^ NEGATION)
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
def join_again(tokens: int, work: Workspace) -> None:
    """Remakes the keys of pairs and triples, after tokens' keys have changed."""
    keys, previous = work.keys, _START
    for slot in range(0, SLOTS * tokens, SLOTS):
        keys[slot + 1] = _join(previous, keys[slot])
        if keys[slot + 2]:
            keys[slot + 2] = _join(keys[slot - SLOTS + 1], keys[slot])
        previous = keys[slot]


@step
def _spelt_key(token: int, negated: bool, work: Workspace) -> Any:
    """Works out a token's key from its characters, with regard to a word's accents."""
    state = bare = _START
    for at in range(work.tokens[token, FIRST], work.tokens[token, END]):
        point = work.chars[at] & POINT
        if point != APOSTROPHE:
            state = absorb(state, point)
            bare = bare if kind_of(work.chars[at]) == ACCENT else absorb(bare, point)
    negation = NEGATION if negated else np.uint64(0)
    if state == bare or not work.tokens[token, FLAGS] & WORD:
        return finish(state ^ negation)
    return accented_key(finish(state), finish(bare ^ negation))


@rare_step
def _key_accents(tokens: int, work: Workspace) -> None:
    for token in range(tokens):
        if work.tokens[token, FLAGS] & WORD:
            negated = work.tokens[token, FLAGS] & NEGATED > 0
            work.keys[SLOTS * token] = _spelt_key(token, negated, work)
    join_again(tokens, work)


@step
def read_tokens(data: Any, at: int, length: int, work: Workspace) -> tuple[int, int]:
    """Fills `work` with one text's tokens. Returns their number and the next text's byte."""
    count, at, accented = fold(data, at, length, work)
    tokens = _tokenise(count, work)
    if accented:
        _key_accents(tokens, work)
    return tokens, at


@step
def plain_key(token: int, work: Workspace) -> Any:
    """Returns the key that a token would have outside a negation's scope."""
    if not work.tokens[token, FLAGS] & NEGATED:
        return work.keys[SLOTS * token]
    return _spelt_key(token, False, work)
