"""The feedback store. Each method returns only once its change is durable."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import sqlalchemy as sa

from classmark.errors import ClassmarkError, ConflictError, InputError
from classmark.feedback.database import Database
from classmark.feedback.items import Item, Receipt, Selection, Submission, Tally
from classmark.feedback.ledger import Ledger, identify
from classmark.feedback.tables import POOLED, items, leases, models, select_items
from classmark.settings import Settings

if TYPE_CHECKING:
    from classmark.feedback.review import Opening

_LEASE = timedelta(minutes=30)


def _active(model: str) -> sa.ColumnElement[bool]:
    return (items.c.model == model) & ~items.c.set_aside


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

    def items(self, model: str, *, with_set_aside: bool = False) -> list[Item]:
        """One snapshot, pool and all, in the order in which the items were last written."""
        wanted = items.c.model == model if with_set_aside else _active(model)
        return self._items(select_items.where(wanted))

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
        """The items without a label, though another item may give their text one."""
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
        """One commit for them all. A submission that is refused leaves the others alone."""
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

    def erase(self, model: str, ids: Sequence[str]) -> list[str]:
        """Erases items, and their texts' copies in the pool. Returns the ids that were there."""
        if not self._database.exists():
            return []
        counters = models.update().where(models.c.model == model)
        with self._database.writing() as connection:
            texts: dict[str, str] = {}
            pooled = 0
            for key in ids:
                erasure = items.delete().where(items.c.model == model, items.c.id == key)
                if row := connection.execute(erasure.returning(items.c.text, POOLED)).first():
                    texts[key] = row[0]
                    pooled += row[1]
            for text in set(texts.values()):
                copies = items.delete().where(items.c.model == model, POOLED, items.c.text == text)
                pooled += connection.execute(copies).rowcount
            if texts:
                connection.execute(
                    counters.values(pooled=models.c.pooled - pooled, erased=models.c.erased + 1)
                )
            # This also finds an earlier erasure that was cut short.
            owed = (models.c.model == model, models.c.erased > models.c.scrubbed)
            erased = connection.scalar(sa.select(models.c.erased).where(*owed))
        if erased:
            self._database.scrub()
            with self._database.writing() as connection:
                connection.execute(counters.values(scrubbed=erased))
        return list(texts)

    def lease(
        self, model: str, coder: str, openings: Sequence["Opening"], count: int
    ) -> list[Item]:
        """The first `count` texts with a seat free, which are then held for this coder."""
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

    def _mark(self, model: str, selection: Selection, aside: bool) -> int:
        if not self._database.exists():
            return 0
        update = items.update().where(items.c.model == model, items.c.set_aside != aside)
        if selection.source is not None:
            update = update.where(items.c.source == selection.source)
        if selection.since:
            update = update.where(items.c.time >= selection.since)
        if selection.until:
            update = update.where(items.c.time < selection.until)
        with self._database.writing() as connection:
            return connection.execute(update.values(set_aside=aside)).rowcount
