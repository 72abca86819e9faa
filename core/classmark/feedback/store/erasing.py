"""The steps of an erasure. They run in one transaction, under the writers' lock."""

from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa

from classmark.feedback.items import Item
from classmark.feedback.store.tables import POOLED, erasures, in_parts, items, models, select_items


def delete_items(connection: sa.Connection, model: str, ids: Iterable[str]) -> list[Item]:
    """Deletes items, notes that the files need scrubbing, and returns what was there."""
    deletion = (
        items.delete().where(items.c.model == model).returning(*select_items.selected_columns)
    )
    found = [
        Item(*row)
        for part in in_parts(ids)
        for row in connection.execute(deletion.where(items.c.id.in_(part))).all()
    ]
    if found:
        counters = models.update().where(models.c.model == model)
        connection.execute(counters.values(erased=models.c.erased + 1))
    return found


def pooled_copies(connection: sa.Connection, model: str, texts: Collection[str]) -> list[str]:
    """The ids of the pool's items that have one of these texts."""
    pool = sa.select(items.c.id).where(items.c.model == model, POOLED)
    queries = (pool.where(items.c.text.in_(part)) for part in in_parts(texts))
    return [key for query in queries for key in connection.scalars(query)]


def record_erasures(connection: sa.Connection, model: str, revisions: Mapping[str, int]) -> None:
    """Stores the revision at which each fingerprint's item was erased."""
    earlier = erasures.delete().where(erasures.c.model == model)
    for part in in_parts(revisions):
        connection.execute(earlier.where(erasures.c.fingerprint.in_(part)))
        rows = [{"model": model, "fingerprint": key, "revision": revisions[key]} for key in part]
        connection.execute(erasures.insert(), rows)
