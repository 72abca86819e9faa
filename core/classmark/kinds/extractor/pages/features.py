"""The features of a span of a page, each hashed to a slot in one table of weights.

Most belong to the gap where a span starts, the gap where it ends, or a token inside it, so all
spans can be scored cheaply by sums. Only the best spans then get the whole-span features.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.extractor.pages.kernels import MENTIONS, SLOTS, mentions_of, slots_of
from classmark.kinds.extractor.pages.markup import BLOCK, GLUED, INLINE, LINE, Style
from classmark.kinds.extractor.pages.page import DIGITS, EDGE, MARK, UNCASED, UPPER, Ints, Page

Slots = NDArray[np.int32]
Weights = NDArray[np.float32]
BIAS_SLOT = SLOTS - 1
# XORed into a slot, so that a gap has different weights at a span's start and at its end.
STARTS, ENDS = 0, 0x5A5A5
_IN_WORD, _JOINED, _SPACE, _MARK, _TAG, _LINE = range(6)
# Families of features. Each other field has two, from _NEAR on.
_EDGE, _SETTING, _INSIDE, _JOINT, _WHOLE, _ECHO, _LENGTH, _BREAK = range(8)
_NEAR = 16
_NOVELTY = 3.0
_OPENING, _CLOSING = (np.array(list(map(ord, marks)), np.uint64) for marks in ("([{", ")]}"))
_BASE = np.uint64(0x9E3779B97F4A7C15)


def _slots(family: int, *features: tuple[Any, ...]) -> Slots:
    """A column for each feature, which is a conjunction of up to three arrays."""
    parts = np.zeros((len(features), 3, len(features[0][0])), np.uint64)
    for at, feature in enumerate(features):
        for place, part in enumerate(feature):
            parts[at, place] = part
    return np.asarray(slots_of(parts, family))


def _scale(counts: Any) -> Ints:
    """Buckets counts by powers of two: 0, 1, 2-3, 4-7 and so on become 0, 1, 2, 3."""
    return np.asarray(np.frexp(counts)[1], np.int64)


def _padded(values: NDArray[Any], width: int = 1) -> NDArray[Any]:
    edge = np.full((width, *values.shape[1:]), EDGE, values.dtype)
    return np.concatenate((edge, values, edge))


def _running(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Returns prefix sums of value[i] * BASE^i and the inverse powers, for rolling hashes."""
    powers = np.cumprod(np.full(len(values) + 1, _BASE))
    sums = np.cumsum(powers[:-1] * values.astype(np.uint64))
    inverses = np.cumprod(np.full(len(values) + 1, np.uint64(pow(int(_BASE), -1, 2**64))))
    return np.stack((np.concatenate((np.zeros(1, np.uint64), sums)), inverses))


def hashes(running: NDArray[np.uint64], first: Ints, end: Ints) -> NDArray[np.uint64]:
    return np.asarray((running[0, end] - running[0, first]) * running[1, first])


class Table(NamedTuple):
    """A page's features that are the same for every field."""

    page: Page
    edges: Slots  # gaps x features
    settings: Slots  # tokens x features of where a span starts
    insides: Slots  # tokens x features
    joints: Slots  # gaps x features, for those inside a span
    breaks: Ints  # How strongly each gap separates its tokens, from _IN_WORD to _LINE.
    words: Ints  # How many words come before each gap.
    chunks: Ints  # The same for runs of tokens with no space in them.
    tallies: NDArray[np.int32]  # The same for each shape, and then for open brackets.
    spelling: NDArray[np.uint64]
    pattern: NDArray[np.uint64]


# In `edges`, this many columns describe a gap's left side, as many its right, and the rest itself.
SIDE = 6


def tabulate(page: Page) -> Table:
    gaps = page.gaps
    is_word = page.shapes != MARK
    words = np.concatenate(([0], np.cumsum(is_word)))
    sizes = np.diff(page.places)[:, 0]
    capitals = (page.shapes == UPPER) * _scale(sizes - 1)
    fine = page.shapes * 32 + np.where(page.shapes == DIGITS, sizes.clip(0, 20), capitals)
    kinds = np.where(is_word, page.shapes.astype(np.uint64), page.keys)
    keys, shapes, fines, kind = map(_padded, (page.keys, page.shapes, fine, kinds))
    near = _padded(page.keys[is_word], 2)
    named = _padded(page.styles[:, 1])
    marked = (shapes[:-1] == MARK) + 2 * (shapes[1:] == MARK)
    parted = gaps >= LINE
    glued = gaps == GLUED
    # A mark with a word tight against each side, as in 3.5 or up-to-date, joins them.
    joining = _padded(~is_word & glued[:-1] & glued[1:] & (marked[:-1] == 2) & (marked[1:] == 1))
    joined = joining[:-1] | joining[1:]
    conditions = [parted, gaps == INLINE, joined, marked > 0, glued]
    breaks = np.select(conditions, [_LINE, _TAG, _JOINED, _MARK, _IN_WORD], _SPACE)

    def side(own: slice, first: Ints, second: Ints) -> list[tuple[Any, ...]]:
        return [
            (keys[own], parted),
            (shapes[own], parted),
            (fines[own], parted),
            (near[first],),
            (near[first], near[second]),
            (named[own], gaps),
        ]

    edges = _slots(
        _EDGE,
        *side(slice(None, -1), words + 1, words),
        *side(slice(1, None), words + 2, words + 3),
        (gaps,),
        (gaps >= INLINE,),
        (breaks >= _MARK,),
        (gaps, marked),
        (shapes[:-1] * ~parted, shapes[1:] * ~parted, gaps),
    )
    edges = np.hstack((edges, _break_slots(breaks)))
    tag, own, parent, nearest, block, heading, stressed, linked = page.styles.T
    place, line = _scale(words[:-1]), _scale(np.cumsum(parted)[:-1])
    settings = _slots(
        _SETTING,
        *((part,) for part in (tag, own, nearest, block, heading, stressed, linked)),
        (own, parent),
        (line,),
        (place // 2,),
        *((place > step,) for step in (4, 5, 6, 7, 8)),
    )
    insides = _slots(_INSIDE, (page.keys,), (page.shapes,), (fine,))
    joints = _slots(_JOINT, (parted,), (gaps,), (kind[:-1], kind[1:], gaps > 0))
    chunks = np.cumsum(gaps > GLUED, dtype=np.int64)
    brackets = np.isin(page.keys, _OPENING).astype(np.int64) - np.isin(page.keys, _CLOSING)
    counted = (page.shapes[:, None] == np.arange(MARK, UNCASED + 1), brackets)
    tallies = np.cumsum(np.pad(np.column_stack(counted), ((1, 0), (0, 0))), axis=0, dtype=np.int32)
    running = _running(page.keys), _running(kinds)
    return Table(page, edges, settings, insides, joints, breaks, words, chunks, tallies, *running)


def _break_slots(breaks: Ints) -> Slots:
    return _slots(_BREAK, (breaks,))


def length_slots(lengths: Ints) -> Slots:
    return _slots(_LENGTH, (lengths.clip(0, 12),), (_scale(lengths),))


def whole_slots(table: Table, spans: Ints) -> Slots:
    """Returns whole-span features: a span's shape, and how its other mentions are styled."""
    first, end = spans.T
    held = table.tallies[end] - table.tallies[first]
    shapes = held[:, :-1] > 0
    sides = table.breaks[first], table.breaks[end]
    own = _slots(
        _WHOLE,
        (held[:, -1] != 0,),
        *((shape,) for shape in shapes.T),
        (shapes @ (1 << np.arange(shapes.shape[1])),),
        (np.minimum(table.chunks[end - 1] - table.chunks[first], 8),),
        (hashes(table.pattern, first, end),),
        sides,
        (np.minimum(*sides),),
        (hashes(table.spelling, first, end),),
    )
    starts = mentions_of(table.spelling, spans, MENTIONS)
    others = (starts >= 0) & (starts != spans[:, :1])
    starts = starts.clip(0)
    apart = np.minimum(table.breaks[starts], table.breaks[starts + np.diff(spans)])
    headings = table.page.styles[starts, Style._fields.index("heading")]
    echoes = _slots(
        _ECHO,
        (_scale(others.sum(axis=1)),),
        ((others * (apart + 1)).max(axis=1),),
        ((others * (apart >= _MARK) * headings).max(axis=1),),
    )
    return np.hstack((own, echoes))


def near_slots(table: Table, field: int, mentions: Ints) -> tuple[Slots, Slots]:
    """How far each gap is from another field's mentions, and which tokens those cover."""
    words, gaps = table.words, np.arange(len(table.words))
    starts, ends = mentions.T
    far = 10**9
    lines = np.cumsum(table.page.gaps >= LINE)
    behind, ahead = np.searchsorted(ends, gaps, "right"), np.searchsorted(starts, gaps)
    since = _scale(words - np.append(-far, words[ends])[behind]).clip(0, 7)
    until = _scale(np.append(words[starts], far)[ahead] - words).clip(0, 7)
    below = (lines - np.append(-far, lines[ends - 1])[behind]).clip(0, 4)
    near = (since,), (since == 0,), (below,), (until,), (until == 0,), (since * until == 0,)
    family = _NEAR + 2 * field
    return _slots(family, *near), _slots(family + 1, (ahead[1:] > behind[:-1],))


def prior(fields: int, values: Iterable[tuple[Table, Ints]]) -> Weights:
    """Returns the prior weights for any field, given the mentions of its known values.

    A value seldom starts or ends inside a word, runs over a line's end, leaves a bracket open,
    overlaps another field's, or puts two shapes side by side that no known value does.
    """
    weights = np.zeros(SLOTS, np.float32)
    yes = (np.ones(1, np.bool_),)
    for flip in (STARTS, ENDS):
        weights[_break_slots(np.array([_IN_WORD, _JOINED, _SPACE]))[:, 0] ^ flip] = -6, -3, -1
    weights[_slots(_JOINT, yes)], weights[_slots(_WHOLE, yes)] = -2, -4
    for field in range(fields):
        weights[_slots(_NEAR + 2 * field + 1, yes)] = -3
    spaces = (np.arange(GLUED + 1, BLOCK + 1),)
    weights[_slots(_JOINT, spaces, spaces)[:, 1]] = -_NOVELTY
    for table, mentions in values:
        for first, end in mentions:
            inner = slice(first + 1, end)
            weights[table.joints[inner, 2][table.page.gaps[inner] > GLUED]] = _NOVELTY
    return weights
