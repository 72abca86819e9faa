"""Finds a dictionary's entries among a text's tokens.

An entry is known by the key of its *spelling*: its folded tokens with a space between them, then
EXACT or WILDCARD. The start of a phrase, then EXACT and MORE, has a key too, so a search stops as
soon as no entry can follow. Keys are looked up in any table that has `places` and `keys`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.kernels.compiler import kernel, step
from classmark.kernels.text.characters import GAP, POINT, PUNCTUATION, kind_of, pack
from classmark.kernels.text.terms import probe, read_text
from classmark.kernels.text.tokens import (
    CONTENT,
    END,
    FIRST,
    FLAGS,
    NEGATED,
    SLOTS,
    WORD,
    Workspace,
    absorb,
    finish,
    workspace,
)
from classmark.kernels.versions import FEATURISER_VERSION

EXACT, WILDCARD, MORE = " ", "*", "\0"
# Search modes. By default, entries lose their apostrophes like all terms, and have other keys
# inside a negation's scope. LITERAL turns off both.
SINGLES, PHRASES, LITERAL = 1, 2, 4
# The columns of a batch's matches. START and STOP are code points; TERM is the first token's key.
TEXT, ROW, START, STOP, WORDS, TERM = range(6)

_PLAIN, _NEGATED = np.uint64(0x082EFA98EC4E6C89), np.uint64(0x452821E638D01377)
_EXACT, _WILDCARD, _MORE, _HYPHEN, _NEWLINE = (EXACT + WILDCARD + MORE + "-\n").encode()


class Entries(NamedTuple):
    places: Any
    keys: Any


@step
def _find(state: Any, table: Any) -> int:
    return int(table.places[probe(table.places, table.keys, finish(state))])


@step
def _is_spelt(at: int, token: int, literal: bool, work: Workspace) -> bool:
    """Whether a character is part of a spelling. Inner punctuation is not, so :-) matches :)."""
    return bool(
        kind_of(work.chars[at]) != PUNCTUATION
        or at == work.tokens[token, FIRST]
        or at == work.tokens[token, END] - 1
        or (literal and work.tokens[token, FLAGS] & WORD > 0)
    )


@step
def _runs_on(token: int, work: Workspace) -> bool:
    """Whether only spaces and hyphens lie between a token and the next."""
    for at in range(work.tokens[token, END], work.tokens[token + 1, FIRST]):
        if kind_of(work.chars[at]) != GAP and work.chars[at] & POINT != _HYPHEN:
            return False
    return True


@step
def match(token: int, tokens: int, mode: int, work: Workspace, table: Any) -> tuple[int, int]:
    """Finds the longest entry that starts at a token. Returns its row or -1, and its end token."""
    literal = mode & LITERAL > 0
    state = _NEGATED if work.tokens[token, FLAGS] & NEGATED and not literal else _PLAIN
    best, end = -1, token + 1
    for last in range(token, tokens):
        wanted = last > token or mode & SINGLES > 0
        for at in range(work.tokens[last, FIRST], work.tokens[last, END]):
            if _is_spelt(at, last, literal, work):
                state = absorb(state, work.chars[at] & POINT)
                row = _find(absorb(state, _WILDCARD), table) if wanted else -1
                if row >= 0:
                    best, end = row, last + 1
        state = absorb(state, _EXACT)
        row = _find(state, table) if wanted else -1
        if row >= 0:
            best, end = row, last + 1
        if not mode & PHRASES or last + 1 == tokens:
            break
        if _find(absorb(state, _MORE), table) < 0 or not _runs_on(last, work):
            break
    return best, end


@step
def count_words(first: int, end: int, work: Workspace) -> int:
    words = 0
    for token in range(first, end):
        words += work.tokens[token, FLAGS] & CONTENT > 0
    return words


@kernel
def search(data: bytes, sizes: bytes, table: Any, mode: int, featuriser: int) -> Any:
    """Returns the non-overlapping matches from left to right, and each text's number of words."""
    lengths = np.frombuffer(sizes, np.int64)
    work = workspace(data, lengths, featuriser)
    found, words = np.empty((16, 6), np.int64), np.empty(len(lengths), np.int32)
    at = filled = 0
    for text, length in enumerate(lengths):
        tokens, _, at = read_text(data, at, length, work)
        words[text], token = count_words(0, tokens, work), 0
        while token < tokens:
            row, end = match(token, tokens, mode, work, table)
            if row >= 0:
                if filled == len(found):
                    found = np.concatenate((found, found))
                own = found[filled]
                own[TEXT], own[ROW], own[WORDS] = text, row, count_words(token, end, work)
                own[START] = work.origins[work.tokens[token, FIRST]]
                own[STOP] = work.reaches[work.tokens[end - 1, END] - 1]
                own[TERM] = np.int64(work.keys[SLOTS * token])
                filled += 1
            token = end
    return found[:filled], words


@kernel
def _spell(data: bytes, sizes: bytes, featuriser: int) -> Any:
    lengths = np.frombuffer(sizes, np.int64)
    work = workspace(data, lengths, featuriser)
    points, at = [np.uint32(_NEWLINE)], 0
    for length in lengths:
        tokens, _, at = read_text(data, at, length, work)
        whole = (
            count_words(0, tokens, work) > 0
            and work.origins[work.tokens[0, FIRST]] == 0
            and work.reaches[work.tokens[tokens - 1, END] - 1] == length
        )
        for token in range(tokens - 1):
            whole = whole and _runs_on(token, work)
        for token in range(tokens if whole else 0):
            for char in range(work.tokens[token, FIRST], work.tokens[token, END]):
                if _is_spelt(char, token, True, work):
                    points.append(np.uint32(work.chars[char] & POINT))
            points.append(np.uint32(_EXACT))
        points.append(np.uint32(_NEWLINE))
    return np.array(points)


def spell(entries: Sequence[str]) -> list[str]:
    """Normalises entries to tokens, or to "" if one has no word or unmatchable punctuation."""
    lines = _spell(*pack(entries), FEATURISER_VERSION).tobytes().decode("utf-32-le").split("\n")
    return [line.removesuffix(EXACT) for line in lines[1:-1]]


def keys_of(spellings: Sequence[str], negated: bool = False) -> NDArray[np.uint64]:
    keys = np.empty(len(spellings), np.uint64)
    with np.errstate(over="ignore"):
        for row, spelling in enumerate(spellings):
            state = _NEGATED if negated else _PLAIN
            for char in spelling:
                state = absorb(state, ord(char))
            keys[row] = finish(state)
    return keys
