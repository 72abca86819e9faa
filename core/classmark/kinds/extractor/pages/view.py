"""The candidates for one field on one page, and their features."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.extractor.pages.features import (
    BIAS_SLOT,
    ENDS,
    SIDE,
    STARTS,
    Slots,
    Table,
    Weights,
    hashes,
    length_slots,
    near_slots,
    whole_slots,
)
from classmark.kinds.extractor.pages.kernels import best_spans, mentions_of, summed
from classmark.kinds.extractor.pages.page import Ints

# What a feature is of. WHOLE is the value too, but unknown to the shortlist. Another field's
# number is added to EASIER.
BIAS, WHOLE, VALUE, BEFORE, AFTER, TAG, EASIER = range(7)
_SHORTLIST, _MAX_ANCHORS = 40, 1000


class Found(NamedTuple):
    """The features of some spans, end to end."""

    owners: NDArray[np.int32]
    slots: Slots
    parts: NDArray[np.int16]

    def only(self, kept: NDArray[np.bool_]) -> "Found":
        return Found(self.owners[kept], self.slots[kept], self.parts[kept])


class View:
    """A page, with the spans found for the other fields, from which to extract one field."""

    def __init__(self, table: Table, others: Mapping[int, Ints]) -> None:
        self.table, self.mentions, self._near = table, {}, {}
        for field, span in others.items():
            starts = mentions_of(table.spelling, np.array([span]), _MAX_ANCHORS)[0]
            self.mentions[field] = starts[starts >= 0, None] + (span - span[0])
            self._near[field] = near_slots(table, field, self.mentions[field])

    def shortlist(self, weights: Weights, longest: int) -> Ints:
        """The best (first, end) spans, by the features that add up."""
        table = self.table
        starts, ends = (summed(weights, table.edges, flip) for flip in (STARTS, ENDS))
        starts[:-1] += summed(weights, table.settings, 0)
        insides, joints = summed(weights, table.insides, 0), summed(weights, table.joints, 0)
        for edges, covered in self._near.values():
            starts += summed(weights, edges, STARTS)
            ends += summed(weights, edges, ENDS)
            insides += summed(weights, covered, 0)
        lengths = summed(weights, length_slots(np.arange(longest + 1)), 0)
        return np.asarray(best_spans(starts, ends, insides, joints, lengths, _SHORTLIST))

    def values(self, spans: Ints) -> NDArray[np.uint64]:
        """Returns keys that are equal for mentions of the same value."""
        return hashes(self.table.spelling, spans[:, 0], spans[:, 1])

    def features(self, spans: Ints) -> Found:
        table = self.table
        each = np.arange(len(spans), dtype=np.int32)
        first, end = spans.T
        lengths = end - first
        holders = np.repeat(each, lengths)
        tokens = np.arange(len(holders)) + np.repeat(end - np.cumsum(lengths), lengths)
        inner = tokens > first[holders]
        starts, ends = table.edges[first] ^ STARTS, table.edges[end] ^ ENDS
        right = slice(SIDE, 2 * SIDE)
        groups = [
            (each, np.full((len(spans), 1), BIAS_SLOT, np.int32), BIAS),
            (each, whole_slots(table, spans), WHOLE),
            (each, np.hstack((starts[:, right], ends[:, :SIDE], length_slots(lengths))), VALUE),
            (holders, table.insides[tokens], VALUE),
            (holders[inner], table.joints[tokens[inner]], VALUE),
            (each, np.delete(starts, right, axis=1), BEFORE),
            (each, ends[:, SIDE:], AFTER),
            (each, table.settings[first], TAG),
        ]
        for field, (edges, covered) in self._near.items():
            both = np.hstack((edges[first] ^ STARTS, edges[end] ^ ENDS))
            groups += [(each, both, EASIER + field), (holders, covered[tokens], EASIER + field)]
        parts = np.array([part for *_, part in groups], np.int16)
        return Found(
            np.concatenate([rows.repeat(slots.shape[1]) for rows, slots, _ in groups]),
            np.concatenate([slots.ravel() for _, slots, _ in groups]),
            parts.repeat([slots.size for _, slots, _ in groups]),
        )
