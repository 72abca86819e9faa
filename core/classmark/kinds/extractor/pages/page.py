"""Tokenises a page into words, runs of digits and single punctuation marks."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.extractor.pages.markup import (
    BLOCK,
    GLUED,
    LINE,
    SPACE,
    Element,
    Style,
    read_markup,
)
from classmark.kinds.tokens import tokenise

Ints = NDArray[np.int64]
EDGE, MARK, DIGITS, UPPER, CAPITAL, LOWER, UNCASED = range(7)
# Separators that often come along when a value is copied from a page.
_PADDING = " :;,.|-–—"
_MAX_MENTIONS, _MAX_TRIES = 200, 20_000


@dataclass(frozen=True)
class Page:
    text: str  # What a reader sees.
    places: Ints  # tokens x (start, end), in `text`
    offsets: Ints  # The same, in the HTML.
    keys: NDArray[np.uint64]
    shapes: Ints
    gaps: Ints  # What comes before each token, and after the last.
    styles: NDArray[np.uint32]  # tokens x the hashed parts of a `Style`
    pieces: Ints  # Each token's place in `elements`.
    elements: list[Element]

    def __len__(self) -> int:
        return len(self.keys)

    def value(self, first: int, end: int) -> str:
        seen = self.text[self.places[first, 0] : self.places[end - 1, 1]]
        return " ".join(seen.encode(errors="replace").decode().split())

    def locate(self, spellings: Sequence[str]) -> Ints:
        """The (first, end) tokens of each mention, whatever its letter case and spacing."""
        words = [_squeezed(self.text[start:end]) for start, end in self.places.tolist()]
        edges = {at: token for token, at in enumerate(np.cumsum([0, *map(len, words)]).tolist())}
        whole = "".join(words)
        found: set[tuple[int, int]] = set()
        for wanted in filter(None, {_squeezed(trimmed(spelling)) for spelling in spellings}):
            at = whole.find(wanted)
            for _ in range(_MAX_TRIES):
                if at < 0 or len(found) >= _MAX_MENTIONS:
                    break
                whole_tokens = at in edges and at + len(wanted) in edges
                if whole_tokens:
                    found.add((edges[at], edges[at + len(wanted)]))
                at = whole.find(wanted, at + (len(wanted) if whole_tokens else 1))
        return np.array(sorted(found), np.int64).reshape(-1, 2)


def trimmed(value: str) -> str:
    """Strips separators from the ends, but keeps a number's sign or point, and a last full stop."""
    value = " ".join(value.split()).rstrip(_PADDING.replace(".", ""))
    bare = value.lstrip(_PADDING)
    sign = value[: len(value) - len(bare)][-1:]
    return sign + bare if sign in ("-", ".") and bare[:1].isdigit() else bare


def comparable(value: str) -> str:
    """Normalises a value for comparison, ignoring case, Unicode form and outer separators."""
    return trimmed(unicodedata.normalize("NFKC", value)).casefold().rstrip(_PADDING)


def _squeezed(text: str) -> str:
    return "".join(unicodedata.normalize("NFKD", text).casefold().split())


def _totals(flags: NDArray[Any]) -> Ints:
    return np.concatenate(([0], np.cumsum(flags)))


def _tokens(codes: NDArray[np.uint32], cuts: Ints) -> tuple[Ints, NDArray[np.uint64]]:
    """Returns spans and keys for words, split at `cuts`, and for other visible characters."""
    parted = np.insert(codes, cuts, ord(" ")).tobytes().decode("utf-32-le", "surrogatepass")
    # Every extractor reads words as featuriser 1 does. The markup's entities are already decoded.
    words = tokenise([parted], featuriser=1)
    places = words.spans - np.searchsorted(cuts + np.arange(len(cuts)), words.spans)
    opened, closed = (np.bincount(side, minlength=len(codes) + 1) for side in places.T)
    outside = np.cumsum(opened - closed)[:-1] == 0
    marks = np.flatnonzero(outside & ~np.strings.isspace(codes.view("U1")))
    places = np.concatenate((places, np.column_stack((marks, marks + 1))))
    order = np.argsort(places[:, 0], kind="stable")
    return places[order], np.concatenate((words.keys, codes[marks]), dtype=np.uint64)[order]


def read_page(html: str) -> Page:
    text, pieces, elements = read_markup(html)
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    characters = codes.view("U1")
    digits, letters = np.strings.isdigit(characters), np.strings.isalpha(characters)
    turns = np.flatnonzero(digits[1:] & letters[:-1] | letters[1:] & digits[:-1]) + 1
    places, keys = _tokens(codes, np.union1d(turns, pieces[pieces[:, 3] > GLUED, 0]))
    starts, ends = places.T

    def held(flags: NDArray[np.bool_]) -> Ints:
        totals = _totals(flags)
        return np.asarray(totals[ends] - totals[starts])

    upper = np.strings.isupper(characters)
    lower = held(np.strings.islower(characters)) > 0
    conditions = [held(digits) > 0, upper[starts] & lower, lower, upper[starts], held(letters) > 0]
    shapes = np.select(conditions, [DIGITS, CAPITAL, LOWER, UPPER, UNCASED], MARK)
    own, last = (np.searchsorted(pieces[:, 0], at, "right") - 1 for at in (starts, ends - 1))
    shifts, written = pieces[:, 1] - pieces[:, 0], pieces[:, 2]
    html_starts = np.where(written[own], pieces[own, 1], starts + shifts[own])
    html_ends = np.where(written[last], pieces[last, 1] + written[last], ends + shifts[last])
    offsets = np.column_stack((html_starts, html_ends))
    gaps = np.full(len(keys) + 1, BLOCK)
    gaps[1:-1] = np.maximum(
        np.where(starts[1:] > ends[:-1], SPACE, GLUED), (own[1:] > last[:-1]) * pieces[own[1:], 3]
    )
    # Line ends count only where a browser would show them, or where there is no markup.
    lined = np.array([e.style.block == "pre" or not e.end for e in elements], np.bool_)
    line_ends = _totals(codes == ord("\n"))
    broken = (line_ends[starts[1:]] > line_ends[ends[:-1]]) & lined[own[1:]]
    gaps[1:-1] = np.maximum(gaps[1:-1], LINE * broken)
    return Page(text, places, offsets, keys, shapes, gaps, _hashed(elements)[own], own, elements)


def _hashed(elements: list[Element]) -> NDArray[np.uint32]:
    rows: dict[Style, int] = {}
    chosen = [rows.setdefault(element.style, len(rows)) for element in elements]
    hashes = [crc32(str(part).encode(errors="replace")) for style in rows for part in style]
    return np.array(hashes, np.uint32).reshape(-1, len(Style._fields))[chosen]
