"""Keeps embeddings on disk, by a hash of the encoder and the text. Any fault only costs time."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import NonNegativeInt

from classmark.encoder.base import Encoder, Vectors
from classmark.encoder.opening import open_encoder
from classmark.settings import Settings
from classmark.system import cpus, private
from classmark.system.cluster import LOCAL, Cluster

_STEP, _TASK = 512, 128
_LOCK_SECONDS = 2
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


class CacheSettings(Settings):
    embeddings: Path | None = None
    max_embeddings: NonNegativeInt = 500_000

    @property
    def folder(self) -> Path:
        return self.embeddings or self.home / "embeddings"


def _checksum(key: bytes, vector: bytes) -> int:
    return zlib.crc32(key + vector)


@dataclass(frozen=True)
class _Cache:
    path: Path
    most: int

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        private.make_folder(self.path.parent)
        private.make_file(self.path, shared_like=self.path.parent)
        private.close_to_others(self.path)
        try:
            with closing(sqlite3.connect(self.path, timeout=_LOCK_SECONDS)) as database, database:
                database.execute("PRAGMA synchronous = OFF")  # Every row has a checksum.
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key UNIQUE, vector, sum)")
                yield database
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self.path.unlink(missing_ok=True)
            raise

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        with suppress(OSError, sqlite3.Error, TypeError), self._transaction() as database:
            rows = database.execute(query, keys)
            return {key: vector for key, vector, total in rows if total == _checksum(key, vector)}
        return {}

    def write(self, vectors: Mapping[bytes, bytes]) -> None:
        """Adds rows, and drops the oldest that are over the limit."""
        rows = [(key, vector, _checksum(key, vector)) for key, vector in vectors.items()]
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?",
                (self.most,),
            )


def _key(encoder: Encoder, text: str) -> bytes:
    data = f"{encoder.fingerprint}\0{text}".encode("utf-8", "surrogatepass")
    return hashlib.blake2b(data, digest_size=16).digest()


def _embed(encoder: Encoder, texts: list[str], cluster: Cluster) -> Iterable[Vectors]:
    if cluster is LOCAL:
        return encoder.embed(texts, cpus.available())
    calls = ((encoder.spec, texts[at : at + _TASK]) for at in range(0, len(texts), _TASK))
    return chain.from_iterable(cluster.map(_embed_there, calls))


def _embed_there(spec: str, texts: list[str]) -> Vectors:
    return open_encoder(spec).embed(texts, threads=1)


def cached_embeddings(
    encoder: Encoder,
    texts: Sequence[str],
    keep: Sequence[bool] | None = None,
    cluster: Cluster = LOCAL,
) -> Vectors:
    """`encoder.embed(texts)`, through the cache. A text whose `keep` is False is not stored."""
    from tqdm import tqdm

    settings = CacheSettings.read()
    cache = _Cache(settings.folder / "vectors.sqlite", settings.max_embeddings)
    storable = np.ones(len(texts), bool) if keep is None else np.asarray(keep, bool)
    if storable.shape != (len(texts),):
        raise ValueError("keep must have one value for each text.")
    vectors = np.empty((len(texts), encoder.dimensions), np.float32)
    bar = tqdm(desc="Embedding", total=len(texts), unit=" texts", disable=None, leave=False)
    with bar:
        step = _STEP * max(1, cluster.threads)
        for first in range(0, len(texts), step):
            rows = range(len(texts))[first : first + step]
            keys = {row: _key(encoder, texts[row]) for row in rows}
            found = cache.read(list(keys.values())) if cache.most else {}
            missing = {key: texts[row] for row, key in keys.items() if key not in found}
            made = _embed(encoder, list(missing.values()), cluster)
            found.update(zip(missing, map(bytes, made), strict=True))
            new = {key: found[key] for row, key in keys.items() if key in missing and storable[row]}
            if new and cache.most:
                cache.write(new)
            for row, key in keys.items():
                vectors[row] = np.frombuffer(found[key], np.float32)
            bar.update(len(rows))
    return vectors
