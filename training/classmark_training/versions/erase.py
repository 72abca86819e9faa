"""Finds and erases every stored text of a model that contains some words."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from classmark.errors import InputError
from classmark.feedback import Item
from classmark.promotion import withdraw_erased
from classmark.registry import Ref, Registry
from classmark.texts import plain
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import (
    SAMPLE,
    TRAINING,
    delete_replaced,
    has_rows,
    replace_rows,
    restore,
)

if TYPE_CHECKING:
    from classmark.feedback.store import Store


@dataclass(frozen=True)
class RowMatches:
    ref: Ref
    which: str  # `TRAINING` or `SAMPLE`.
    rows: list[Row]


@dataclass(frozen=True)
class Matches:
    name: str
    items: list[Item]
    kept: list[RowMatches]
    # Whether production was trained on rows that were not kept, and so cannot be searched.
    unsearched: bool


def find(registry: Registry, store: "Store", name: str, words: str) -> Matches:
    """Case, spacing and Unicode's equivalent forms do not matter."""
    if not (wanted := _comparable(words)):
        raise InputError("--containing is blank, which would match every text. Give some words.")

    def holds(*texts: str) -> bool:
        return any(wanted in _comparable(text) for text in texts)

    items = [item for item in store.items(name, with_set_aside=True) if holds(item.text)]
    kept = []
    for ref, which in _row_files(registry, name):
        if rows := [row for row in restore(registry, ref, which) if holds(row.text, row.document)]:
            kept.append(RowMatches(ref, which, rows))
    production = registry.manifest(registry.resolve(name))
    return Matches(name, items, kept, not production.settings["keep_rows"])


def erase(registry: Registry, store: "Store", matches: Matches) -> None:
    """Erases what `find` found and nothing else, and withdraws the versions that learnt it."""
    name = matches.name
    for found in matches.kept:
        if found.which == TRAINING:  # First, since afterwards nothing shows that it learnt them.
            registry.withdraw(found.ref)
        unwanted = {(row.views, row.document) for row in found.rows}
        rows = restore(registry, found.ref, found.which)
        rest = [row for row in rows if (row.views, row.document) not in unwanted]
        replace_rows(registry, found.ref, found.which, rest)
    for ref, which in _row_files(registry, name):  # An earlier erasure may have been cut short.
        delete_replaced(registry, ref, which)
    store.erase(name, [item.id for item in matches.items])
    withdraw_erased(registry, name, store.provenance(name).erased)


def _comparable(text: str) -> str:
    return plain(unicodedata.normalize("NFKC", text))


def _row_files(registry: Registry, name: str) -> Iterator[tuple[Ref, str]]:
    """Of every folder, even one that a killed job left without a manifest."""
    for number in registry.numbers(f"{name}/versions"):
        ref = Ref(name, str(number))
        yield from ((ref, which) for which in (TRAINING, SAMPLE) if has_rows(registry, ref, which))
