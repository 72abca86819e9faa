"""Groups near-duplicates, which inflate scores if they fall on both sides of a split.

A text joins the group of an earlier text with which it shares at least 80% of its distinct words
(Jaccard), found by MinHash. A group's hash comes from its first text and groups never merge, so
adding rows moves no row to another fold.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import PredefinedSplit

from classmark.kernels.compiler import kernel, step

FOLDS = 5
_SIMILARITY = 0.8
# A pair at the threshold shares a band with probability 1 - (1 - 0.8^4)^12 = 0.998.
_BANDS, _BAND_SIZE = 12, 4
_MAX_COMPARED = 6
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fold_of(groups: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (groups % np.uint64(FOLDS)).astype(np.int64)


def held_out_folds(groups: NDArray[np.uint64]) -> list[NDArray[np.int64]]:
    """The rows of each fold. A handful of rows may have fewer folds, or none."""
    return [held for rest, held in PredefinedSplit(fold_of(groups)).split() if len(rest)]


@step
def _mix(value: Any) -> Any:
    value = (value ^ value >> np.uint64(31)) * _ODD
    return value ^ value >> np.uint64(32)


@kernel
def group_texts(starts: Any, columns: Any, keys: Any, is_token: Any) -> Any:
    count = len(starts) - 1
    groups, sizes = np.zeros(count, np.uint64), np.zeros(count, np.int64)
    mask = np.uint64((1 << int(np.log2(count + 1) + 2)) - 1)
    latest = np.full((_BANDS, int(mask) + 1), -1, np.int32)
    earlier = np.full((count, _BANDS), -1, np.int32)
    hashes = np.empty((count, _BANDS), np.uint64)
    holder = np.full(len(keys), -1, np.int32)
    least = np.empty(_BANDS * _BAND_SIZE, np.uint64)
    for text in range(count):
        least[:] = ~np.uint64(0)
        for column in columns[starts[text] : starts[text + 1]]:
            if is_token[column]:
                holder[column] = text
                sizes[text] += 1
                groups[text] += keys[column]
                for at in range(len(least)):
                    least[at] = min(least[at], _mix(keys[column] + np.uint64(at) * _ODD))
        groups[text] = _mix(groups[text])
        best = _SIMILARITY - 1e-9
        for band in range(_BANDS):
            hashes[text, band] = _mix(least[band * _BAND_SIZE : (band + 1) * _BAND_SIZE].sum())
            bucket = hashes[text, band] & mask
            other = earlier[text, band] = latest[band, bucket]
            latest[band, bucket] = text
            compared = 0
            while other >= 0 and compared < _MAX_COMPARED and best < 1:
                if hashes[other, band] == hashes[text, band]:
                    compared += 1
                    shared = 0
                    for column in columns[starts[other] : starts[other + 1]]:
                        shared += holder[column] == text
                    similarity = shared / (sizes[text] + sizes[other] - shared) if shared else 1.0
                    if similarity > best:
                        best, groups[text] = similarity, groups[other]
                other = earlier[other, band]
    return groups
