"""Converts cell values to text, and escapes text that a spreadsheet would run as a formula."""

import datetime
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, cast

# A number or a lone sign is not a formula. Text that already looks escaped is escaped again, so
# that removing one apostrophe always restores what was written.
_FORMULA = re.compile(
    r"'*(?![-+](?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)?\Z)"
    r"(?:[-+@\t\r＝＋－＠]|\s*=)"
)
_WHOLE = re.compile(r"\A(-?(?:0|[1-9][0-9]*))\.0\Z")
# No-break spaces, a zero-width space and a byte-order mark, which come with pasted text.
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff")


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e16:
            return str(int(value))
        return "" if math.isnan(value) else str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict | list | tuple):
        return as_json(value).decode()
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def as_texts(values: Iterable[Any]) -> list[str]:
    values = list(values)
    kinds = set(map(type, values))
    if kinds <= {str}:
        return values
    if kinds == {bool}:
        return list(map(("false", "true").__getitem__, values))
    return [value if type(value) is str else as_text(value) for value in values]


def as_code(text: str) -> str:
    """Normalises a label or an id: NFC, no invisible characters, and 601 for pandas's 601.0."""
    return _WHOLE.sub(r"\1", unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip())


def as_json(value: Any) -> bytes:
    import orjson

    try:
        return orjson.dumps(value, default=as_text, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError:
        import json

        # orjson stops at integers past 64 bits.
        return json.dumps(value, default=as_text, ensure_ascii=False).encode()


def _initials(texts: list[str]) -> set[str]:
    """Returns the texts' first characters, a fast way to rule out formulas in a whole column."""
    return set(map(itemgetter(0), filter(None, texts)))


def guard(texts: Iterable[str]) -> list[str]:
    """Put an apostrophe before each text that a spreadsheet would take for a formula."""
    texts = list(texts)
    if "".join(_initials(texts)).isalnum():
        return texts
    formula = _FORMULA.match
    return ["'" + text if not text[:1].isalnum() and formula(text) else text for text in texts]


def unguard(texts: Iterable[str]) -> list[str | None]:
    """Undo `guard`. An empty text is a missing value."""
    texts = list(texts)
    if all(texts) and "'" not in _initials(texts):
        return cast("list[str | None]", texts)
    formula = _FORMULA.match
    return [
        (text[1:] if text[0] == "'" and formula(text, 1) else text) if text else None
        for text in texts
    ]


def fold(name: str) -> str:
    return "_".join(name.casefold().split())


def distinct(names: Sequence[str]) -> list[str]:
    """Number repeated names, for the formats that find a value by its name."""
    taken = set(names)
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        unique = name
        if seen[name] > 1:
            while (unique := f"{name}_{seen[name]}") in taken:
                seen[name] += 1
            taken.add(unique)
        result.append(unique)
    return result
