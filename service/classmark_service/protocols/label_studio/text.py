"""A task's text, as a form's `value` shows it: `$text`, or a template such as `$title: $body`."""

import re
from collections.abc import Mapping
from typing import Any

# A dot that ends a variable is punctuation.
_VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[\d+\])*)")
# Label Studio files a plain text import under this key, and shows it for the form's variable.
_UNNAMED = "$undefined$"


def has_variable(template: str) -> bool:
    """Whether a `value` takes anything from the task."""
    return _VARIABLE.search(template) is not None


def fill(template: str, data: Mapping[str, Any]) -> str:
    """Returns a task's text. It is empty if a field is missing or no text, or if all are blank."""
    parts = _VARIABLE.split(template)
    if template[1:] in data and any(_field(key, data) is None for key in parts[1::2]):
        parts = ["", template[1:], ""]  # One field, with a space or a dash in its name.
    keys = parts[1::2]
    if len(keys) == 1 and _UNNAMED in data:
        data = {keys[0]: data[_UNNAMED], **data}
    values = [_field(key, data) for key in keys]
    if None in values or not any(value and value.strip() for value in values):
        return ""
    parts[1::2] = [value or "" for value in values]
    return "".join(parts)


def _field(key: str, data: Mapping[str, Any]) -> str | None:
    """Returns a field as text, or None. Numbers and null count, since CSV imports make them."""
    found: Any = data
    for part in [key] if key in data else re.findall(r"\w+", key):
        try:
            found = found[int(part) if isinstance(found, list) else part]
        except (LookupError, TypeError, ValueError):
            return None
    if found is None:
        return ""
    return str(found) if type(found) in (str, int, float) else None
