"""Arrays of counts that a worker adds to in place, and that any worker can sum.

prometheus-client's own shared counters cannot be written by a kernel, and are never removed, so
its series would grow with every version. Feeding them in batches would leave scrapes behind.
"""

import mmap
import os
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.system import locks

Cells = NDArray[np.float64]
# How many of a model's versions outlast their unloading, so that their last counts are scraped.
_RETIRED = 2


class SeriesKey(NamedTuple):
    """Names an array of counts. One with a `version` label is dropped after it is unloaded."""

    kind: str
    labels: dict[str, str]
    shares: dict[str, float] | None = None


class SharedCounters:
    """One worker's array of counts, held while this object lives. Threads write under `lock`."""

    def __init__(self, stored: Cells) -> None:
        self.cells = stored[1:]
        self.lock = threading.Lock()
        _stamp(stored)
        weakref.finalize(self, _stamp, stored)


class Total(NamedTuple):
    key: SeriesKey
    cells: Cells
    holders: int


class _Slot(NamedTuple):
    name: str
    key: bytes
    stored: Cells  # When it was last taken or let go, then the cells.
    held: bool


def _stamp(stored: Cells) -> None:
    stored[0] = time.time()


class _Memory:
    """Keeps the counts in memory, for a single worker."""

    def __init__(self) -> None:
        self._slots: dict[str, tuple[bytes, Cells, weakref.ref[SharedCounters]]] = {}
        self._lock = threading.Lock()

    def locked(self) -> AbstractContextManager[bool]:
        return self._lock

    def take(self, name: str, key: bytes, size: int) -> SharedCounters | None:
        _, stored, holder = self._slots.get(name, (key, np.zeros(size), None))
        if holder and holder():
            return None
        counters = SharedCounters(stored)
        self._slots[name] = key, stored, weakref.ref(counters)
        return counters

    def slots(self) -> Iterator[_Slot]:
        for name, (key, stored, holder) in self._slots.items():
            yield _Slot(name, key, stored.copy(), holder() is not None)

    def remove(self, name: str) -> None:
        del self._slots[name]


class _Folder:
    """Keeps each array in a file, which its worker locks for as long as it maps it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            locks.lock(descriptor, wait=True)
            yield
        finally:
            os.close(descriptor)

    def take(self, name: str, key: bytes, size: int) -> SharedCounters | None:
        path = self._path / f"{name}.counts"
        line = key + b" " * (7 - len(key) % 8) + b"\n"
        if not path.exists():
            (self._path / "new").write_bytes(line + bytes(8 * size))
            (self._path / "new").replace(path)
        with path.open("r+b") as file:
            if not locks.lock(file.fileno()):
                return None
            return SharedCounters(np.frombuffer(mmap.mmap(file.fileno(), 0), offset=len(line)))

    def slots(self) -> Iterator[_Slot]:
        for path in self._path.glob("*.counts"):
            with path.open("rb") as file:
                key, stored = file.readline(), np.frombuffer(file.read())
                held = not locks.lock(file.fileno())
            yield _Slot(path.stem, key, stored, held)

    def remove(self, name: str) -> None:
        (self._path / f"{name}.counts").unlink()


class CounterFolder:
    def __init__(self, folder: str | None) -> None:
        self._place = _Folder(Path(folder)) if folder else _Memory()

    def open(self, key: SeriesKey, size: int) -> SharedCounters:
        """Returns counters for the key. It resumes released ones, such as a dead worker's."""
        encoded = orjson.dumps(tuple(key))
        name = sha256(encoded).hexdigest()[:32]
        with self._place.locked():
            attempts = (self._place.take(f"{name}-{n}", encoded, 1 + size) for n in count())
            counters = next(filter(None, attempts))
        if "version" in key.labels:
            self.totals()  # Retires old versions, even if nobody scrapes.
        return counters

    def totals(self) -> list[Total]:
        """Sums each key's counts over the workers, living or dead."""
        groups: dict[bytes, list[_Slot]] = defaultdict(list)
        retired: dict[tuple[str, str], int] = defaultdict(int)
        totals = []
        with self._place.locked():
            for slot in sorted(self._place.slots(), key=lambda slot: -slot.stored[0]):
                groups[slot.key].append(slot)
            for encoded, slots in groups.items():
                key = SeriesKey(*orjson.loads(encoded))
                holders = sum(s.held for s in slots)
                if "version" in key.labels and not holders:
                    retired[family := (key.kind, key.labels["model"])] += 1
                    if retired[family] > _RETIRED:
                        for slot in slots:
                            self._place.remove(slot.name)
                        continue
                totals.append(Total(key, np.sum([s.stored[1:] for s in slots], 0), holders))
        return totals
