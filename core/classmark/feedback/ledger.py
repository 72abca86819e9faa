"""Works out what submissions change in one model's feedback, and then writes it all at once."""

from collections import ChainMap
from collections.abc import Iterator, MutableMapping, Sequence
from datetime import UTC, datetime
from hashlib import blake2b

import sqlalchemy as sa

from classmark.errors import ConflictError, InputError
from classmark.feedback.items import (
    ANSWERED,
    MOST_CHARACTERS,
    MOST_IN_ANSWER,
    Entry,
    Item,
    Receipt,
    Submission,
)
from classmark.feedback.tables import DECLARED, ITEM_FIELDS, POOLED, items, models, select_items
from classmark.label_sets import members
from classmark.labels import LabelSet, nearest

# Well under either database's limit on a statement's parameters.
_IDS_AT_ONCE = 5_000
_MODEL = items.c.model == sa.bindparam("name")
_IDS = items.c.id.in_(sa.bindparam("ids", expanding=True))
_COUNTERS = models.c.model == sa.bindparam("name")
_FIND, _DROP = select_items.where(_MODEL, _IDS), items.delete().where(_MODEL, _IDS)
_READ_COUNTERS = sa.select(models.c.revision, models.c.pooled).where(_COUNTERS)
_WRITE_COUNTERS = models.update().where(_COUNTERS)
_PARENT = (
    sa.select(items.c.parent)
    .where(_MODEL, DECLARED, items.c.label == sa.bindparam("label"))
    .limit(1)
)

Parents = MutableMapping[str, str | None]


def identify(model: str, entry: Entry) -> str:
    """A missing id is derived, so that a retry is stored once."""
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
        roomy = name == "label" and task in ANSWERED
        if len(getattr(entry, name) or "") > (most := MOST_IN_ANSWER if roomy else MOST_CHARACTERS):
            raise InputError(f"The {name} is over {most:,} characters. Shorten it.")


class Ledger:
    """Lives for one transaction, under the writers' lock."""

    def __init__(self, connection: sa.Connection, model: str, ids: Sequence[str]) -> None:
        self._connection, self._model = connection, model
        self._now = datetime.now(UTC)
        found = (connection.execute(_FIND, part) for part in self._in_parts(ids))
        self._stored = {row.id: Item(*row) for rows in found for row in rows}
        self._written: dict[str, Item] = {}
        self._parents: Parents = {}  # Of the labels that have been declared new.
        self._looked_up: dict[str, sa.Row[str | None] | None] = {}
        counters = connection.execute(_READ_COUNTERS, {"name": model}).first()
        self._first = counters is None
        self._revision: int = counters.revision if counters else 0
        self._pooled: int = counters.pooled if counters else 0

    def enter(self, submission: Submission, ids: list[str]) -> Receipt:
        """Takes every entry, or raises and takes none."""
        written: dict[str, Item] = {}
        parents: Parents = ChainMap({}, self._parents)
        for at, (key, entry) in enumerate(zip(ids, submission.entries, strict=True)):
            old = written.get(key) or self._written.get(key) or self._stored.get(key)
            try:
                item = self._revise(key, entry, old, submission, parents)
            except (InputError, ConflictError) as error:
                place = f"Row {submission.rows[at]}" if submission.rows else f"Item {at}"
                raise type(error)(f"{place}: {error} Nothing was stored.") from None
            if item:
                written[key] = item
        # A batch that holds both a label and its correction changes nothing the second time.
        changed = [item for item in written.values() if self._differs(item)]
        self._written.update((item.id, item) for item in changed)
        self._parents.update(parents)
        return Receipt(ids, changed)

    def write(self, max_pool: int) -> None:
        if not self._written:
            return
        execute, name = self._connection.execute, self._model
        replaced = [self._stored[key] for key in self._written if key in self._stored]
        for part in self._in_parts([item.id for item in replaced]):
            execute(_DROP, part)
        new = self._written.values()
        rows = [{"model": name, **{f: getattr(item, f) for f in ITEM_FIELDS}} for item in new]
        execute(items.insert(), rows)
        pooled = self._pooled + sum(item.label is None for item in new)
        pooled -= sum(item.label is None for item in replaced)
        if pooled > max_pool:
            pool = (items.c.model == name, POOLED)
            oldest = sa.select(items.c.revision).where(*pool).order_by(items.c.revision)
            last = oldest.offset(pooled - max_pool - 1).limit(1).scalar_subquery()
            pooled -= execute(items.delete().where(*pool, items.c.revision <= last)).rowcount
        counters = {"revision": self._revision, "pooled": pooled}
        if self._first:
            execute(models.insert(), {"model": name, **counters})
        else:
            execute(_WRITE_COUNTERS, {"name": name, **counters})

    def _in_parts(self, ids: Sequence[str]) -> Iterator[dict[str, object]]:
        for at in range(0, len(ids), _IDS_AT_ONCE):
            yield {"name": self._model, "ids": ids[at : at + _IDS_AT_ONCE]}

    def _differs(self, item: Item) -> bool:
        old = self._written.get(item.id) or self._stored.get(item.id)
        return old is None or old.label != item.label

    def _revise(
        self, key: str, entry: Entry, old: Item | None, submission: Submission, parents: Parents
    ) -> Item | None:
        """The item that an entry makes, or None if it changes nothing."""
        _check(entry, submission.task)
        if old and old.text != entry.text:
            raise ConflictError("Its id belongs to another text. Use a new id, or delete that one.")
        named = [] if entry.label is None else [entry.label]
        if submission.task in ANSWERED and entry.label is not None:
            named = members(entry.label, submission.labels.index if submission.labels else ())
        new_label = any([self._is_new(label, entry, submission.labels, parents) for label in named])  # noqa: C419
        if new_label and len(entry.label or "") > MOST_CHARACTERS:  # It goes into an index.
            raise InputError(f"With a new label, an answer takes {MOST_CHARACTERS} characters.")
        if old and entry.label in (None, old.label):
            return None
        self._revision += 1
        return Item(
            id=key,
            text=entry.text,
            label=entry.label,
            source=entry.source or (old.source if old else ""),
            version=entry.version or (old.version if old else None),
            new_label=new_label,
            parent=parents.get(entry.label or ""),
            revision=self._revision,
            time=entry.time or self._now,
            set_aside=entry.set_aside,
        )

    def _declared(self, label: str, parents: Parents) -> bool:
        if label not in self._looked_up:
            found = self._connection.execute(_PARENT, {"name": self._model, "label": label})
            self._looked_up[label] = found.first()
        if row := self._looked_up[label]:
            parents[label] = row.parent
        return label in parents

    def _is_new(self, label: str, entry: Entry, labels: LabelSet | None, parents: Parents) -> bool:
        """Every item with a declared label repeats the declaration, so any one may be erased."""
        if self._declared(label, parents):
            if entry.parent not in (None, parents[label]):
                raise ConflictError("The label was declared under another parent. Use that one.")
            return True
        if labels and label in labels.index:
            return False
        if not entry.new_label:
            if labels:
                raise InputError(
                    f"The model has no such label. The nearest: {self._nearest(label, labels)}. "
                    "To add a label, set new_label to true."
                )
            return False
        parent = entry.parent
        if labels and parent is not None:
            if labels.depth == 1:
                raise InputError("The model's labels have no hierarchy. Leave parent out.")
            if parent not in labels.index:
                known = nearest(parent, labels.ids)
                raise InputError(f"The parent is not a label of the model. The nearest: {known}.")
        parents[label] = parent
        return True

    def _nearest(self, label: str, labels: LabelSet) -> str:
        declared = sa.select(items.c.label).where(_MODEL, DECLARED).distinct()
        others = self._connection.scalars(declared, {"name": self._model})
        return nearest(label, dict.fromkeys([*labels.ids, *others]))
