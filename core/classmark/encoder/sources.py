"""Finds an encoder's files, in a folder or on the Hugging Face Hub, and pins them."""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from classmark.encoder.spec import ADVICE, HASHED, is_folder
from classmark.errors import InputError, UnavailableError

DEFAULT = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")

_DEFAULT_FILES = ("onnx/model_quantized.onnx", "tokenizer.json", "tokenizer_config.json")
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Files:
    """The files that an encoder runs from, on this machine."""

    location: str  # Pinned: it names these contents and no others.
    folder: Path
    names: tuple[str, ...]


class Source(ABC):
    """A folder or a hub model. `names` lists its files."""

    location: str
    names: frozenset[str]

    @abstractmethod
    def path(self, name: str) -> Path:
        """Returns where a file is on this machine, after downloading it if need be."""

    @abstractmethod
    def pin(self, names: Sequence[str]) -> Files:
        """Makes these files ready to run."""

    def config(self, name: str) -> Any:
        """Returns a JSON file's content, or an empty dict if there is no such file."""
        return orjson.loads(self.path(name).read_bytes()) if name in self.names else {}


class Folder(Source):
    """Pinned by a hash of the files that are used."""

    def __init__(self, folder: Path, expected_hash: str) -> None:
        self._folder, self._expected_hash = folder, expected_hash
        paths = (path for pattern in ("*", "*/*", "*/*/*") for path in folder.glob(pattern))
        self.location = str(folder)
        self.names = frozenset(path.relative_to(folder).as_posix() for path in paths)

    def path(self, name: str) -> Path:
        return self._folder / name

    def pin(self, names: Sequence[str]) -> Files:
        content = hashlib.sha256()
        for name in names:
            with self.path(name).open("rb") as file:
                content.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
        if self._expected_hash and self._expected_hash != content.hexdigest():
            raise InputError(
                f"The encoder in {self._folder} has changed since training. "
                "Restore it, or train again."
            )
        return Files(f"{self._folder}{HASHED}{content.hexdigest()}", self._folder, tuple(names))


class HubModel(Source):
    """Pinned by its commit. Once its files are on disk, it makes no network call."""

    def __init__(self, name: str, offline_first: bool = False) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # The client reads it on import.
        with _downloading(name):
            self.location, names = _listing(name, offline_first)
        self.names = frozenset(names)

    def path(self, name: str) -> Path:
        import huggingface_hub as hub

        model, _, commit = self.location.partition("@")
        with _downloading(self.location):
            if isinstance(kept := hub.try_to_load_from_cache(model, name, revision=commit), str):
                return Path(kept)
            # A download keeps retrying an unreachable hub, so first make a request that fails fast.
            address = hub.hf_hub_url(model, name, revision=commit)
            hub.get_hf_file_metadata(address, timeout=_TIMEOUT_SECONDS)
            return Path(hub.hf_hub_download(model, name, revision=commit))

    def pin(self, names: Sequence[str]) -> Files:
        paths = [self.path(name) for name in names]
        return Files(self.location, paths[0].parents[names[0].count("/")], tuple(names))


def locate(location: str, offline_first: bool = False) -> Source:
    """With `offline_first`, any list of a hub model's files that is on disk will do."""
    location = DEFAULT if location == "default" else location
    path, hashed, digest = location.partition(HASHED)
    if is_folder(path):
        return Folder(Path(os.path.expanduser(path)).resolve(), digest)  # noqa: PTH111
    if hashed or not HUB_NAME.fullmatch(location):
        raise InputError(f"There is no encoder folder {path!r}, nor is that a hub name. {ADVICE}")
    return HubModel(location, offline_first)


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client's errors, and its transport's, share no base.
        why = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UnavailableError(f"Cannot download the encoder {name}: {why}. {ADVICE}") from error


def _listing(name: str, offline_first: bool) -> tuple[str, Sequence[str]]:
    """Returns a hub model's name@commit and its files. The hub's answer is kept on disk."""
    from huggingface_hub import model_info

    if name == DEFAULT:
        return name, _DEFAULT_FILES
    if kept := _recorded(f"all files of {name}"):
        return kept
    # Release 0.1.0 recorded only the files that it used. Its commit stands, and offline its list.
    partial = _recorded(name)
    if partial and offline_first:
        return partial
    model, _, revision = (partial[0] if partial else name).partition("@")
    try:
        info = model_info(model, revision=revision or None, timeout=_TIMEOUT_SECONDS)
    except Exception:
        if partial:
            return partial
        raise
    pinned, files = f"{model}@{info.sha}", [file.rfilename for file in info.siblings or ()]
    with suppress(OSError):
        for path in (_record(f"all files of {each}") for each in (name, pinned)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(orjson.dumps((pinned, files)))
    return pinned, files


def _record(key: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "classmark", hashlib.sha256(key.encode()).hexdigest())


def _recorded(key: str) -> tuple[str, Sequence[str]] | None:
    with suppress(OSError, ValueError):
        pinned, files = orjson.loads(_record(key).read_bytes())
        return pinned, files
    return None
