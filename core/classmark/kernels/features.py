"""The one featuriser, shared by training, predicting and explaining.

A text is a list of tokens. Its *terms* are each token, each pair of neighbours and, in scripts
without spaces, each three characters in a row. A word also contributes its character n-grams. Every
feature is identified by a 64-bit hash, its key. Changing any needs a new FEATURISER_VERSION.

A workspace says which version to follow. In version 2, n-grams leave accents out, and an accented
word has a key of a special form: see `accents`.
"""

import unicodedata
from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.accents import accented_key
from classmark.kernels.characters import (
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
from classmark.kernels.compiler import allocating_step, rare_step, step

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
    featuriser: int


@allocating_step
def workspace(data: Any, lengths: Any, featuriser: int) -> Workspace:
    """Makes room for any one of a batch's texts."""
    longest = longest_folded(data, lengths, featuriser)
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
                if LETTER <= kind_of(char) <= ACCENT:
                    state = absorb(state, char & POINT)
                elif char & POINT != _APOSTROPHE or kind_of(chars[at + 1]) != LETTER:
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
        if point != _APOSTROPHE:
            state = absorb(state, point)
            bare = bare if kind_of(work.chars[at]) == ACCENT else absorb(bare, point)
    negation = _NEGATION if negated else np.uint64(0)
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
def read_text(data: Any, at: int, length: int, work: Workspace) -> tuple[int, int, int]:
    """Fills `work` from one text. Returns its tokens, distinct terms and the next text's byte."""
    tokens, at = read_tokens(data, at, length, work)
    return tokens, count_terms(tokens, work), at


@step
def plain_key(token: int, work: Workspace) -> Any:
    """Returns the key that a token would have outside a negation's scope."""
    if not work.tokens[token, FLAGS] & NEGATED:
        return work.keys[SLOTS * token]
    return _spelt_key(token, False, work)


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
        counts = letters[size] != _APOSTROPHE and kind_of(work.chars[at]) != ACCENT
        size += size <= GRAMMED_LETTERS and counts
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
