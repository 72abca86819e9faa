"""Folds UTF-8 text: removes case and invisible characters, and normalises it to NFKD.

A folded character is 32 bits: the code point, then its kind, then its combining class.
"""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from classmark.errors import InputError
from classmark.kernels.compiler import step

GAP, LETTER, MARK, UNSPACED, EMOJI, PUNCTUATION, SYMBOL = range(7)
POINT = 0x1FFFFF
# Unicode's stream-safe limit. Marks further along stay unsorted, so that time stays linear.
_MAX_MARKS = 30
_ONE_LENGTH = struct.Struct("q").pack

with np.load(Path(__file__).with_name("unicode.npz")) as _table:
    _BLOCKS, _ENTRIES, _EXPANSIONS, _ASCII = (
        _table[name] for name in ("blocks", "entries", "expansions", "ascii")
    )


def pack(texts: Sequence[str]) -> tuple[bytes, bytes]:
    """Returns the texts joined in UTF-8, and their lengths in code points as int64s.

    Both are bytes, which Numba passes to a kernel far more quickly than arrays.
    """
    try:
        data = "".join(texts).encode("utf-8", "surrogatepass")
    except TypeError:
        at, odd = next((at, type(x)) for at, x in enumerate(texts) if not isinstance(x, str))
        raise InputError(f'Text {at} is a {odd.__name__}, not a str. Use "" for a blank.') from None
    if len(texts) == 1:
        return data, _ONE_LENGTH(len(texts[0]))
    return data, np.fromiter(map(len, texts), np.int64, len(texts)).tobytes()


@step
def kind_of(char: int) -> int:
    return char >> 21 & 7


@step
def _decode(data: Any, at: int) -> tuple[int, int]:
    """Decodes the character at byte `at`. Returns its folded form and its size in bytes."""
    lead = np.int64(data[at])
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> size)
    for index in range(1, size):
        point = point << 6 | data[at + index] & 0x3F
    entry = np.int64(_ENTRIES[np.int64(_BLOCKS[point >> 7]) << 7 | point & 127])
    # A negative result means an expansion: those bits hold its index in _EXPANSIONS and its length.
    return int(-entry if entry & POINT else entry | point), size


@step
def longest_folded(data: Any, lengths: Any) -> int:
    longest = total = 0
    for length in lengths:
        longest = max(longest, length)
        total += length
    if total == len(data):
        return longest
    at = 0
    for length in lengths:
        count = 0
        for _ in range(length):
            entry, size = (0, 1) if data[at] < 128 else _decode(data, at)
            count += -entry & 31 if entry < 0 else 1
            at += size
        longest = max(longest, count)
    return longest


@step
def _fold_ascii(data: Any, at: int, length: int, chars: Any, origins: Any, reaches: Any) -> bool:
    """Folds a text if it is all ASCII, in loops that compile to vector instructions."""
    bits = 0
    for index in range(length):
        byte = data[np.uint64(at + index)]
        chars[index] = _ASCII[byte & 127]
        bits |= byte
    for index in range(length):
        origins[index] = index
    for index in range(length):
        reaches[index] = index + 1
    return bits < 128


@step
def fold(
    data: Any, at: int, length: int, chars: Any, origins: Any, reaches: Any
) -> tuple[int, int]:
    """Folds the text at byte `at`. Returns the number of characters, and the next text's byte.

    `origins` and `reaches` get where each character starts and ends in the text as it was sent.
    """
    if _fold_ascii(data, at, length, chars, origins, reaches):
        count, at = length, at + length
    else:
        count, at = _fold_any(data, at, length, chars, origins, reaches)
    for index in range(count, count + 4):
        chars[index] = GAP  # The tokeniser looks ahead without checking.
    return count, at


@step
def _fold_any(
    data: Any, at: int, length: int, chars: Any, origins: Any, reaches: Any
) -> tuple[int, int]:
    count = 0
    for origin in range(length):
        byte = data[np.uint64(at)]
        if byte < 128:
            chars[np.uint64(count)] = _ASCII[byte]
            origins[np.uint64(count)], reaches[np.uint64(count)] = origin, origin + 1
            count += 1
            at += 1
            continue
        entry, size = _decode(data, at)
        at += size
        for index in range(-entry & 31 if entry < 0 else 1):
            char = np.int64(_EXPANSIONS[(-entry >> 5) + index]) if entry < 0 else entry
            place, floor = count, max(0, count - _MAX_MARKS)
            while place > floor and 0 < char >> 24 < chars[place - 1] >> 24:
                chars[place] = chars[place - 1]
                place -= 1
            chars[place] = char
            origins[count], reaches[count] = origin, origin + 1
            count += 1
        if entry < 0 and not -entry & 31 and count:
            reaches[count - 1] = origin + 1  # A skin tone stays in its emoji's span.
    return count, at
