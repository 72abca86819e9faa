"""Copies the whole feedback store, from either database, to a SQLite file."""

import os
import sqlite3
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from classmark.errors import InputError
from classmark.feedback.store.database import Database, migrate
from classmark.feedback.store.tables import metadata
from classmark.settings import Settings
from classmark.system import private

_ROWS_AT_ONCE = 1_000

Batch = tuple[sa.Table, list[dict[str, Any]]]


def back_up(settings: Settings, output: Path) -> dict[str, int]:
    """Writes one snapshot of every table to `output`, whole or not at all. Returns rows by table.

    The copy uses no write-ahead log, which is how a log left beside it is known to be stale.
    """
    target = Path(os.path.realpath(output))
    try:
        with closing(Database(settings)) as database:
            _check_target(target, database.files())
            with private.draft_in(target.parent) as draft, closing(_read(database)) as batches:
                counts = _write(draft, batches)
                private.flush(draft)
                draft.replace(target)
        private.flush(target.parent)
    except (OSError, SQLAlchemyError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "orig", "an error in SQLite")
        raise InputError(
            f"Cannot write {output}: {cause}. "
            "Check that its folder exists, is writable and has room."
        ) from None
    return counts


def _check_target(target: Path, live: list[Path]) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is a folder or a device. Give the path of a file.")
    for file in live:
        if target == file or (target.exists() and file.exists() and target.samefile(file)):
            raise InputError(f"{target} is part of the live database. Choose another output.")


def _read(database: Database) -> Generator[Batch, None, None]:
    with database.snapshot() as connection:
        for table in metadata.sorted_tables:
            query = table.select().execution_options(yield_per=_ROWS_AT_ONCE)
            with connection.execute(query) as result:
                for rows in result.mappings().partitions():
                    yield table, [dict(row) for row in rows]


def _write(file: Path, batches: Iterable[Batch]) -> dict[str, int]:
    counts = dict.fromkeys(metadata.tables, 0)
    engine = sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(file), poolclass=sa.NullPool
    )
    with engine.begin() as connection:
        # A draft that fails is thrown away, so it needs no journal on disk.
        connection.exec_driver_sql("PRAGMA journal_mode = MEMORY")
        connection.exec_driver_sql("BEGIN")
        migrate(connection)
        for table in metadata.sorted_tables:  # A migration may have put rows of its own there.
            connection.execute(table.delete())
        for table, rows in batches:
            connection.execute(table.insert(), rows)
            counts[table.name] += len(rows)
    return counts
