"""Connections, locks and migrations: all that differs between SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from classmark.errors import InputError, UnavailableError
from classmark.feedback.tables import REVISION, VERSION_TABLE
from classmark.settings import Settings

_LOCK_SECONDS = 30
_IN_MEMORY = "temp_store = MEMORY"
_DRIVERS = {
    "sqlite": "sqlite",
    **dict.fromkeys(["postgres", "postgresql", "postgresql+psycopg"], "postgresql+psycopg"),
}
# libpq's defaults wait for hours on a host that has gone. The URL can override these.
_LIBPQ = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}
# A replica that freezes while it holds the lock loses it. The lock's key spells "classmrk".
_POSTGRES_LOCK = f"""
    SELECT set_config('lock_timeout', '{_LOCK_SECONDS}s', true),
        set_config('idle_in_transaction_session_timeout', '{_LOCK_SECONDS}s', true),
        pg_advisory_xact_lock({int.from_bytes(b"classmrk")})
"""
_CONNECTION_FAULTS = (
    "password authentication failed",
    "no password supplied",
    "no pg_hba.conf entry",
    "does not exist",
    "Connection refused",
    "resolve host",
    "too many clients",
    "certificate",
)


class DatabaseError(UnavailableError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The feedback database is unavailable ({cause}). "
            "Check that it is running and has room, and try again."
        )


def _cause(error: BaseException) -> str:
    """Fixed words only. A driver's own message can quote a row, or part of the URL."""
    error = getattr(error, "orig", None) or error
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    known = (fault for fault in _CONNECTION_FAULTS if fault in str(error))
    return getattr(error, "sqlite_errorname", None) or next(known, type(error).__name__)


def _url(settings: Settings) -> sa.URL:
    if settings.database is None:
        return sa.URL.create("sqlite", database=str(settings.home / "feedback.db"))
    with suppress(ArgumentError, ValueError, KeyError):
        url = sa.make_url(settings.database.get_secret_value())
        url = url.set(drivername=_DRIVERS[url.drivername])
        if url.drivername != "sqlite":
            return url.set(query={**_LIBPQ, **url.query})
        if url.database not in (None, "", ":memory:"):
            return url
    raise InputError("CLASSMARK_DATABASE must be postgresql://USER@HOST/NAME or sqlite:///FILE.")


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database.writing` begins transactions itself.
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # Where two processes make this switch at once, SQLite refuses one without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    # Temporary files would hold the texts that a query sorts or compares.
    for pragma in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON", _IN_MEMORY):
        connection.execute(f"PRAGMA {pragma}")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": _LOCK_SECONDS})
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    try:
        # At this level a writer sees whatever was committed while it waited for the lock.
        return sa.create_engine(
            url, hide_parameters=True, pool_pre_ping=True, isolation_level="READ COMMITTED"
        )
    except ImportError:
        raise InputError("PostgreSQL needs a driver: pip install '.[postgres]'") from None


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.select(sa.table(VERSION_TABLE, sa.column("version_num"))))


def _migrate(connection: sa.Connection) -> None:
    from alembic import command, config, util

    configuration = config.Config(attributes={"connection": connection})
    configuration.set_main_option("script_location", "classmark.feedback:migrations")
    try:
        command.upgrade(configuration, "head")
    except util.CommandError:
        raise UnavailableError(
            "A newer release of classmark wrote the feedback database. Upgrade this one."
        ) from None


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._file = Path(url.database or "") if url.drivername == "sqlite" else None
        self._engine = _sqlite_engine(url) if self._file else _postgres_engine(url)
        self._current = False

    def close(self) -> None:
        self._engine.dispose()

    def exists(self) -> bool:
        try:
            if self._file:
                self._file.stat()
        except FileNotFoundError:
            return False
        except OSError as error:
            raise DatabaseError(_cause(error)) from None
        return True

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees one snapshot."""
        try:
            if not self._current:
                self._prepare()
            with self._engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, OSError) as error:
            self._current = False  # What comes back may be an empty database.
            raise DatabaseError(_cause(error)) from None

    @contextmanager
    def scanning(self) -> Iterator[sa.Connection]:
        """As `reading`, for queries that match rows by their text, which has no index."""
        with self.reading() as connection:
            if not self._file:
                # Just after an import its statistics say "a few rows", and it would try every pair.
                connection.exec_driver_sql("SET LOCAL enable_nestloop = off")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction. Writers take turns, so revisions are in the order of their commits."""
        with self.reading() as connection:
            self._lock(connection)
            yield connection
            connection.commit()

    def scrub(self) -> None:
        """Clears deleted rows from SQLite's files.

        `secure_delete` is not enough: a row that once moved between pages leaves a copy behind.
        """
        if self._file:
            with self.reading() as connection:
                # VACUUM copies the whole database, which may not fit in memory.
                connection.exec_driver_sql("PRAGMA temp_store = DEFAULT")
                try:
                    connection.exec_driver_sql("VACUUM")
                finally:
                    connection.exec_driver_sql(f"PRAGMA {_IN_MEMORY}")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise DatabaseError("another program is holding it open")

    def _lock(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self._file else _POSTGRES_LOCK)

    def _prepare(self) -> None:
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            # SQLite gives its other files this one's mode. An existing file is not opened,
            # because closing it would drop this process's locks.
            with suppress(FileExistsError):
                self._file.touch(0o600, exist_ok=False)
        with self._engine.connect() as connection:
            if _revision(connection) != REVISION:
                connection.rollback()
                self._lock(connection)
                if _revision(connection) != REVISION:
                    _migrate(connection)
                connection.commit()
        self._current = True
