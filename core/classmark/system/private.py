"""Makes files and folders that other users cannot read, whatever the umask."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def make_folder(path: Path, shared_like: Path | None = None) -> None:
    """Makes a private folder and its missing parents. An existing folder is left unchanged.

    If `shared_like` is given, its group gets the same access to the new folder as it has there.
    """
    if not path.parent.exists():
        make_folder(path.parent, shared_like)
    if not path.exists():
        with suppress(FileExistsError):
            path.mkdir(0o700)
            set_access(path, shared_like)


def make_file(path: Path, shared_like: Path | None = None) -> None:
    """Makes an empty file, as `make_folder` makes a folder.

    A file that exists is not opened, because closing it would drop this process's SQLite locks.
    """
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
        set_access(path, shared_like)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """Makes an empty private file, which is removed afterwards unless it has been renamed."""
    descriptor, name = tempfile.mkstemp(".part", ".classmark-", folder)
    os.close(descriptor)
    draft = Path(name)
    try:
        set_access(draft)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def set_access(path: Path, shared_like: Path | None = None) -> None:
    """Restricts a new file or folder to its owner, and to the group of `shared_like`.

    When run as root, hands it to the owner of `shared_like` or of its folder, so they can use it.
    """
    if sys.platform == "win32":  # A folder's access list is inherited.
        return
    model = (shared_like or path.parent).stat()
    mode = stat.S_IRWXU
    if os.geteuid() == 0:
        with suppress(OSError):  # A container's root may lack the right.
            os.chown(path, model.st_uid, -1, follow_symlinks=False)
    if shared_like and model.st_mode & stat.S_IRWXG:
        with suppress(OSError):  # This user may not be a member, and then no group gets access.
            os.chown(path, -1, model.st_gid, follow_symlinks=False)
            mode |= model.st_mode & (stat.S_IRWXG | stat.S_ISGID)
    with suppress(PermissionError):  # Some file systems have no modes.
        path.chmod(mode if path.is_dir() else mode & 0o660)


def close_to_others(path: Path) -> None:
    """Takes away the access of users outside its group, if this user owns the file or folder."""
    if sys.platform == "win32":
        return
    with suppress(OSError):
        found = path.lstat()
        if found.st_mode & stat.S_IRWXO and found.st_uid == os.geteuid() and not path.is_symlink():
            path.chmod(stat.S_IMODE(found.st_mode) & ~stat.S_IRWXO)


def flush(path: Path) -> None:
    """Makes a file's contents, or a folder's names, survive a power cut."""
    folder = path.is_dir()
    if folder and sys.platform == "win32":
        return
    descriptor = os.open(path, os.O_RDONLY if folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
