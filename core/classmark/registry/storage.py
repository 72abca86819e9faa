"""All that the registry needs of a folder or a bucket: get, list and create-if-absent."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from classmark.errors import InputError, UnavailableError
from classmark.system import private

_CACHED_VERSIONS = 24
# A worker polls the bucket, so an outage should be noticed soon, not retried for minutes.
_RETRIES: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
_CLIENT: Any = {"connect_timeout": "3s", "timeout": "120s"}
# An object's metadata, which names the call that stored it.
_WRITER = "classmark-writer"


class Storage:
    """A folder or a bucket of files that never change.

    What is written to a folder is private to its owner, and to its group if that has access to it.
    A bucket's versions are copied under `cache`, so that each is fetched once.
    """

    def __init__(self, location: str | Path, cache: Path) -> None:
        self._location, self._cache = str(location), cache
        scheme, remote, _ = self._location.partition("://")
        if remote and scheme != "s3":
            raise InputError("CLASSMARK_REGISTRY must be a folder, or s3://BUCKET/PREFIX.")
        self._root = None if remote else Path(location).expanduser().absolute()
        # Earlier releases left these open to all. A folder outside the home is its owner's to set.
        private.close_to_others(cache)
        if self._root and self._root == cache.absolute().with_name("registry"):
            private.close_to_others(self._root)

    @cached_property
    def _store(self) -> LocalStore | S3Store:
        if self._root:
            return LocalStore(self._root)
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        client: Any = {**_CLIENT, "allow_http": endpoint.startswith("http://")}
        return S3Store.from_url(
            self._location,
            client_options=client,
            retry_config=_RETRIES,
            credential_provider=_profile(),
        )

    @property
    def _absent(self) -> bool:
        """A folder is made by the first write. A bucket must exist."""
        return self._root is not None and not self._root.exists()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(f"The registry at {self._location} failed: {cause}") from error

    def get(self, key: str) -> bytes | None:
        with self._reaching():
            try:
                return None if self._absent else bytes(self._store.get(key).bytes())
            except FileNotFoundError:
                return None

    def children(self, folder: str = "") -> list[str]:
        """The names of the files and folders directly in `folder`."""
        with self._reaching():
            if self._absent:
                return []
            if self._root and not self._root.is_dir():
                raise NotADirectoryError("it is a file, not a folder")
            found = self._store.list_with_delimiter(folder or None)
        keys = [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        return [key.rpartition("/")[2] for key in keys]

    def create(self, key: str, data: bytes) -> bool:
        """Writes a file whole, unless it exists. Of racing writers, exactly one gets True."""
        with self._reaching():
            if self._root:
                return _create_file(self._root, key, data)
            return self._create_object(key, data)

    def _create_object(self, key: str, data: bytes) -> bool:
        """Puts an object. After any error, the object itself says whether this call stored it.

        A PUT may be stored though its answer is lost, and its retry is then refused.
        """
        writer = uuid.uuid4().hex
        tries = 2  # A PUT that timed out may yet land. A second one settles it either way.
        while True:
            try:
                self._store.put(key, data, mode="create", attributes={_WRITER: writer})
                return True
            except BaseError:
                with suppress(FileNotFoundError):
                    stored = self._store.get(key, options={"head": True})
                    return stored.attributes.get(_WRITER) == writer
                tries -= 1
                if not tries:
                    raise

    def delete(self, key: str) -> None:
        """Only pruning needs this."""
        with self._reaching(), suppress(FileNotFoundError):
            self._store.delete(key)

    def local_folder(self, folder: str, checksums: Sequence[tuple[str, str]] = ()) -> Path:
        """Where these files of a folder can be opened. A copy is named by what it holds."""
        if self._root:
            return self._root / folder
        copy = self._cache / hashlib.sha256(repr(checksums).encode()).hexdigest()[:32]
        with self._reaching():
            if not all(_holds(copy / Path(name).name, checksum) for name, checksum in checksums):
                self._download(folder, [Path(name).name for name, _ in checksums], copy)
            copy.touch()
        return copy

    def _download(self, folder: str, names: Sequence[str], copy: Path) -> None:
        private.make_folder(self._cache)
        private.make_folder(copy, shared_like=self._cache)
        for name in names:
            if (data := self.get(f"{folder}/{name}")) is not None:
                with private.draft_in(copy) as draft:
                    draft.write_bytes(data)
                    private.set_access(draft, shared_like=self._cache)
                    draft.replace(copy / name)
        with suppress(FileNotFoundError):
            for old in sorted(self._cache.iterdir(), key=os.path.getmtime)[:-_CACHED_VERSIONS]:
                shutil.rmtree(old, ignore_errors=True)


def _create_file(root: Path, key: str, data: bytes) -> bool:
    path = root / key
    private.make_folder(root)
    private.make_folder(path.parent, shared_like=root)
    with private.draft_in(path.parent) as draft:
        draft.write_bytes(data)
        private.set_access(draft, shared_like=root)
        private.flush(draft)
        try:
            path.hardlink_to(draft)
        except FileExistsError:
            return False
    private.flush(path.parent)  # Or a power cut could keep a manifest, and lose what it lists.
    return True


def _holds(path: Path, checksum: str) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == checksum
    return False


def _profile() -> Any:
    """obstore finds keys and roles by itself. Named profiles and single sign-on take boto3."""
    if not os.environ.get("AWS_PROFILE"):
        return None
    try:
        from obstore.auth.boto3 import Boto3CredentialProvider
    except ImportError:
        raise InputError("AWS_PROFILE needs the s3 extra: pip install '.[s3]'.") from None
    return Boto3CredentialProvider()
