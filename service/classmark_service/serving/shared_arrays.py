"""Lets the workers hold one copy of each large array between them.

The copy is a sealed file in memory (Linux's memfd), which nobody can change or truncate, and which
goes with its last holder. Each holder leaves a link to it in the workers' folder.
"""

import mmap
import os
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact
from classmark.system import locks
from classmark_service.settings import WORKERS_FOLDER

# A smaller array is not worth the file descriptors.
_MIN_BYTES = 1 << 16


def shared(artifact: Artifact) -> Artifact:
    """Returns the artifact with its large arrays in shared memory, where the system allows that."""
    folder = os.environ.get(WORKERS_FOLDER)
    if not folder or sys.platform != "linux":
        return artifact
    arrays = dict(artifact.arrays)
    links = Path(folder, "arrays")
    # Some builds of Python lack the calls. On any failure, this worker keeps its own copy.
    with suppress(OSError, AttributeError):
        links.mkdir(exist_ok=True)
        with (links / "lock").open("w") as lock:
            locks.lock(lock.fileno(), wait=True)
            for name, array in artifact.arrays.items():
                checksum = artifact.manifest.checksums.get(f"{name}.npy")
                if checksum and array.nbytes >= _MIN_BYTES:
                    arrays[name] = _share(array, checksum, links)
    return Artifact(artifact.manifest, arrays)


def _share(array: NDArray[Any], checksum: str, links: Path) -> NDArray[Any]:
    """Maps another worker's copy of the array, or else a new one."""
    found = (_open_copy(link, checksum) for link in links.glob(f"{checksum}-*"))
    descriptor = next(filter(None, found), None) or _make_copy(array, checksum)
    mapping = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    link = links / f"{checksum}-{os.getpid()}-{descriptor}"
    weakref.finalize(mapping, _release, link, descriptor)
    link.symlink_to(f"/proc/{os.getpid()}/fd/{descriptor}")
    return np.frombuffer(mapping, array.dtype).reshape(array.shape)


def _open_copy(link: Path, checksum: str) -> int | None:
    """Opens the copy behind a link. A dead worker's link leads nowhere, or to another file."""
    try:
        handle = os.open(link, os.O_PATH)  # This pins the file, but does not open it.
    except OSError:
        return None
    try:
        pinned = Path(f"/proc/self/fd/{handle}")
        if str(pinned.readlink()).startswith(f"/memfd:{checksum}"):
            return os.open(pinned, os.O_RDONLY)
        return None
    finally:
        os.close(handle)


def _make_copy(array: NDArray[Any], checksum: str) -> int:
    """Writes the array to a sealed file in memory, and opens that for reading."""
    import fcntl

    with os.fdopen(os.memfd_create(checksum, os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC), "wb") as file:
        file.write(np.ascontiguousarray(array).data)
        file.flush()
        seals = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
        return os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)


def _release(link: Path, descriptor: int) -> None:
    link.unlink(missing_ok=True)
    os.close(descriptor)
