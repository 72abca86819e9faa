"""The labels that feedback has declared new, and the rules for declaring one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import sqlalchemy as sa

from classmark.errors import ConflictError, InputError, LimitError
from classmark.feedback.items import Entry
from classmark.feedback.store.tables import DECLARED, items
from classmark.labels import MAX_LABELS, LabelSet, nearest
from classmark.tasks import labels_in_any
from classmark.texts import plain

_ALL = sa.select(items.c.label, items.c.parent).where(
    items.c.model == sa.bindparam("name"), DECLARED
)
_ONE = _ALL.where(items.c.label == sa.bindparam("label")).limit(1)


class Declarations:
    """One model's declared labels, for one transaction.

    Every item with a declared label repeats the declaration, so any one of them may be erased.
    """

    def __init__(self, connection: sa.Connection, model: str) -> None:
        self._connection, self._model = connection, model
        self._added: dict[str, str | None] = {}
        self._looked_up: dict[str, bool] = {}
        self._spellings: dict[LabelSet | None, dict[str, str]] = {}

    @contextmanager
    def all_or_none(self) -> Iterator[None]:
        """Takes back what is declared inside, if it raises."""
        before = dict(self._added)
        try:
            yield
        except Exception:
            self._added, self._spellings = before, {}
            raise

    def parent(self, label: str) -> str | None:
        return self._added.get(label) or self._stored.get(label)

    def admit(self, label: str, entry: Entry, labels: LabelSet | None) -> bool:
        """Checks one of an entry's labels, and says whether it is a declared one."""
        known = labels is not None and label in labels.index
        if label in self._added or (self._is_stored(label) if known else label in self._stored):
            if entry.parent not in (None, self.parent(label)):
                raise ConflictError("The label was declared under another parent. Use that one.")
            return True
        if known:
            return False
        if entry.new_label:
            self._declare(label, entry.parent, labels)
        elif labels:
            others = nearest(label, self._known(labels).values())
            raise InputError(
                f"The model has no such label. The nearest: {others}. "
                "To add a label, set new_label to true."
            )
        return entry.new_label

    def _declare(self, label: str, parent: str | None, labels: LabelSet | None) -> None:
        known = self._known(labels)
        if twin := known.get(plain(label)):
            raise InputError(f"The label differs from {twin!r} only in case or spacing. Use that.")
        if len(known) >= MAX_LABELS:
            raise LimitError(
                f"A model takes {MAX_LABELS:,} labels, and this would be one more. "
                "Check that the labels are not ids or texts."
            )
        if labels and parent is not None:
            if labels.depth == 1:
                raise InputError("The model's labels have no hierarchy. Leave parent out.")
            if parent not in labels.index:
                others = nearest(parent, labels.ids)
                raise InputError(f"The parent is not a label of the model. The nearest: {others}.")
        self._added[label] = parent
        self._spellings = {labels: known}
        known[plain(label)] = label

    def _known(self, labels: LabelSet | None) -> dict[str, str]:
        """The model's labels and the declared ones, by their plain form."""
        if labels not in self._spellings:
            every = (*self._added, *self._stored, *(labels.ids if labels else ()))
            self._spellings[labels] = {plain(label): label for label in every}
        return self._spellings[labels]

    def _is_stored(self, label: str) -> bool:
        """Asks the index for one label, which is all that most feedback needs."""
        if label not in self._looked_up:
            found = self._connection.execute(_ONE, {"name": self._model, "label": label})
            self._looked_up[label] = found.first() is not None
        return self._looked_up[label]

    @cached_property
    def _stored(self) -> dict[str, str | None]:
        """Each stored declaration's parent."""
        rows = self._connection.execute(_ALL.distinct(), {"name": self._model})
        return {label: row.parent for row in rows for label in labels_in_any(row.label)}
