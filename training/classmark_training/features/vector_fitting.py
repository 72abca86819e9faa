"""Makes a table of word vectors from a sentence encoder.

A word starts as the encoder's vector for it alone, shortened if the word is common. Given texts,
ridge regression then moves the vectors so that each text's sum points the way of its own vector.
"""

import hashlib
import logging
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from classmark.encoder import Encoder
from classmark.encoder.cache import CacheSettings
from classmark.kinds.tokens import Index, tokenise
from classmark.system import private
from classmark_training.features.word_vectors import WordVectors
from classmark_training.numerics.linalg import Dense, conjugate_gradients, unit

log = logging.getLogger(__name__)

MAX_WORDS, _DIMENSIONS = 40_000, 256
_COMMON = 1e-3  # A word with this share of all words has its vector halved (Arora et al. 2017).
_RIDGE = 1.0


@lru_cache(maxsize=2)
def cached_word_vectors(encoder: Encoder) -> WordVectors:
    """Returns a table of the encoder's own vocabulary, which is kept beside cached embeddings."""
    name = hashlib.sha256(encoder.fingerprint.encode()).hexdigest()
    path = CacheSettings.read().folder / f"words-{name}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile, zlib.error), path.open("rb") as file:
        return WordVectors.read(file)
    words = distinct_words(list(encoder.vocabulary()))
    log.info("Making vectors for %s words, once for this encoder", f"{len(words):,}")
    stored = BytesIO()
    fit_word_vectors(encoder.embed, words).write(stored)
    with suppress(OSError):
        private.make_folder(path.parent)
        path.write_bytes(stored.getvalue())  # If this is cut short, the next run makes it again.
    stored.seek(0)
    return WordVectors.read(stored)  # With the rounding that later runs will see.


def distinct_words(candidates: Sequence[str]) -> list[str]:
    """Returns the first `MAX_WORDS` that are one token each, and are not spellings of another."""
    tokens = tokenise(candidates)
    single = np.flatnonzero(np.diff(tokens.starts) == 1)
    firsts = np.unique(tokens.keys[tokens.starts[single]], return_index=True)[1]
    return [candidates[at] for at in single[np.sort(firsts)[:MAX_WORDS]]]


def fit_word_vectors(
    embed: Callable[[Sequence[str]], Dense], words: Sequence[str], texts: Sequence[str] = ()
) -> WordVectors:
    """`words` come from `distinct_words`, commonest first."""
    alone = _centred(embed(words))
    if not texts:
        shares = 0.1 / np.arange(1, len(words) + 1)  # Zipf's law.
        return WordVectors(words, _shortened(alone @ _main_axes(alone), shares))
    whole, counts = _centred(embed(texts)), _counts(words, texts)
    axes = _main_axes(alone, whole)
    start = _shortened(alone @ axes, counts.sum(axis=0) / counts.sum())
    lengths = np.maximum(np.linalg.norm(counts @ start, axis=1), 0.3)
    design = diags_array(1 / lengths) @ counts
    back = design.T.tocsr()
    change = conjugate_gradients(
        lambda vectors: back @ (design @ vectors) + _RIDGE * vectors,
        back @ (whole @ axes - design @ start),
        diagonal=design.power(2).sum(axis=0)[:, None] + _RIDGE,
    )
    return WordVectors(words, start + change)


def _centred(vectors: Dense) -> Dense:
    return unit(vectors - vectors.mean(axis=0))


def _main_axes(*samples: Dense) -> Dense:
    """Returns the leading principal axes, an even number of them. Each sample counts equally."""
    axes = np.linalg.eigh(sum(sample.T @ sample / len(sample) for sample in samples))[1]
    return np.asarray(axes[:, ::-1][:, : min(_DIMENSIONS, len(axes) // 2 * 2)], np.float32)


def _shortened(vectors: Dense, shares: NDArray[np.floating]) -> Dense:
    return np.asarray(vectors * (_COMMON / (_COMMON + shares))[:, None], np.float32)


def _counts(words: Sequence[str], texts: Sequence[str]) -> csr_array:
    """Texts x words: 1 + log(count), as the linear model weights a term."""
    tokens = tokenise(texts)
    columns = Index(tokenise(words).keys).rows(tokens.keys)
    found = columns >= 0
    cells = np.ones(found.sum(), np.float32), (tokens.owners[found], columns[found])
    counts = csr_array(cells, shape=(len(texts), len(words)))
    counts.data = 1 + np.log(counts.data)
    return counts
