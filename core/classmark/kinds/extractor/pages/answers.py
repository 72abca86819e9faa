"""Encodes a page's known field values as a JSON object, and finds them on the page."""

from collections.abc import Mapping, Sequence

import orjson

from classmark.errors import InputError
from classmark.kinds.extractor.pages.choice import LONGEST_VALUE
from classmark.kinds.extractor.pages.page import Ints, Page, comparable

# Each field's accepted spellings: none if the page has no value. A field left out is unknown.
Answer = Mapping[str, Sequence[str]]


def encode(answer: Answer) -> str:
    plain = {name: own[0] if len(own) == 1 else list(own) or None for name, own in answer.items()}
    return orjson.dumps(plain, option=orjson.OPT_SORT_KEYS).decode()


def decode(given: object) -> Answer:
    try:
        fields = orjson.loads(given) if isinstance(given, str) else given
    except orjson.JSONDecodeError:
        fields = None
    if isinstance(fields, dict) and fields:
        lists = {name: own if isinstance(own, list) else [own] for name, own in fields.items()}
        if all(isinstance(value, str | None) for own in lists.values() for value in own):
            return {name: [x for x in own if x and x.strip()] for name, own in lists.items()}
    raise InputError('Give fields, each a string or null, as in {"price": "4.50", "size": null}.')


def mentions(page: Page, field: str, spellings: Sequence[str]) -> Ints:
    """Returns the spans where a value occurs. Raises if it is not on the page, or is too long."""
    found = page.locate(spellings)
    if spellings and not len(found):
        raise InputError(
            f"The value of {field!r} is not in the page's visible text. "
            "Copy whole words from the page, or give no value."
        )
    short = found[found[:, 1] - found[:, 0] <= LONGEST_VALUE]
    if spellings and not len(short):
        raise InputError(
            f"The value of {field!r} is over {LONGEST_VALUE} words and marks. Give a shorter one."
        )
    return short


def matches(value: str | None, spellings: Sequence[str]) -> bool:
    return not spellings if value is None else comparable(value) in map(comparable, spellings)
