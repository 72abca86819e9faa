"""The uses of a word in some texts, and the collocations of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from classmark.errors import InputError
from classmark.kinds.decision_list.collocations import (
    END,
    FIRST,
    FROM,
    OWN,
    OWN_END,
    PLACE,
    TEXT,
    TO,
    find_contexts,
    gather,
)
from classmark.kinds.tokens import Tokens, tokenise


def _plural(word: str) -> str:
    if re.search("(s|x|z|ch|sh)$", word):
        return f"{word}es"
    return f"{word[:-1]}ies" if re.search("[^aeiou]y$", word) else f"{word}s"


def forms_of(words: Sequence[str]) -> NDArray[np.uint64]:
    """The keys of some words, with their regular English plurals and possessives."""
    spelt = []
    for word in words:
        tokens = tokenise([word])
        if tokens.content.tolist() != [True]:
            raise InputError(f"{word!r} is not one word. Give a single word, with no hyphen.")
        plain = tokens.spellings([word], np.zeros(1, np.int64))[0]
        spelt += [word, _plural(plain), f"{plain}'s"]
    tokens = tokenise(spelt)
    forms = np.unique(tokens.keys[tokens.starts[:-1][np.diff(tokens.starts) == 1]])
    forms.flags.writeable = False  # Read-only as in serving, so that kernels compile once.
    return forms


@dataclass(frozen=True)
class Collocations:
    keys: NDArray[np.uint64]
    rows: NDArray[np.int64]  # One occurrence of each, as `gather` gives it.
    matrix: csr_array  # contexts x collocations: 1 where one has the other


@dataclass(frozen=True)
class Contexts:
    texts: Sequence[str]
    word: str  # Empty if each text is one context.
    forms: NDArray[np.uint64]
    tokens: Tokens
    rows: NDArray[np.int64]

    @classmethod
    def find(cls, texts: Sequence[str], words: Sequence[str]) -> Self:
        forms = forms_of(words)
        tokens = tokenise(texts)
        word = "".join(words[:1]).strip().lower()
        return cls(texts, word, forms, tokens, find_contexts(texts, tokens, forms))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, contexts: NDArray[np.int64]) -> Self:
        return replace(self, rows=self.rows[contexts])

    def present(self) -> Self:
        if not len(self):
            raise InputError(f"No text has the word {self.word!r}. Check --word and --text-column.")
        return self

    @property
    def owners(self) -> NDArray[np.int64]:
        """Each context's text."""
        return self.rows[:, TEXT]

    @property
    def turns(self) -> NDArray[np.int64]:
        """How many contexts come before each in its text."""
        return np.arange(len(self)) - np.searchsorted(self.owners, self.owners)

    @cached_property
    def collocations(self) -> Collocations:
        starts, keys, rows = gather(self.rows, self.tokens.keys, self.forms)
        keys, firsts, columns = np.unique(keys, return_index=True, return_inverse=True)
        ones = np.ones(len(columns), np.float32)
        matrix = csr_array((ones, columns, starts), shape=(len(self), len(keys)))
        matrix.sum_duplicates()
        return Collocations(keys, rows[firsts], matrix.sign())

    def spellings(self, columns: NDArray[np.int64]) -> list[str]:
        """Returns each collocation's words, as a text spelt them."""
        runs = [range(a, b + 1) for a, b in self.collocations.rows[columns][:, [FROM, TO]].tolist()]
        places = np.array([place for run in runs for place in run], np.int64)
        words = iter(self.tokens.spellings(self.texts, places))
        return [" ".join(" ".join(next(words) for _ in run).split()) for run in runs]

    def around(self, reach: int) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """Returns (use, key) for the words within `reach` of a use that belong to no other use."""
        places = self.rows[:, [PLACE]] + np.arange(-reach, reach + 1)
        inside = (places >= self.rows[:, [OWN]]) & (places < self.rows[:, [OWN_END]])
        uses, keys = np.nonzero(inside)[0], self.tokens.keys[places[inside]]
        other = ~np.isin(keys, self.forms)
        return uses[other], keys[other]

    def passages(self) -> list[str]:
        spans = self.tokens.spans
        starts, ends = spans[self.rows[:, FIRST], 0], spans[self.rows[:, END] - 1, 1]
        cuts = zip(self.owners.tolist(), starts.tolist(), ends.tolist(), strict=True)
        return [self.texts[text][start:end] for text, start, end in cuts]
