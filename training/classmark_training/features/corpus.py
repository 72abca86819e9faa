"""Texts as sparse counts. A corpus is featurised once; every fold and teacher slices it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, vstack

from classmark.kernels.compiler import allocating_step, kernel
from classmark.kernels.text.characters import pack
from classmark.kernels.text.terms import frequency_weight, probe, read_grams, read_text
from classmark.kernels.text.tokens import END, SLOTS, workspace
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.kinds.tokens import Index
from classmark_training.features.near_duplicates import group_texts
from classmark_training.options import Categories

TOKEN, PAIR, TRIPLE, GRAM, CATEGORY = range(5)


@dataclass(frozen=True)
class Corpus:
    keys: NDArray[np.uint64]
    kinds: NDArray[np.uint8]
    terms: csr_array  # texts x features: 1 + log(count) of each term
    parts: csr_array  # features x features: maps each to itself and to its n-grams
    texts: Sequence[str] = ()
    # Caches the copies with a dictionary's features added, for all folds and tunings to reuse.
    extended: dict[Categories, "Corpus"] = field(default_factory=dict, init=False)

    @cached_property
    def groups(self) -> NDArray[np.uint64]:
        """A hash for each text, which its near-duplicates share."""
        terms = self.terms
        return np.asarray(group_texts(terms.indptr, terms.indices, self.keys, self.kinds == TOKEN))

    def plus(self, other: "Corpus") -> "Corpus":
        """Returns a corpus with the other's texts, and its new features, after these."""
        places = Index(self.keys).rows(other.keys)
        new = np.flatnonzero(places < 0)
        places[new] = len(self.keys) + np.arange(len(new))
        size = len(self.keys) + len(new)

        def stacked(own: csr_array, others: csr_array) -> csr_array:
            moved = others.data, places[others.indices].astype(np.int32), others.indptr
            upper = csr_array((own.data, own.indices, own.indptr), shape=(own.shape[0], size))
            return vstack([upper, csr_array(moved, shape=(others.shape[0], size))], format="csr")

        return Corpus(
            np.concatenate([self.keys, other.keys[new]]),
            np.concatenate([self.kinds, other.kinds[new]]),
            stacked(self.terms, other.terms),
            stacked(self.parts, other.parts[new]),
            [*self.texts, *other.texts],
        )


def featurise(texts: Sequence[str], featuriser: int = FEATURISER_VERSION) -> Corpus:
    keys, kinds, starts, columns, values, words, grams = _count(*pack(texts), featuriser)
    size = len(keys)
    terms = csr_array((values, columns, starts.astype(np.int32)), shape=(len(texts), size))
    spelling = csr_array((np.ones(len(words), np.float32), (words, grams)), shape=(size, size))
    parts = spelling + eye_array(size, dtype=np.float32, format="csr")
    return Corpus(keys, kinds, terms, parts, texts)


@allocating_step
def _with_room(array: Any, size: int) -> Any:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _count(data: bytes, sizes: bytes, featuriser: int) -> Any:
    lengths = np.frombuffer(sizes, np.int64)
    work = workspace(data, lengths, featuriser)
    keys, kinds, table = np.empty(0, np.uint64), np.empty(0, np.uint8), np.full(1, -1, np.int32)
    starts = np.zeros(len(lengths) + 1, np.int64)
    columns, values = np.empty(0, np.int32), np.empty(0, np.float32)
    words, grams = np.empty(0, np.int32), np.empty(0, np.int32)
    at = size = filled = spelt = 0
    for row, length in enumerate(lengths):
        tokens, distinct, at = read_text(data, at, length, work)
        # Room for every term, and for the n-grams of every word.
        most = distinct + 4 * (work.tokens[tokens - 1, END] + 2 * tokens) if tokens else 0
        keys, kinds = _with_room(keys, size + most), _with_room(kinds, size + most)
        columns, values = (
            _with_room(columns, filled + distinct),
            _with_room(values, filled + distinct),
        )
        words, grams = _with_room(words, spelt + most), _with_room(grams, spelt + most)
        if 2 * (size + most) > len(table):
            table = np.full(1 << int(np.log2(size + most) + 3), -1, np.int32)
            for feature in range(size):
                table[probe(table, keys, keys[feature])] = feature
        for term in range(distinct):
            slot = work.firsts[term]
            place = probe(table, keys, work.keys[slot])
            if table[place] < 0:
                table[place], keys[size], kinds[size] = size, work.keys[slot], slot % SLOTS
                size += 1
                for key in work.grams[: read_grams(slot, work)]:
                    spot = probe(table, keys, key)
                    if table[spot] < 0:
                        table[spot], keys[size], kinds[size] = size, key, GRAM
                        size += 1
                    words[spelt], grams[spelt] = table[place], table[spot]
                    spelt += 1
            columns[filled], values[filled] = table[place], frequency_weight(work.counts[term])
            filled += 1
        starts[row + 1] = filled
    return (
        keys[:size],
        kinds[:size],
        starts,
        columns[:filled],
        values[:filled],
        words[:spelt],
        grams[:spelt],
    )
