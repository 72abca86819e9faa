"""The feedback store. Each method returns only once its change is durable."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import sqlalchemy as sa

from classmark.errors import ClassmarkError, ConflictError, InputError
from classmark.feedback.items import Item, Receipt, Selection, Submission, Tally
from classmark.feedback.provenance import Provenance, Snapshot, fingerprint
from classmark.feedback.store.database import Database
from classmark.feedback.store.erasing import delete_items, pooled_copies, record_erasures
from classmark.feedback.store.ledger import Ledger, identify
from classmark.feedback.store.tables import (
    POOLED,
    erasures,
    identities,
    items,
    leases,
    models,
    select_items,
)
from classmark.settings import Settings

if TYPE_CHECKING:
    from classmark.feedback.review import ReviewSlot

_LEASE = timedelta(minutes=30)


def _active(model: str) -> sa.ColumnElement[bool]:
    return (items.c.model == model) & ~items.c.set_aside


def _selected(model: str, selection: Selection) -> list[sa.ColumnElement[bool]]:
    conditions = [items.c.model == model]
    if selection.source is not None:
        conditions.append(items.c.source == selection.source)
    if selection.since:
        conditions.append(items.c.time >= selection.since)
    if selection.until:
        conditions.append(items.c.time < selection.until)
    return conditions


class Store:
    def __init__(self, settings: Settings) -> None:
        self._database = Database(settings)
        self._max_pool = settings.max_pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def burst(self) -> AbstractContextManager[None]:
        """Makes a run of calls from one thread quicker."""
        return self._database.burst()

    def items(self, model: str, *, with_set_aside: bool = False) -> list[Item]:
        """Returns a model's items and its pool, in the order in which they were last sent."""
        wanted = items.c.model == model if with_set_aside else _active(model)
        return self._items(select_items.where(wanted))

    def snapshot(self, model: str) -> Snapshot:
        # Items are read first, so that whatever is erased meanwhile is known to have been.
        found = self.items(model, with_set_aside=True)
        provenance = self.provenance(model)
        kept = [item for item in found if not provenance.erased(item.id, item.revision)]
        return Snapshot(kept, provenance)

    def provenance(self, model: str) -> Provenance:
        named = sa.select(identities.c.identity).where(identities.c.model == model)
        erased = sa.select(erasures.c.fingerprint, erasures.c.revision)
        return Provenance(
            frozenset(row[0] for row in self._rows(named)),
            dict(self._rows(erased.where(erasures.c.model == model))),
        )

    def latest_labelled(self, model: str, count: int) -> list[Item]:
        labelled = select_items.where(_active(model), ~POOLED)
        return self._items(labelled.order_by(items.c.revision.desc()).limit(count))

    def copies(self, model: str, newest: int, ids: Sequence[str]) -> list[Item]:
        """Every item, labelled or not, with the text of one of `ids` or of the pool's `newest`."""
        pool = sa.select(items.c.text).where(_active(model), POOLED).correlate(None)
        recent = pool.order_by(items.c.revision.desc()).limit(newest).subquery()
        texts = sa.union_all(recent.select(), pool.where(items.c.id.in_(ids)))
        return self._items(select_items.where(_active(model), items.c.text.in_(texts)))

    def pooled(self, model: str) -> int:
        """Counts the items without a label, even where another item labels their text."""
        return self._count(sa.select(items.c.revision).where(_active(model), POOLED))

    def tally(self, model: str) -> Tally:
        texts = sa.select(items.c.text).where(_active(model))
        aside = sa.select(items.c.revision).where(items.c.model == model, items.c.set_aside)
        labelled = texts.where(~POOLED)
        return Tally(*map(self._count, (labelled, texts.where(POOLED).except_(labelled), aside)))

    def _rows(self, query: sa.Executable) -> Sequence[Any]:
        if not self._database.exists():
            return []
        with self._database.scanning() as connection:
            return connection.execute(query).all()

    def _items(self, query: sa.Executable) -> list[Item]:
        return sorted((Item(*row) for row in self._rows(query)), key=lambda item: item.revision)

    def _count(self, query: sa.SelectBase) -> int:
        rows = self._rows(sa.select(sa.func.count()).select_from(query.subquery()))
        return rows[0][0] if rows else 0

    def add(self, submission: Submission) -> Receipt:
        (outcome,) = self.add_together([submission])
        if isinstance(outcome, ClassmarkError):
            raise outcome
        return outcome

    def add_together(self, submissions: Sequence[Submission]) -> list[Receipt | ClassmarkError]:
        """Stores submissions in one commit. One that is refused leaves the others alone."""
        ids = [[identify(each.model, entry) for entry in each.entries] for each in submissions]
        wanted: dict[str, list[str]] = defaultdict(list)
        for submission, keys in zip(submissions, ids, strict=True):
            wanted[submission.model] += keys
        outcomes: list[Receipt | ClassmarkError] = []
        with self._database.writing() as connection:
            ledgers = {model: Ledger(connection, model, keys) for model, keys in wanted.items()}
            for submission, keys in zip(submissions, ids, strict=True):
                try:
                    outcomes.append(ledgers[submission.model].enter(submission, keys))
                except (InputError, ConflictError) as error:
                    outcomes.append(error)
            for ledger in ledgers.values():
                ledger.write(self._max_pool)
        return outcomes

    def merge(self, submission: Submission, provenance: Provenance) -> Receipt:
        """As `add`, for an export: what its store erased is erased here, and stays erased."""
        model, here = submission.model, self.provenance(submission.model)
        unapplied = {
            key: revision
            for key, revision in provenance.erasures.items()
            if revision > here.erasures.get(key, 0)
        }
        both = Provenance(erasures={**here.erasures, **unapplied})
        keys = [identify(model, entry) for entry in submission.entries]
        kept = [
            at
            for at, entry in enumerate(submission.entries)
            if entry.revision is None or not both.erased(keys[at], entry.revision)
        ]
        submission = replace(
            submission,
            entries=[submission.entries[at] for at in kept],
            rows=submission.rows and [submission.rows[at] for at in kept],
        )
        with self._database.writing() as connection:
            stored = sa.select(items.c.id, items.c.revision).where(items.c.model == model)
            rows = connection.execute(stored).all() if unapplied else []
            gone = delete_items(connection, model, [row.id for row in rows if both.erased(*row)])
            record_erasures(connection, model, unapplied)
            ledger = Ledger(connection, model, keys)
            ledger.next_revision(max(unapplied.values(), default=0))
            receipt = ledger.enter(submission, [keys[at] for at in kept])
            ledger.write(self._max_pool, sum(item.label is None for item in gone))
            for identity in provenance.identities - here.identities:
                connection.execute(identities.insert(), {"model": model, "identity": identity})
        self._scrub(model)
        return Receipt(keys, receipt.written)

    def erase(self, model: str, ids: Sequence[str], keep_pool: bool = False) -> list[str]:
        """Erases items, and their texts' copies in the pool. Returns the ids that were there."""
        if not self._database.exists():
            return []
        with self._database.writing() as connection:
            found = delete_items(connection, model, ids)
            texts = set() if keep_pool else {item.text for item in found}
            copies = pooled_copies(connection, model, texts)
            if gone := found + delete_items(connection, model, copies):
                ledger = Ledger(connection, model, [])
                erased = dict.fromkeys((fingerprint(i.id) for i in gone), ledger.next_revision())
                record_erasures(connection, model, erased)
                ledger.write(self._max_pool, sum(item.label is None for item in gone))
        self._scrub(model)
        return [item.id for item in found]

    def _scrub(self, model: str) -> None:
        """Clears erased texts from the files, also where an earlier erasure was cut short."""
        mine = models.c.model == model
        owed = sa.select(models.c.erased).where(mine, models.c.erased > models.c.scrubbed)
        for (erased,) in self._rows(owed):
            self._database.scrub()
            with self._database.writing() as connection:
                connection.execute(models.update().where(mine).values(scrubbed=erased))

    def lease(
        self, model: str, coder: str, openings: Sequence["ReviewSlot"], count: int
    ) -> list[Item]:
        """Reserves for this coder the first `count` texts that still need one."""
        now, holders = datetime.now(UTC), defaultdict(set)
        mine = (leases.c.model == model) & (leases.c.coder == coder)
        with self._database.writing() as connection:
            connection.execute(leases.delete().where(leases.c.until < now))
            for row in connection.execute(leases.select().where(leases.c.model == model, ~mine)):
                holders[row.id].add(row.coder)
            free = (o.item for o in openings if len(o.coders | holders[o.item.id]) < o.seats)
            if handed := list(islice(free, count)):
                ids = [item.id for item in handed]
                connection.execute(leases.delete().where(mine, leases.c.id.in_(ids)))
                held = {"model": model, "coder": coder, "until": now + _LEASE}
                connection.execute(leases.insert(), [{**held, "id": key} for key in ids])
        return handed

    def set_aside(self, model: str, selection: Selection) -> int:
        """Hides items from `items`, and so from training. Returns how many it hid."""
        return self._mark(model, selection, True)

    def restore(self, model: str, selection: Selection) -> int:
        return self._mark(model, selection, False)

    def resend(self, model: str, selection: Selection, ids: Collection[str]) -> int:
        """Counts the selected items among `ids` as sent again now. Returns how many there were."""
        chosen = self._items(select_items.where(*_selected(model, selection)))
        if not (keys := [item.id for item in chosen if item.id in ids]):
            return 0
        with self._database.writing() as connection:
            ledger = Ledger(connection, model, keys)
            ledger.renew(keys)
            ledger.write(self._max_pool)
        return len(keys)

    def _mark(self, model: str, selection: Selection, aside: bool) -> int:
        if not self._database.exists():
            return 0
        update = items.update().where(*_selected(model, selection), items.c.set_aside != aside)
        with self._database.writing() as connection:
            return connection.execute(update.values(set_aside=aside)).rowcount
