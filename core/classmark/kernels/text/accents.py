"""Keys for words with accents, from which a model can find the same word with other accents.

A key's *stem* is the lowest 41 bits of the key that its word has without accents. An ordinary key
starts with the bit 1. An accented word's key is

    0 1 | a tag: 21 bits that depend on the accents | the stem, scrambled by the tag

So `médico` and `medico` have different keys and one stem, and a model stores nothing but its keys.
Scrambling spreads a word's spellings over a hash table, where they would otherwise queue.
"""

from typing import Any

import numpy as np

from classmark.kernels.compiler import step

_STEM_BITS = np.uint64(41)
_STEM, _TAG = np.uint64((1 << 41) - 1), np.uint64((1 << 21) - 1)
_ACCENTED = np.uint64(1 << 62)
_ODD = np.uint64(0x9E3779B97F4A7C15)


@step
def accented_key(with_accents: Any, without: Any) -> Any:
    """Makes a word's key from the hashes of its spelling with accents and without them."""
    tag = with_accents & _TAG
    return _ACCENTED | tag << _STEM_BITS | (without ^ tag * _ODD) & _STEM


@step
def is_accented(key: Any) -> bool:
    return bool(key >> np.uint64(62) == np.uint64(1))


@step
def stem_of(key: Any) -> Any:
    tag = key >> _STEM_BITS & _TAG if is_accented(key) else np.uint64(0)
    return (key ^ tag * _ODD) & _STEM


@step
def list_by_stem(places: Any, keys: Any, row: int) -> None:
    """Lets `find_alike` find an accented key's row, unless it finds another with that stem."""
    stem, mask = stem_of(keys[row]), np.uint64(len(places) - 1)
    place = stem & mask
    while places[place] >= 0:
        other = keys[places[place]]
        if is_accented(other) and stem_of(other) == stem:
            return
        place = (place + np.uint64(1)) & mask
    places[place] = row


@step
def find_alike(places: Any, keys: Any, key: Any, untrained: int) -> int:
    """Returns the row of a word that is this one but for accents, or -1.

    The word without accents is preferred, then the accented one in the earliest row. One of the
    first `untrained` rows is the last resort.
    """
    stem, mask = stem_of(key), np.uint64(len(places) - 1)
    place, found = stem & mask, -1
    while places[place] >= 0 and found < untrained:
        if stem_of(keys[np.uint64(places[place])]) == stem:
            found = places[place]
        place = (place + np.uint64(1)) & mask
    return found
