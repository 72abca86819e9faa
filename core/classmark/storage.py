"""All that the registry needs of a place to keep files: get, list and create-if-absent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore

from classmark.errors import UnavailableError


class Storage:
    def __init__(self, location: str | Path) -> None:
        self.root = Path(location).expanduser().absolute()

    @cached_property
    def _store(self) -> LocalStore:
        return LocalStore(self.root)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(f"The registry at {self.root} failed: {cause}") from error

    def get(self, key: str) -> bytes | None:
        with self._reaching():
            try:
                return bytes(self._store.get(key).bytes()) if self.root.exists() else None
            except FileNotFoundError:
                return None

    def children(self, folder: str = "") -> list[str]:
        """The names of the files and folders directly in `folder`."""
        with self._reaching():
            if not self.root.exists():
                return []
            found = self._store.list_with_delimiter(folder or None)
        keys = [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        return [key.rpartition("/")[2] for key in keys]

    def create(self, key: str, data: bytes) -> bool:
        """Writes a file whole, unless it exists. Of racing writers, exactly one gets True."""
        with self._reaching():
            self.root.mkdir(parents=True, exist_ok=True)
            try:
                self._store.put(key, data, mode="create")
            except AlreadyExistsError:
                return False
        return True

    def delete(self, key: str) -> None:
        """Only pruning needs this."""
        with self._reaching(), suppress(FileNotFoundError):
            self._store.delete(key)

    def local_folder(self, folder: str) -> Path:
        return self.root / folder
