"""Parses a JSON body into a checked request."""

from codecs import BOM_UTF8
from typing import Any, TypeVar

import numpy as np
import orjson
from pydantic import ValidationError

from classmark.errors import LimitError
from classmark.kernels.compiler import kernel
from classmark_service.errors import MalformedError, invalid
from classmark_service.schemas import Body
from classmark_service.settings import ServiceSettings

# A body up to this size is parsed in one call, which holds the GIL.
SMALL_BODY = 1 << 17
_VALUES_PER_TEXT = 16
_QUOTE, _BACKSLASH, _COMMA, _BRACKET, _BRACE = b'"\\,[{'

Schema = TypeVar("Schema", bound=Body)


def parse(body: bytes | bytearray, schema: type[Schema], settings: ServiceSettings) -> Schema:
    if body.startswith(BOM_UTF8):
        body = body[len(BOM_UTF8) :]
    try:
        small = len(body) <= SMALL_BODY
        fields = orjson.loads(body) if small else load_in_pieces(body, settings.max_texts)
        request: Schema = schema.__pydantic_validator__.validate_python(fields)
    except orjson.JSONDecodeError as error:
        raise MalformedError(f"The body is not valid JSON in UTF-8: {error.msg}.") from None
    except RecursionError:
        raise MalformedError("The body is nested too deeply.") from None
    except ValidationError as error:
        raise invalid(error, schema) from None
    request.check(settings)
    return request


def load_in_pieces(body: bytes | bytearray, max_texts: int) -> Any:
    """As `orjson.loads`, but string by string, so that other threads run in between.

    Values are counted first: 32 MB of empty lists would take gigabytes to build.
    """
    view = memoryview(body).toreadonly()
    spans, fits = _find_strings(np.frombuffer(view, np.uint8), _VALUES_PER_TEXT * (max_texts + 4))
    if not fits:
        raise LimitError(f"The body holds too many values. Send at most {max_texts:,} texts.")
    strings: list[str] = []
    outline, last = bytearray(), 0
    for start, end in spans:
        outline += view[last:start]
        outline += b'"%d"' % len(strings)
        strings.append(orjson.loads(view[start:end]))
        last = end
    outline += view[last:]
    return _fill(orjson.loads(outline), strings)


def _fill(value: Any, strings: list[str]) -> Any:
    if isinstance(value, str):
        return strings[int(value)]
    if isinstance(value, list):
        return [_fill(item, strings) for item in value]
    if isinstance(value, dict):
        return {strings[int(key)]: _fill(item, strings) for key, item in value.items()}
    return value


@kernel
def _find_strings(data: Any, limit: int) -> Any:
    """Where each string starts and ends, and whether strings and values are at most `limit`."""
    spans = np.empty((min(limit, len(data)), 2), np.int64)
    at = strings = values = 0
    while at < len(data):
        byte = data[at]
        if byte == _QUOTE:
            if strings == len(spans):
                return spans, False
            spans[strings, 0] = at
            at += 1
            while at < len(data) and data[at] != _QUOTE:
                at += 2 if data[at] == _BACKSLASH else 1
            spans[strings, 1] = at + 1
            strings += 1
        elif byte in (_COMMA, _BRACKET, _BRACE):
            values += 1
        at += 1
    return spans[:strings], values <= limit
