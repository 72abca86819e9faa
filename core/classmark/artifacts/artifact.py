"""Writes, reads and verifies an artifact: a JSON manifest, plain arrays and a card. No pickle."""

import hashlib
import io
import math
import mmap
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifacts.manifest import FORMAT_VERSION, Manifest
from classmark.errors import ArtifactError, InputError
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.labels import LabelSet

MANIFEST, CARD = "manifest.json", "card.md"
_FEATURISER = "featuriser"
_MAX_HEADER_BYTES = 1 << 14
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Artifact:
    manifest: Manifest
    arrays: Arrays

    def amended(self, **fields: object) -> "Artifact":
        return Artifact(self.manifest.model_copy(update=fields), self.arrays)

    def with_featuriser(self) -> "Artifact":
        """Returns a copy to score with, whose arrays tell `featuriser_of` the manifest's."""
        version = np.array([self.manifest.featuriser], np.int64)
        return Artifact(self.manifest, {**self.arrays, _FEATURISER: version})


def featuriser_of(arrays: Arrays) -> int:
    """Returns the featuriser that reads texts for these arrays. If just fitted, the newest."""
    version = int(arrays[_FEATURISER][0]) if _FEATURISER in arrays else FEATURISER_VERSION
    if not 1 <= version <= FEATURISER_VERSION:  # Kernels index their tables by it.
        raise _damaged(MANIFEST, "it names no featuriser")
    return version


def to_files(artifact: Artifact, card: str) -> dict[str, bytes]:
    """Returns the files in writing order. The manifest is last, as it marks a complete version."""
    files = {CARD: card.encode()}
    for name, array in artifact.arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        files[f"{name}.npy"] = buffer.getvalue()
    fields = artifact.manifest.model_dump(mode="json")
    fields["checksums"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    sealed = {**fields, "seal": _seal(fields)}
    return {**files, MANIFEST: orjson.dumps(sealed, option=orjson.OPT_INDENT_2) + b"\n"}


def _seal(fields: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _damaged(where: object, why: str) -> ArtifactError:
    return ArtifactError(f"{where} is damaged: {why}. Restore it, or use another version.")


def parse_manifest(data: bytes, where: object) -> Manifest:
    try:
        fields = orjson.loads(data)
        if fields["format"] > FORMAT_VERSION or fields["featuriser"] > FEATURISER_VERSION:
            raise ArtifactError(f"{where} is from a newer release. Upgrade classmark to open it.")
        if fields.pop("seal") != _seal(fields):
            raise _damaged(where, "it has changed since it was written")
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(where, "it is not a manifest") from error


def _read(path: Path) -> memoryview:
    """Copies a file into an anonymous mapping, which is aligned and is freed in full."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        memory = memoryview(mmap.mmap(-1, size or 1, access=mmap.ACCESS_COPY))
        return memory[: file.readinto(memory)].toreadonly()


def _array(data: memoryview, path: Path) -> NDArray[Any]:
    """Parses the bytes of an .npy file into an array, without copying them."""
    npy, head = np.lib.format, io.BytesIO(data[:_MAX_HEADER_BYTES])
    try:
        first = npy.read_magic(head) == (1, 0)
        read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(head)
        flat = np.frombuffer(data, dtype, math.prod(shape), head.tell())
        return flat.reshape(shape, order="F" if by_column else "C")
    except Exception as error:  # NumPy reads a header as Python source, which fails in many ways.
        raise _damaged(path, "it is not a plain array") from error


def read_artifact(folder: Path) -> Artifact:
    """Reads and verifies an artifact. It is copied into memory, so later edits cannot affect it."""
    path = folder / MANIFEST
    try:
        manifest = parse_manifest(path.read_bytes(), path)
        arrays = {}
        for name, checksum in manifest.checksums.items():
            path = folder / Path(name).name
            data = _read(path)
            if hashlib.sha256(data).hexdigest() != checksum:
                raise _damaged(path, "its checksum does not match")
            if path.suffix == ".npy":
                arrays[path.stem] = _array(data, path)
        LabelSet(manifest.labels)
    except OSError as error:
        raise _damaged(path, error.strerror or "it cannot be read") from error
    except ValueError as error:
        raise _damaged(folder / MANIFEST, "it lists a name that no file can have") from error
    except InputError as error:
        raise _damaged(folder / MANIFEST, "its labels do not form a tree") from error
    return Artifact(manifest, arrays)


def checked(arrays: Arrays, name: str, dtype: type, *shape: int | None) -> NDArray[Any]:
    """Returns an array after checking its type, shape and finiteness. None means any length."""
    array = arrays.get(name)
    if (
        array is None
        or array.dtype != dtype
        or array.ndim != len(shape)
        or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True))
        or (array.dtype.kind == "f" and not np.isfinite(array).all())
    ):
        raise _damaged(f"{name}.npy", "it does not fit the manifest")
    # One layout and one flag, so that each kernel is compiled once.
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
