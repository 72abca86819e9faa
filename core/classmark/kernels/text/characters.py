"""Folds UTF-8 text: removes case and invisible characters, and normalises it to NFKD.

Featuriser 2 also reads HTML entities, folds letters that differ only by keyboard or locale, and
tells accents from other marks. scripts/build_unicode_table.py lists those letters and accents.

A folded character is 32 bits: the code point, then its kind, then its combining class.
"""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from classmark.errors import InputError
from classmark.kernels.compiler import rare_step, step
from classmark.kernels.text.entities import AMPERSAND, find_ampersand, read_entity

GAP, LETTER, MARK, ACCENT, UNSPACED, EMOJI, PUNCTUATION, SYMBOL = range(8)
POINT = 0x1FFFFF
# Unicode's stream-safe limit. Marks further along stay unsorted, so that time stays linear.
_MAX_MARKS = 30
# An entity folds to more characters than it is written with only if it has eight, as `&#xFDFA;`
# does, and then to at most ten more.
_GROWING_ENTITY, _MOST_GROWTH = 8, 10
_ACUTE, _BREVE, _DOT_ABOVE, _DIAERESIS = 0x301, 0x306, 0x307, 0x308
_SPACE, _APOSTROPHE, _LATIN_I = b" 'i"
_CYRILLIC, _CYRILLIC_IE, _AFTER_CYRILLIC = 0x400, 0x435, 0x530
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
def is_mark(char: int) -> bool:
    return MARK <= kind_of(char) <= ACCENT


@step
def _decode(data: Any, at: int) -> tuple[int, int]:
    """Decodes the non-ASCII character at byte `at`. Returns its code point and size in bytes."""
    lead = np.int64(data[at])
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> size)
    for index in range(1, size):
        point = point << 6 | data[at + index] & 0x3F
    return int(point), size


@step
def _folded(point: int, featuriser: int) -> int:
    """Returns a folded character, or else minus an expansion's index in _EXPANSIONS and length."""
    entry = np.int64(_ENTRIES[np.int64(_BLOCKS[featuriser - 1, point >> 7]) << 7 | point & 127])
    return int(-entry if entry & POINT else entry | point)


@step
def _entity_growth(data: Any, longest: int) -> int:
    """Returns the most that entities can add to a text of a batch."""
    count, at = 0, find_ampersand(data, 0, len(data))
    while at < len(data) and count < longest // _GROWING_ENTITY:
        count += 1
        at = find_ampersand(data, at + 1, len(data))
    return _MOST_GROWTH * count


@step
def longest_folded(data: Any, lengths: Any, featuriser: int) -> int:
    """Returns a number of characters that no text exceeds once it is folded."""
    longest = total = 0
    for length in lengths:
        longest = max(longest, length)
        total += length
    growth = _entity_growth(data, longest)
    if total == len(data):
        return longest + growth
    at = 0
    for length in lengths:
        count = 0
        for _ in range(length):
            point, size = (0, 1) if data[at] < 128 else _decode(data, at)
            entry = _folded(point, featuriser) if point else 0
            count += -entry & 31 if entry < 0 else 1
            at += size
        longest = max(longest, count)
    return longest + growth


@step
def _fold_ascii(data: Any, at: int, length: int, work: Any) -> bool:
    """Folds a text if it is ASCII with no ampersand, in loops of vector instructions."""
    chars, origins, reaches = work.chars, work.origins, work.reaches
    bits = 0
    for index in range(length):
        byte = data[np.uint64(at + index)]
        chars[index] = _ASCII[byte & 127]
        bits |= byte
    for index in range(length):
        origins[index] = index
    for index in range(length):
        reaches[index] = index + 1
    return bits < 128 and find_ampersand(data, at, at + length) == at + length


@step
def fold(data: Any, at: int, length: int, work: Any) -> tuple[int, int, bool]:
    """Folds the text at byte `at` into the `chars`, `origins` and `reaches` of a `Workspace`.

    Returns the number of characters, the next text's byte, and whether it may have accents.
    """
    accented = False
    if _fold_ascii(data, at, length, work):
        count, at = length, at + length
    else:
        count, at, accented = _fold_any(data, at, length, work)
    for index in range(count, count + 4):
        work.chars[index] = GAP  # The tokeniser looks ahead without checking.
    return count, at, accented


@rare_step
def _fold_any(data: Any, at: int, length: int, work: Any) -> tuple[int, int, bool]:
    chars, origins, reaches = work.chars, work.origins, work.reaches
    count = origin = 0
    accented = False
    while origin < length:
        byte = data[np.uint64(at)]
        if byte < 128 and (byte != AMPERSAND or work.featuriser == 1):
            chars[np.uint64(count)] = _ASCII[byte]
            origins[np.uint64(count)], reaches[np.uint64(count)] = origin, origin + 1
            count += 1
            origin += 1
            at += 1
            continue
        if byte == AMPERSAND:
            # An entity is ASCII, so it has as many bytes as characters.
            point, second, stop = read_entity(data, at, at + length - origin)
            reach, at = origin + stop - at, stop
        else:
            point, size = _decode(data, at)
            second, reach, at = 0, origin + 1, at + size
        for part in range(2 if second else 1):
            entry = _folded(second if part else point, work.featuriser)
            for index in range(-entry & 31 if entry < 0 else 1):
                char: Any = np.int64(_EXPANSIONS[(-entry >> 5) + index]) if entry < 0 else entry
                place, floor = count, max(0, count - _MAX_MARKS)
                while place > floor and 0 < char >> 24 < chars[place - 1] >> 24:
                    chars[place] = chars[place - 1]
                    place -= 1
                chars[place] = char
                origins[count], reaches[count] = origin, reach
                accented |= kind_of(char) == ACCENT
                count += 1
            if entry < 0 and not -entry & 31 and count:
                reaches[count - 1] = reach  # A skin tone stays in its emoji's span.
        origin = reach
    return _settle_accents(count, work) if accented else count, at, accented


@step
def _settle_accents(count: int, work: Any) -> int:
    """Applies the rules that depend on what an accent stands on. Returns the characters left."""
    chars, origins, reaches = work.chars, work.origins, work.reaches
    kept = base = 0
    for at in range(count):
        char: Any = np.int64(chars[at])
        point = char & POINT
        if not is_mark(char):
            base = point
        elif point == _ACUTE and base == _SPACE:
            # NFKD makes these two of the lone accent that some keyboards give for an apostrophe.
            chars[kept - 1], reaches[kept - 1] = _ASCII[_APOSTROPHE], reaches[at]
            base = _APOSTROPHE
            continue
        elif (point == _DOT_ABOVE and base == _LATIN_I) or (
            point == _DIAERESIS and base == _CYRILLIC_IE
        ):
            reaches[kept - 1] = reaches[at]  # Turkish İ is read as i, and Russian yo as ye.
            continue
        elif point in (_BREVE, _DIAERESIS) and _CYRILLIC <= base < _AFTER_CYRILLIC:
            char -= ACCENT - MARK << 21  # These make letters of their own, such as й and ї.
        chars[kept], origins[kept], reaches[kept] = char, origins[at], reaches[at]
        kept += 1
    return kept
