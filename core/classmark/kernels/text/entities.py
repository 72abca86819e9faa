"""Reads HTML entities, such as `&eacute;`, `&#233;` and `&#xE9;`, from UTF-8 text.

An entity must end in a semicolon and have a name that HTML defines. So `AT&T`, `R&D;` and a URL's
`&copy=1` are not entities.
"""

from html.entities import html5
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from classmark.kernels.compiler import step

AMPERSAND = ord("&")
_HASH, _SEMICOLON, _ZERO, _NINE, _A, _X, _Z = b"#;09axz"
_LOWER_CASE = 32  # The bit that makes an ASCII letter small.
_REPLACEMENT, _NO_CHARACTER = 0xFFFD, 0x110000
_HIGH_SURROGATES, _LOW_SURROGATES, _AFTER_SURROGATES = 0xD800, 0xDC00, 0xE000
# A name's key is its bytes as one number, modulo this prime.
_MODULUS = (1 << 55) - 55

_NAMED = sorted(
    (int.from_bytes(name[:-1].encode()) % _MODULUS, *map(ord, meaning.ljust(2, "\0")))
    for name, meaning in html5.items()
    if name.endswith(";")
)
_NAME_KEYS = np.array([row[0] for row in _NAMED], np.int64)
_NAME_POINTS = np.array([row[1:] for row in _NAMED], np.int32)
# As in a browser, the numbers from 128 to 159 mean Windows-1252: `&#146;` is an apostrophe.
_WINDOWS = np.array([*map(ord, bytes(range(128, 160)).decode("cp1252", "replace"))], np.int32)


@intrinsic  # type: ignore[untyped-decorator]
def find_ampersand(typing: Any, data: Any, start: Any, end: Any) -> Any:
    """Returns the first ampersand's byte from `start`, or else `end`.

    It calls C's memchr, since a compiled loop would add several percent to every text's cost.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text, start, end = arguments
        first = context.make_array(signature.args[0])(context, builder, text).data
        pointer, byte = first.type, ir.Constant(ir.IntType(32), AMPERSAND)
        shape = ir.FunctionType(pointer, [pointer, byte.type, end.type])
        memchr = cgutils.get_or_insert_function(builder.module, shape, "memchr")
        found = builder.call(memchr, [builder.gep(first, [start]), byte, builder.sub(end, start)])
        place = builder.sub(builder.ptrtoint(found, end.type), builder.ptrtoint(first, end.type))
        return builder.select(cgutils.is_null(builder, found), end, place)

    return types.int64(data, types.int64, types.int64), generate


@step
def _digit(byte: int) -> int:
    """Returns an ASCII digit's or letter's value in base 36, or 36 for any other byte."""
    if _ZERO <= byte <= _NINE:
        return byte - _ZERO
    small = byte | _LOWER_CASE
    return small - _A + 10 if _A <= small <= _Z else 36


@step
def _read_number(data: Any, at: int, end: int) -> tuple[int, int]:
    """Reads what follows `&#`. Returns the code point, or -1 if there is none, and its end."""
    base = 16 if at < end and data[at] | _LOWER_CASE == _X else 10
    at += base == 16
    point = -1
    while at < end and _digit(data[at]) < base:
        point = min(max(point, 0) * base + _digit(data[at]), _NO_CHARACTER)
        at += 1
    if 128 <= point < 160:
        point = _WINDOWS[point - 128]
    return _REPLACEMENT if point == _NO_CHARACTER else point, at


@step
def _read_name(data: Any, at: int, end: int) -> tuple[int, int]:
    """Reads a name. Returns its row in the tables of names, or -1, and its end."""
    key = 0
    while at < end and _digit(data[at]) < 36:
        key = (key * 256 + data[at]) % _MODULUS
        at += 1
    low, high = 0, len(_NAME_KEYS) - 1
    while low < high:
        middle = (low + high) // 2
        if _NAME_KEYS[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if _NAME_KEYS[low] == key else -1, at


@step
def _read_escapes(data: Any, at: int, end: int) -> tuple[int, int, int]:
    """As `read_entity`, but half of a surrogate pair is returned as it is."""
    first, second = AMPERSAND, 0
    at += 1
    # Text that was escaped twice has `&amp;#39;`, so an escaped ampersand may start an entity too.
    while first == AMPERSAND and at < end:
        if data[at] == _HASH:
            point, stop = _read_number(data, at + 1, end)
            extra = 0
        else:
            row, stop = _read_name(data, at, end)
            point = _NAME_POINTS[row, 0] if row >= 0 else -1
            extra = _NAME_POINTS[max(row, 0), 1]
        if point < 0 or stop == end or data[stop] != _SEMICOLON:
            break
        first, second, at = point, extra, stop + 1
    return first, second, at


@step
def read_entity(data: Any, at: int, end: int) -> tuple[int, int, int]:
    """Reads from the ampersand at byte `at`, which stands for itself if it starts no entity.

    Returns a code point, a second one or 0 (a few names stand for two), and the next byte.
    """
    first, second, at = _read_escapes(data, at, end)
    # Java and JavaScript programs often write an emoji as its two UTF-16 halves.
    if _HIGH_SURROGATES <= first < _LOW_SURROGATES and at < end and data[at] == AMPERSAND:
        low, _, stop = _read_escapes(data, at, end)
        if _LOW_SURROGATES <= low < _AFTER_SURROGATES:
            return 0x10000 + (first - _HIGH_SURROGATES << 10) + low - _LOW_SURROGATES, 0, stop
    return first, second, at
