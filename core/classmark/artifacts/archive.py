"""A model as one file: an uncompressed ZIP of an artifact's manifest and arrays.

The manifest holds a SHA-256 of each array and of itself. A file may come from anyone, so nothing
in it is decompressed, and no name in it can lead outside the folder that it is unpacked in.
"""

import os
import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import IO

from classmark.artifacts.artifact import CARD, MANIFEST, Artifact, read_artifact, to_files
from classmark.errors import ArtifactError, InputError
from classmark.sheets import replacing
from classmark.system.private import set_access

SUFFIX = ".classmark"
UNPUBLISHED = "unpublished"  # The version of a model that is in no registry.
_ARRAY = re.compile(r"\w{1,100}\.npy", re.ASCII)
_MAX_MEMBERS = 1000


def write_archive(artifact: Artifact, file: IO[bytes]) -> None:
    """The card is left blank: publishing writes it from the manifest."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in to_files(artifact, card="").items():
            archive.writestr(zipfile.ZipInfo(name), data)


def save_archive(artifact: Artifact, path: str | os.PathLike[str]) -> None:
    """Writes the file whole or not at all, and for its owner's eyes only."""
    with replacing(Path(path)) as file:
        set_access(Path(file.name))
        write_archive(artifact, file)


def read_archive(file: IO[bytes], where: object) -> Artifact:
    """Reads and verifies an archive. Errors call it `where`."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            _unpack(file, Path(folder))
        except Exception as error:  # zipfile fails in many ways on a damaged file.
            raise ArtifactError(
                f"{where} cannot be unpacked: it is damaged, or `model.save` did not write it."
            ) from error
        try:
            return detached(read_artifact(Path(folder)))
        except ArtifactError as error:
            raise ArtifactError(str(error).replace(folder, str(where))) from error.__cause__


def load_archive(path: Path) -> Artifact:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        with path.open("rb") as file:
            return read_archive(file, path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _unpack(file: IO[bytes], folder: Path) -> None:
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if len(members) > _MAX_MEMBERS or sum(member.file_size for member in members) > size:
            raise zipfile.BadZipFile("It holds more than a model can.")
        for member in members:
            expected = member.filename in (MANIFEST, CARD) or _ARRAY.fullmatch(member.filename)
            if not expected or member.compress_type != zipfile.ZIP_STORED:
                raise zipfile.BadZipFile("It holds something that a model does not.")
            with archive.open(member) as source, (folder / member.filename).open("xb") as target:
                shutil.copyfileobj(source, target)


def detached(artifact: Artifact) -> Artifact:
    """The same model with no claim to a registry's rows, earlier versions or feedback."""
    settings = {**artifact.manifest.settings, "keep_rows": False}
    return artifact.amended(
        version=UNPUBLISHED, parent=None, base=None, best=None, feedback=None, settings=settings
    )
