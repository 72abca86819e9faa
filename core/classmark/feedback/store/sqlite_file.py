"""Connections to a SQLite file that may be removed, moved or replaced at any time.

SQLite pairs a file with its write-ahead log by name alone, and goes on writing to files that have
lost their names. So a connection lasts for one use or one burst of them, and the last one to close
empties the log into the file. At rest, the file is the whole database.

Connections that overlap must have the same files open. Each holds a shared lock on FILE-lock,
which lists those files. A newcomer that finds other files under their names waits until it is
alone. Connections open and close one at a time, under a lock on the folder.
"""

import errno
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from classmark.system import locks, private

LOCK_SECONDS = 30
# Temporary files would hold the texts that a query sorts or compares.
IN_MEMORY = "temp_store = MEMORY"
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    IN_MEMORY,
    "journal_mode = WAL",
    "schema_version",  # The first read opens the log.
)
# The header's byte that is 2 in a file that uses a log: sqlite.org/fileformat2.html
_WRITE_VERSION = slice(18, 19)


class _Identities(NamedTuple):
    """Which file has each of a database's names: its device and inode, or "" for none."""

    file: str = ""
    log: str = ""
    log_index: str = ""
    lock: str = ""


def files_of(path: Path) -> list[Path]:
    """The database's file, its log, the log's index and its lock file."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-lock")]


def _identity(file: Path | int) -> str:
    try:
        found = os.stat(file)  # noqa: PTH116
    except FileNotFoundError:
        return ""
    return f"{found.st_dev}:{found.st_ino}"


def _identities(path: Path) -> _Identities:
    return _Identities(*map(_identity, files_of(path)))


def _changed() -> OSError:
    return OSError(errno.ESTALE, "its files were removed or replaced")


def _wait_for(attempt: Callable[[], bool]) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            raise OSError(errno.EBUSY, "another program is holding it open")
        time.sleep(0.001)


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        locks.unlock(descriptor)  # A forked child would keep the lock.
        os.close(descriptor)


def _log_is_foreign(path: Path, listed: _Identities) -> bool:
    """Whether a log that a killed process left belongs to some other file than this one."""
    now = _identities(path)
    # In a copy of the whole folder every file is new, and the log still belongs.
    if (now.log, now.lock) == (listed.log, listed.lock) and now.file != listed.file:
        return True
    with path.open("rb") as file:
        return file.read(_WRITE_VERSION.stop)[_WRITE_VERSION] != b"\2"


def _remove_log(path: Path) -> None:
    for file in files_of(path)[1:3]:
        file.unlink(missing_ok=True)


class Connection(sqlite3.Connection):
    """A connection for one use. It makes the file if there is none."""

    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path))  # SQLite puts the log beside a link's target.
        self._held = ExitStack()
        if sys.platform == "win32":  # There, an open file cannot be removed or renamed.
            private.make_folder(self._path.parent)
            private.make_file(self._path)
            self._connect(_identity(self._path))
            self._files = _identities(self._path)
        else:
            _wait_for(self._join)

    def check(self) -> None:
        """Raises OSError unless a new connection would see what this one has committed."""
        if _identities(self._path) != self._files:
            raise _changed()

    def close(self) -> None:
        with self._held:
            if sys.platform != "win32":
                # The log keeps what was committed, and the next connection will empty it.
                with suppress(OSError, sqlite3.Error):
                    self._leave()
            super().close()

    def _connect(self, expected: str) -> None:
        address = f"{self._path.as_uri()}?mode=rw"
        # With no isolation level, the caller begins its own transactions.
        super().__init__(
            address, LOCK_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            # The first statement pairs the file with the log.
            if _identity(self._path) != expected:
                raise _changed()
            for pragma in _PRAGMAS:
                self.execute(f"PRAGMA {pragma}").fetchall()
        except BaseException:
            super().close()
            raise

    def _join(self) -> bool:
        """Connects, unless it must wait for other connections."""
        path = self._path
        lock = files_of(path)[-1]
        private.make_folder(path.parent)
        with ExitStack() as held:
            self._folder = held.enter_context(_opened(path.parent, os.O_RDONLY))
            if not locks.lock(self._folder):
                return False
            private.make_file(path)
            private.make_file(lock, shared_like=path)
            self._lock = held.enter_context(_opened(lock, os.O_RDWR))
            listed = _Identities(*os.pread(self._lock, 1024, 0).decode("latin-1").split()[:4])
            file = _identity(path)
            if alone := locks.lock(self._lock):
                if _identities(path).log and _log_is_foreign(path, listed):
                    _remove_log(path)
            elif _identities(path) != listed:
                return False
            locks.lock(self._lock, shared=True)
            self._connect(file)
            self._files = _identities(path)._replace(file=file, lock=_identity(self._lock))
            held.callback(super().close)
            if not all(self._files) or not (alone or self._files == listed):
                return False
            if alone:
                os.pwrite(self._lock, " ".join(self._files).ljust(200).encode(), 0)
            locks.unlock(self._folder)
            self._held = held.pop_all()
        return True

    def _leave(self) -> None:
        """If this is the last connection, leaves the whole database in its one file."""
        _wait_for(lambda: locks.lock(self._folder))
        if not locks.lock(self._lock):
            return
        # SQLite does this on closing too, but not for a file that has been moved.
        self.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        super().close()
        now = _identities(self._path)
        if now.lock == self._files.lock:  # Or else these names are another database's by now.
            if now.file != self._files.file:
                _remove_log(self._path)
            if not _identities(self._path).log:
                files_of(self._path)[-1].unlink()
