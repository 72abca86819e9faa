"""Parses the people in a header or a cell into lower-case addresses, or else names or ids."""

import re
from collections.abc import Container
from email.utils import parseaddr
from typing import Any

from classmark.sheets.cells import as_text

_ENCLOSED = r'"[^"]{0,300}"|\([^()]{0,300}\)'
_GROUP = re.compile(rf"(?:{_ENCLOSED}|[^;\n])+")
_ITEM = re.compile(rf"(?:{_ENCLOSED}|[^,])+")
_PLAIN = re.compile(r"[^\s<>()\[\]\":]+")
_MAX_LENGTH = 1000  # parseaddr recurses into brackets.


def name(text: str) -> str:
    return " ".join(text.split()).strip("'\" ").lower()


def _addresses(item: str) -> list[str]:
    words = item.split()
    if all("@" in word and _PLAIN.fullmatch(word) for word in words):
        return words
    # The address alone, since parseaddr gives up on a name with a stray @ or bracket.
    item = item[max(item.rfind("<"), 0) :][:_MAX_LENGTH]
    return [parseaddr(item)[1] or item] if item.count("(") < 20 else []


def person(cell: Any) -> str:
    """Parses one person, whose name may hold a comma. Returns "" if there is none."""
    if isinstance(cell, list):
        return person(cell[0]) if cell else ""
    text = as_text(cell)
    return next(iter(people(text)), "") if "@" in text else name(text)


def people(cell: Any, known: Container[str] = ()) -> list[str]:
    """Parses a list of people. `known` names the senders, to tell "Lee, Ann" from two people."""
    if isinstance(cell, list):
        found = [people(item, known) if "@" in str(item) else [person(item)] for item in cell]
        return [one for some in found for one in some if one]
    text = as_text(cell).strip()
    if text.startswith("[") and text.endswith("]"):  # A list, as a CSV file spells it.
        text = re.sub(r"""(?<=["']),\s*(?=["'])""", ";", text[1:-1])
        text = ";".join(item.strip("\"'") for item in text.split(";"))
    groups = _GROUP.findall(text)
    names = []
    for group in groups:
        items = _ITEM.findall(group)
        if "@" in group:
            names += [one for item in items if "@" in item for one in _addresses(item)]
        elif not group.rstrip().endswith(":"):  # As in "undisclosed-recipients:;".
            names += [group] if len(groups) > 1 or name(group) in known else items
    return [one for one in map(name, names) if one]
