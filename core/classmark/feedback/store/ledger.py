"""Works out what submissions change in one model's feedback, and then writes it all at once."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import blake2b

import sqlalchemy as sa

from classmark.errors import ConflictError, InputError
from classmark.feedback.items import (
    MAX_CHARACTERS,
    MAX_IN_ANSWER,
    Entry,
    Item,
    Receipt,
    Submission,
    microseconds,
)
from classmark.feedback.store.declarations import Declarations
from classmark.feedback.store.tables import (
    ITEM_FIELDS,
    POOLED,
    identities,
    in_parts,
    items,
    models,
    select_items,
)
from classmark.labels import OUT_OF_SCOPE
from classmark.tasks import TASKS

_MODEL = items.c.model == sa.bindparam("name")
_IDS = items.c.id.in_(sa.bindparam("ids", expanding=True))
_COUNTERS = models.c.model == sa.bindparam("name")
_FIND, _DROP = select_items.where(_MODEL, _IDS), items.delete().where(_MODEL, _IDS)
_READ_COUNTERS = sa.select(models.c.revision, models.c.pooled).where(_COUNTERS)
_WRITE_COUNTERS = models.update().where(_COUNTERS)


def identify(model: str, entry: Entry) -> str:
    """Returns an entry's id, or else derives one, so that a retry is stored once."""
    if entry.id:
        return entry.id
    whole = f"{len(model)} {len(entry.source)} {model}{entry.source}{entry.text}"
    return blake2b(whole.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def _check(entry: Entry, task: str) -> None:
    if not entry.text.strip():
        raise InputError("The text is blank. Leave the item out.")
    if entry.label is not None and not entry.label.strip():
        raise InputError("The label is blank. For the pool, leave the label out.")
    if entry.new_label and entry.label is None:
        raise InputError("new_label needs a label.")
    if entry.parent is not None and not entry.new_label:
        raise InputError("parent goes only with new_label.")
    for name in ("id", "label", "source", "version", "parent"):
        roomy = name == "label" and TASKS[task].stored_as is not str
        if len(getattr(entry, name) or "") > (most := MAX_IN_ANSWER if roomy else MAX_CHARACTERS):
            raise InputError(f"The {name} is over {most:,} characters. Shorten it.")


class Ledger:
    """One transaction's changes to a model's feedback. It needs the writers' lock."""

    def __init__(self, connection: sa.Connection, model: str, ids: Sequence[str]) -> None:
        self._connection, self._model = connection, model
        self._now = datetime.now(UTC)
        found = (connection.execute(_FIND, part) for part in self._in_parts(ids))
        self._stored = {row.id: Item(*row) for rows in found for row in rows}
        self._written: dict[str, Item] = {}
        self._declarations = Declarations(connection, model)
        counters = connection.execute(_READ_COUNTERS, {"name": model}).first()
        self._first = counters is None
        self._revision: int = counters.revision if counters else 0
        self._last_stored = self._revision
        self._pooled: int = counters.pooled if counters else 0

    def enter(self, submission: Submission, ids: list[str]) -> Receipt:
        """Takes every entry, or raises and takes none."""
        written: dict[str, Item] = {}
        with self._declarations.all_or_none():
            for at, (key, entry) in enumerate(zip(ids, submission.entries, strict=True)):
                try:
                    item = self._revise(key, entry, written.get(key) or self._old(key), submission)
                except (InputError, ConflictError) as error:
                    place = f"Row {submission.rows[at]}" if submission.rows else f"Item {at}"
                    raise type(error)(f"{place}: {error} Nothing was stored.") from None
                if item:
                    written[key] = item
        changed = []
        for key, item in written.items():
            old = self._old(key)
            if old and old.label == item.label:
                # It is stored once. The new revision lifts the hold of a rollback or a refusal.
                item = replace(old, revision=item.revision)
            else:
                changed.append(item)
            self._written[key] = item
        return Receipt(ids, changed)

    def renew(self, ids: Sequence[str]) -> None:
        """Gives stored items a new revision, as if they had been sent again."""
        for old in filter(None, map(self._old, ids)):
            self._written[old.id] = replace(old, revision=self.next_revision())

    def next_revision(self, at_least: int = 0) -> int:
        self._revision = max(self._revision + 1, microseconds(self._now), at_least)
        return self._revision

    def write(self, max_pool: int, unpooled: int = 0) -> None:
        """Stores the changes and trims the pool, from which `unpooled` items were erased."""
        if self._revision == self._last_stored:
            return
        execute, name = self._connection.execute, self._model
        replaced = [self._stored[key] for key in self._written if key in self._stored]
        for part in self._in_parts([item.id for item in replaced]):
            execute(_DROP, part)
        new = self._written.values()
        rows = [{"model": name, **{f: getattr(item, f) for f in ITEM_FIELDS}} for item in new]
        if rows:
            execute(items.insert(), rows)
        pooled = self._pooled - unpooled + sum(item.label is None for item in new)
        pooled -= sum(item.label is None for item in replaced)
        if pooled > max_pool:
            pool = (items.c.model == name, POOLED)
            oldest = sa.select(items.c.revision).where(*pool).order_by(items.c.revision)
            last = oldest.offset(pooled - max_pool - 1).limit(1).scalar_subquery()
            pooled -= execute(items.delete().where(*pool, items.c.revision <= last)).rowcount
        counters = {"revision": self._revision, "pooled": pooled}
        if self._first:
            execute(models.insert(), {"model": name, **counters})
            execute(identities.insert(), {"model": name, "identity": secrets.token_hex(8)})
        else:
            execute(_WRITE_COUNTERS, {"name": name, **counters})

    def _in_parts(self, ids: Sequence[str]) -> Iterator[dict[str, object]]:
        return ({"name": self._model, "ids": part} for part in in_parts(ids))

    def _old(self, key: str) -> Item | None:
        return self._written.get(key) or self._stored.get(key)

    def _revise(
        self, key: str, entry: Entry, old: Item | None, submission: Submission
    ) -> Item | None:
        """The item that an entry makes, or None if it changes nothing."""
        _check(entry, submission.task)
        if old and old.text != entry.text:
            raise ConflictError("Its id belongs to another text. Use a new id, or delete that one.")
        if old and entry.label is None:
            return None
        if entry.revision is None:
            new_label = self._declares(entry, submission)
            parent = self._declarations.parent(entry.label or "") if new_label else None
            revision = self.next_revision()
        elif old and old.label is not None and old.revision >= entry.revision:
            return None
        else:  # A copy is taken as it was stored, whatever labels the model has today.
            new_label, parent, revision = entry.new_label, entry.parent, entry.revision
            self.next_revision(revision)
        return Item(
            id=key,
            text=entry.text,
            label=entry.label,
            source=entry.source or (old.source if old else ""),
            version=entry.version or (old.version if old else None),
            new_label=new_label,
            parent=parent,
            revision=revision,
            time=entry.time or self._now,
            set_aside=entry.set_aside,
        )

    def _declares(self, entry: Entry, submission: Submission) -> bool:
        """Checks an entry's labels, and says whether any of them was declared new."""
        if entry.label is None or (entry.label == OUT_OF_SCOPE and submission.task == "label"):
            return False
        labels = submission.labels
        named = TASKS[submission.task].labels_in(entry.label, labels.index if labels else ())
        declared = [self._declarations.admit(label, entry, labels) for label in named]
        if any(declared) and len(entry.label) > MAX_CHARACTERS:  # It goes into an index.
            raise InputError(f"With a new label, an answer takes {MAX_CHARACTERS} characters.")
        return any(declared)
