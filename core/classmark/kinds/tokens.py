"""Texts as the featuriser's tokens, for the kinds that read words in order, not n-grams."""

import html
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.kernels.compiler import kernel
from classmark.kernels.linear import index_keys, rows_of
from classmark.kernels.tallies import EVIDENCE, UNKNOWN, WORDS, tallies_of
from classmark.kernels.text.characters import pack
from classmark.kernels.text.tokens import (
    CONTENT,
    END,
    FIRST,
    FLAGS,
    plain_key,
    read_tokens,
    workspace,
)
from classmark.kernels.versions import FEATURISER_VERSION

WORD_WIDTH = 32  # The numbers in a word's vector, as `--vectors` stores it.
_ESCAPED_AGAIN = re.compile("&(?:amp;)+")


class Tokens(NamedTuple):
    """A batch's tokens, end to end. Plain punctuation is no token."""

    starts: NDArray[np.int64]  # Where each text's tokens start, then where the last ends.
    keys: NDArray[np.uint64]  # Blind to letter case, normal form and negation.
    spans: NDArray[np.int64]  # tokens x (start, end), in code points of its own text
    content: NDArray[np.bool_]  # False for the likes of "!" and "$".

    @property
    def owners(self) -> NDArray[np.int64]:
        """Each token's text."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def within(self, most: int) -> NDArray[np.bool_]:
        """Which tokens are among the first `most` of their text."""
        return np.arange(len(self.keys)) < np.repeat(self.starts[:-1] + most, np.diff(self.starts))

    def only(self, kept: NDArray[np.bool_]) -> "Tokens":
        starts = np.searchsorted(np.flatnonzero(kept), self.starts)
        return Tokens(starts, self.keys[kept], self.spans[kept], self.content[kept])

    def spellings(self, texts: Sequence[str], places: NDArray[np.int64]) -> list[str]:
        """The tokens at these places, in lower case and without HTML entities."""
        owners = np.searchsorted(self.starts, places, "right") - 1
        cuts = zip(owners.tolist(), self.spans[places].tolist(), strict=True)
        words = (html.unescape(_ESCAPED_AGAIN.sub("&", texts[at][a:b])) for at, (a, b) in cuts)
        return [unicodedata.normalize("NFKC", word).lower() for word in words]

    def tallies(self, found: NDArray[np.bool_]) -> NDArray[np.int32]:
        """As `Scores` has them, given which tokens the model knows."""
        return tallies_of(*_tally(self.starts, self.content, found).T)


class Index:
    """Finds keys among a model's."""

    def __init__(self, keys: NDArray[np.uint64]) -> None:
        self.keys = np.array(keys if len(keys) else [0], np.uint64)  # No token has the key 0.
        self.keys.flags.writeable = False
        self.places = index_keys(self.keys)

    def rows(self, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Each key's place among the model's, or -1."""
        return np.asarray(rows_of(self.places, self.keys, keys, False))

    def word_rows(self, keys: NDArray[np.uint64], featuriser: int) -> NDArray[np.int64]:
        """As `rows`, but from featuriser 2 an unknown word falls back on one with other accents."""
        return np.asarray(rows_of(self.places, self.keys, keys, featuriser > 1))


def tokenise(texts: Sequence[str], featuriser: int = FEATURISER_VERSION) -> Tokens:
    return Tokens._make(_tokenise(*pack(texts), featuriser))


@kernel
def _tally(starts: Any, content: Any, found: Any) -> Any:
    tallies = np.zeros((len(starts) - 1, 3), np.int32)
    for text in range(len(tallies)):
        for token in range(starts[text], starts[text + 1]):
            tallies[text, WORDS] += content[token]
            tallies[text, EVIDENCE if found[token] else UNKNOWN] += content[token]
    return tallies


@kernel
def _tokenise(data: bytes, sizes: bytes, featuriser: int) -> Any:
    lengths = np.frombuffer(sizes, np.int64)
    work, starts = workspace(data, lengths, featuriser), np.zeros(len(lengths) + 1, np.int64)
    room = len(work.tokens) + len(data) // 4
    keys, spans = np.empty(room, np.uint64), np.empty((room, 2), np.int64)
    content = np.empty(room, np.bool_)
    at = filled = 0
    for text, length in enumerate(lengths):
        count, at = read_tokens(data, at, length, work)
        if filled + count > len(keys):
            keys, spans = np.concatenate((keys, keys)), np.concatenate((spans, spans))
            content = np.concatenate((content, content))
        for token in range(count):
            keys[filled] = plain_key(token, work)
            spans[filled, 0] = work.origins[work.tokens[token, FIRST]]
            spans[filled, 1] = work.reaches[work.tokens[token, END] - 1]
            content[filled] = work.tokens[token, FLAGS] & CONTENT > 0
            filled += 1
        starts[text + 1] = filled
    return starts, keys[:filled], spans[:filled], content[:filled]
