"""What every sentence encoder offers, whichever library runs it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from classmark.encoder.tokenizer import Tokenizer
from classmark.system import cpus

Vectors = NDArray[np.float32]

MAX_CHUNK_TOKENS = 256
_MIN_TEXTS_FOR_THREADS = 16
# A vocabulary holds most pairs of letters, so shorter words prove nothing.
_WORD = re.compile(r"\b[^\W\d_]{3,}\b")


class Encoder(ABC):
    """A sentence encoder, immutable and thread-safe."""

    spec: str  # `open_encoder(spec)` reopens the same one.
    fingerprint: str  # Changes whenever a text's vector may, so that cached ones are not used.
    dimensions: int
    _tokenizer: Tokenizer

    def embed(self, texts: Sequence[str], threads: int | None = None) -> Vectors:
        """Returns a unit vector for each text. By default, a large batch uses every processor."""
        threads = threads or (cpus.available() if len(texts) >= _MIN_TEXTS_FOR_THREADS else 1)
        return self._embed(texts, threads)

    def whole_words(self, text: str) -> int:
        """How many of a text's distinct words are single entries of the vocabulary."""
        return sum(map(self._tokenizer.holds_whole, set(_WORD.findall(text))))

    def vocabulary(self) -> Iterator[str]:
        """Yields the words that are single entries of the vocabulary."""
        return self._tokenizer.words()

    @abstractmethod
    def _embed(self, texts: Sequence[str], threads: int) -> Vectors: ...

    def _room_for_text(self, chunk_tokens: int, prefix: str) -> int:
        """Returns how many of a chunk's tokens the special ones and the prefix leave."""
        room = chunk_tokens - len(self._tokenizer.opening) - len(self._tokenizer.closing)
        taken = len(self._tokenizer.ids(prefix))
        if 2 * taken > room:
            raise ValueError(f"its prefix has {taken} tokens, and may have {room // 2}")
        return room - taken
