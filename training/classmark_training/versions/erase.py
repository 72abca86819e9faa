"""Finds and erases every stored text of a model that contains some words."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from classmark.errors import InputError
from classmark.feedback import Item
from classmark.feedback.erasures import follow_erasures, read_feedback
from classmark.feedback.records import record_in_weights
from classmark.promotion import check_store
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
    stored: int  # All the rows there.


@dataclass(frozen=True)
class Matches:
    name: str
    items: list[Item]
    stored: int  # All the items there.
    kept: list[RowMatches]
    # Versions that learnt texts which the pool has since dropped. Any of those may have matched.
    untraced: list[Ref]
    # Whether production was trained on rows that were not kept, and so cannot be searched.
    unsearched: bool


def find(registry: Registry, store: "Store", name: str, words: str) -> Matches:
    """Finds the texts that contain the words, whatever their case, spacing or Unicode form."""
    if not (wanted := _comparable(words)):
        raise InputError("--containing is blank, which would match every text. Give some words.")

    def holds(*texts: str) -> bool:
        return any(wanted in _comparable(text) for text in texts)

    check_store(registry, registry.resolve(name), snapshot := read_feedback(registry, store, name))
    items = [item for item in snapshot.items if holds(item.text)]
    kept = []
    for ref, which in _row_files(registry, name):
        stored = restore(registry, ref, which)
        if rows := [row for row in stored if holds(row.text, row.document)]:
            kept.append(RowMatches(ref, which, rows, len(stored)))
    untraced = [
        ref
        for ref in (Ref(name, version) for version in registry.versions(name))
        if not registry.withdrawn(ref)
        and any(
            label is None and id_ not in snapshot.by_id
            for id_, label in record_in_weights(registry, ref)
        )
    ]
    production = registry.manifest(registry.resolve(name))
    return Matches(
        name, items, len(snapshot.items), kept, untraced, not production.settings["keep_rows"]
    )


def erase(registry: Registry, store: "Store", matches: Matches) -> None:
    """Erases what `find` found and nothing else, and withdraws the versions that learnt it."""
    name = matches.name
    for ref in matches.untraced:
        registry.withdraw(ref)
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
    follow_erasures(registry, store, name)


def _comparable(text: str) -> str:
    return plain(unicodedata.normalize("NFKC", text))


def _row_files(registry: Registry, name: str) -> Iterator[tuple[Ref, str]]:
    """Lists the files of rows in every folder, even one that a killed job left unfinished."""
    for number in registry.numbers(f"{name}/versions"):
        ref = Ref(name, str(number))
        yield from ((ref, which) for which in (TRAINING, SAMPLE) if has_rows(registry, ref, which))
