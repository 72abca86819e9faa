"""Adds a dictionary's categories as features. Like a word, each also has a negated form."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_array, block_diag, csr_array, eye_array, hstack

from classmark.kernels.lexicon import (
    EXACT,
    MORE,
    PHRASES,
    ROW,
    SINGLES,
    TERM,
    TEXT,
    WILDCARD,
    Entries,
    keys_of,
    search,
    spell,
)
from classmark.kernels.linear import index_keys
from classmark.kernels.text.characters import pack
from classmark.kernels.versions import FEATURISER_VERSION
from classmark_training.features.corpus import CATEGORY, Corpus
from classmark_training.features.weighting import Weighting
from classmark_training.options import Categories


def _spelt_anew(entries: Sequence[str]) -> list[str]:
    """Spells entries as the newest featuriser does. A version's settings may hold older ones."""
    foreign = [entry for entry in entries if not entry.isascii()]
    stems = [entry.removesuffix(WILDCARD) for entry in foreign]
    spellings = spell(stems) if stems else []
    changed = {
        entry: spelling + entry[len(stem) :]
        for entry, stem, spelling in zip(foreign, stems, spellings, strict=True)
        if spelling
    }
    return [changed.get(entry, entry) for entry in entries]


def tabulate(lexicon: Categories, literal: bool) -> tuple[list[str], NDArray[np.bool_]]:
    """Returns the spellings to search for, and a spellings x categories membership matrix."""
    rows: dict[str, int] = {}
    cells = []
    for category, (_, entries) in enumerate(lexicon):
        for entry in _spelt_anew(entries):
            spelling = entry if literal else entry.replace("'", "")
            for at, char in enumerate(spelling):
                if char == EXACT:
                    rows.setdefault(spelling[: at + 1] + MORE, len(rows))
            spelling += "" if spelling.endswith(WILDCARD) else EXACT
            cells.append((rows.setdefault(spelling, len(rows)), category))
    members = np.zeros((len(rows), len(lexicon)), np.bool_)
    members[tuple(zip(*cells, strict=True))] = True
    return list(rows), members


@lru_cache(maxsize=1)
def _table(lexicon: Categories) -> tuple[NDArray[np.uint64], csr_array]:
    """Returns a dictionary's keys in an artifact, and a keys x category features matrix."""
    spellings, members = tabulate(lexicon, literal=False)
    # Rows with these keys tell the kernel what to search for.
    modes = [SINGLES, PHRASES] if any(x.endswith(MORE) for x in spellings) else [SINGLES]
    keys = keys_of(spellings), keys_of(spellings, negated=True), np.array(modes, np.uint64)
    plain = csr_array(members, dtype=np.float32)
    both = block_diag([plain, plain, csr_array((len(modes), 0), dtype=np.float32)], format="csr")
    return np.concatenate(keys), both


def _ones(rows: NDArray[np.integer], columns: NDArray[np.integer], *shape: int) -> csr_array:
    cells = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), cells), shape=shape)


def _search(corpus: Corpus, keys: NDArray[np.uint64], mode: int) -> NDArray[np.int64]:
    entries = Entries(index_keys(keys), keys)
    return np.asarray(search(*pack(corpus.texts), entries, mode, FEATURISER_VERSION)[0])


def listed_words(corpus: Corpus, keys: NDArray[np.uint64]) -> csr_array:
    """Corpus features x keys: 1 where a word matches the entry with that key."""
    found, order = _search(corpus, keys, SINGLES), np.argsort(corpus.keys)
    listed, firsts = np.unique(found[:, TERM].astype(np.uint64), return_index=True)
    words = order[np.searchsorted(corpus.keys, listed, sorter=order)]
    return _ones(words, found[firsts, ROW], len(corpus.keys), len(keys))


def with_categories(corpus: Corpus, lexicon: Categories) -> Corpus:
    """Adds a term for each occurrence of a phrase and then, last of all, the categories."""
    if lexicon in corpus.extended:
        return corpus.extended[lexicon]
    keys, members = _table(lexicon)
    phrases = _search(corpus, keys, PHRASES)
    count = len(phrases)
    width = members.shape[1]
    parts = block_array(
        [
            [corpus.parts, None, listed_words(corpus, keys) @ members],
            [None, csr_array((count, count), dtype=np.float32), members[phrases[:, ROW]]],
            [None, None, eye_array(width, dtype=np.float32)],
        ],
        format="csr",
    )
    occurrences = _ones(phrases[:, TEXT], np.arange(count), len(corpus.texts), count + width)
    corpus.extended[lexicon] = Corpus(
        np.pad(corpus.keys, (0, count + width)),
        np.pad(corpus.kinds, (0, count + width), constant_values=CATEGORY),
        hstack([corpus.terms, occurrences], format="csr"),
        parts,
    )
    return corpus.extended[lexicon]


def entry_rows(
    lexicon: Categories, weighting: Weighting, weights: NDArray[np.floating]
) -> tuple[NDArray[Any], ...]:
    """Returns the entries' keys, weights and norms, which score phrases and unseen words."""
    keys, members = _table(lexicon)
    last = slice(-members.shape[1], None)
    return keys, members @ (weighting.parts[last] @ weights), members @ weighting.norms[last]
