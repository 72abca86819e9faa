"""Connections, locks and migrations: all that differs between SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from classmark.errors import InputError, NotFoundError, UnavailableError
from classmark.feedback.store import sqlite_file
from classmark.feedback.store.sqlite_file import IN_MEMORY, LOCK_SECONDS
from classmark.feedback.store.tables import REVISION, VERSION_TABLE
from classmark.settings import Settings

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
    SELECT set_config('lock_timeout', '{LOCK_SECONDS}s', true),
        set_config('idle_in_transaction_session_timeout', '{LOCK_SECONDS}s', true),
        pg_advisory_xact_lock({int.from_bytes(b"classmrk")})
"""
_READ_ONLY = "25006"  # SQLSTATE read_only_sql_transaction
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
    """Names a failure in fixed words, since a driver's message can quote a row or the URL."""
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


def _sqlite_engine(file: Path) -> sa.Engine:
    connect = partial(sqlite_file.Connection, file)
    return sa.create_engine(
        "sqlite://", creator=connect, poolclass=sa.NullPool, hide_parameters=True
    )


def _reconnect_if_read_only(context: sa.engine.ExceptionContext) -> None:
    """Drops the pool's connections after a failover, when they lead to what is now a standby."""
    if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY:
        context.is_disconnect = True


def _postgres_engine(url: sa.URL) -> sa.Engine:
    try:
        engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=True,
            # At this level a writer sees whatever was committed while it waited for the lock.
            isolation_level="READ COMMITTED",
            # Behind a pooler, the next transaction may run in a session that has prepared nothing.
            connect_args={"prepare_threshold": None},
        )
    except ImportError:
        raise InputError("PostgreSQL needs a driver: pip install '.[postgres]'") from None
    sa.event.listen(engine, "handle_error", _reconnect_if_read_only)
    return engine


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.select(sa.table(VERSION_TABLE, sa.column("version_num"))))


def migrate(connection: sa.Connection) -> None:
    """Creates the tables, or brings them up to date, in the caller's transaction."""
    from alembic import command, config, util

    configuration = config.Config(attributes={"connection": connection})
    configuration.set_main_option("script_location", "classmark.feedback.store:migrations")
    try:
        command.upgrade(configuration, "head")
    except util.CommandError:
        raise UnavailableError(
            "A newer release of classmark wrote the feedback database. Upgrade this one."
        ) from None


def _check_files(connection: sa.Connection) -> None:
    if isinstance(driver := connection.connection.dbapi_connection, sqlite_file.Connection):
        driver.check()


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._file = Path(url.database or "") if url.drivername == "sqlite" else None
        self._engine = _sqlite_engine(self._file) if self._file else _postgres_engine(url)
        self._current = False
        self._keeping = False
        self._kept: sa.Connection | None = None

    @contextmanager
    def burst(self) -> Iterator[None]:
        """Keeps SQLite's connection between uses, which must all be on this thread.

        Opening and closing one takes as long as a commit.
        """
        self._keeping = self._file is not None
        try:
            yield
        finally:
            self._keeping = False
            if self._kept:
                self._let_go()

    def close(self) -> None:
        self._engine.dispose()

    def files(self) -> list[Path]:
        """The paths that SQLite uses for this database. PostgreSQL has none."""
        return sqlite_file.files_of(self._file.resolve()) if self._file else []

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
        with self._connected() as connection:
            self._prepare(connection)
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection on which all statements see the same snapshot. It creates no database."""
        missing = NotFoundError(
            f"There is no feedback database at {self._file or 'that address'}. "
            "Check CLASSMARK_HOME and CLASSMARK_DATABASE."
        )
        if not self.exists():
            raise missing
        with self._connected() as connection:
            if _revision(connection) is None:
                raise missing
            self._prepare(connection)
            connection.rollback()
            connection.exec_driver_sql(
                "BEGIN" if self._file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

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
                    connection.exec_driver_sql(f"PRAGMA {IN_MEMORY}")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise DatabaseError("another program is holding it open")

    def _lock(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self._file else _POSTGRES_LOCK)

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self._connection() as connection:
                yield connection
                _check_files(connection)
        except (SQLAlchemyError, OSError) as error:
            self._let_go()
            raise DatabaseError(_cause(error)) from None

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        if not self._keeping:
            with self._engine.connect() as connection:
                yield connection
            return
        if self._kept:
            try:
                _check_files(self._kept)
            except OSError:
                self._let_go()
        self._kept = self._kept or self._engine.connect()
        try:
            yield self._kept
        finally:
            self._kept.rollback()

    def _let_go(self) -> None:
        self._current = False  # The next connection may find another database.
        kept, self._kept = self._kept, None
        if kept:
            kept.close()

    def _prepare(self, connection: sa.Connection) -> None:
        if self._current:
            return
        if _revision(connection) != REVISION:
            connection.rollback()
            self._lock(connection)
            if _revision(connection) != REVISION:
                migrate(connection)
        connection.commit()
        self._current = not self._file or self._keeping  # A new connection may find another file.
