"""Writes JSON tokens. Each function writes at `at`, and returns where the next one goes."""

from typing import Any

import numpy as np

from classmark.kernels.compiler import step

_QUOTE, _BACKSLASH, _MINUS, _POINT, _ZERO = b'"\\-.0'


def literal(text: str) -> Any:
    return np.frombuffer(text.encode(), np.uint8)


_CONTROL, _HEX, _REPLACEMENT = literal("\\u00"), literal("0123456789abcdef"), literal("\ufffd")


@step
def put(out: Any, at: int, piece: Any) -> int:
    for index in range(len(piece)):
        out[np.uint64(at + index)] = piece[index]
    return at + len(piece)


@step
def _put_digits(out: Any, at: int, number: Any, digits: int) -> int:
    for place in range(at + digits - 1, at - 1, -1):
        out[np.uint64(place)] = np.uint64(_ZERO) + number % np.uint64(10)
        number //= np.uint64(10)
    return at + digits


@step
def put_whole(out: Any, at: int, number: Any) -> int:
    digits, rest = 1, np.uint64(number)
    while rest >= np.uint64(10):
        digits, rest = digits + 1, rest // np.uint64(10)
    return _put_digits(out, at, np.uint64(number), digits)


@step
def put_decimal(out: Any, at: int, units: int, unit: int, decimals: int) -> int:
    """Writes units / unit, where unit is 10^decimals, in at most 22 bytes."""
    out[np.uint64(at)] = _MINUS
    size = np.uint64(abs(units))
    at = put_whole(out, at + (units < 0), size // np.uint64(unit))
    out[np.uint64(at)] = _POINT
    return _put_digits(out, at + 1, size % np.uint64(unit), decimals)


@step
def put_escaped(out: Any, at: int, data: Any, first: int, end: int) -> int:
    """Writes UTF-8 as the inside of a string, in at most six times its bytes."""
    while first < end:
        byte = data[np.uint64(first)]
        if byte < 32:
            at = put(out, at, _CONTROL)
            out[at], out[at + 1] = _HEX[byte >> 4], _HEX[byte & 15]
            at += 2
        elif byte == 0xED and data[first + 1] >= 0xA0:  # Half a surrogate pair is not JSON.
            at, first = put(out, at, _REPLACEMENT), first + 2
        else:
            out[np.uint64(at)] = _BACKSLASH
            at += byte in (_QUOTE, _BACKSLASH)
            out[np.uint64(at)] = byte
            at += 1
        first += 1
    return at
