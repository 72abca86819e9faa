"""The labels that callers report, and the pool of texts without one."""

from typing import TYPE_CHECKING

from classmark.feedback.items import Entry, Item, Receipt, Selection, Submission
from classmark.feedback.provenance import Snapshot
from classmark.settings import Settings

if TYPE_CHECKING:
    from classmark.feedback.store import Store

__all__ = ["Entry", "Item", "Receipt", "Selection", "Snapshot", "Submission", "open_store"]


def open_store(settings: Settings) -> "Store":
    """Opens the store, as a context manager. Only a write creates SQLite's file."""
    from classmark.feedback.store import Store

    return Store(settings)
