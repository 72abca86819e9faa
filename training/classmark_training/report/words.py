"""Finds negated and unknown words in texts, with the model's own featuriser."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.kernels.compiler import kernel
from classmark.kernels.tallies import UNKNOWN
from classmark.kernels.text.characters import pack
from classmark.kernels.text.terms import read_text
from classmark.kernels.text.tokens import CONTENT, END, FIRST, FLAGS, NEGATED, SLOTS, workspace
from classmark.kinds.linear import untrained_rows
from classmark_training.report.scored import Scored

# The kinds whose `keys` are the featuriser's.
NGRAM_KINDS = ("linear", "accurate")
_BATCH = 2000
_MAX_LISTED = 40


@dataclass(frozen=True)
class UnknownWord:
    word: str
    rows: int
    errors: int


@dataclass(frozen=True)
class Words:
    negated: NDArray[np.bool_]
    unknown: list[UnknownWord]  # Those in the most rows.


@kernel
def _read(data: bytes, sizes: bytes, known: Any, featuriser: int) -> Any:
    """Which texts negate a word, and (text, start, end) of each word that `known` lacks."""
    lengths = np.frombuffer(sizes, np.int64)
    work = workspace(data, lengths, featuriser)
    negated, unknown, at = np.zeros(len(lengths), np.bool_), [], 0
    for text, length in enumerate(lengths):
        tokens, _, at = read_text(data, at, length, work)
        for token in range(tokens):
            flags, key = work.tokens[token, FLAGS], work.keys[SLOTS * token]
            if flags & NEGATED:  # A negated word has another key, so do not count it as unknown.
                negated[text] = True
            elif flags & CONTENT and len(known):
                place = min(np.searchsorted(known, key), len(known) - 1)
                if known[place] != key:
                    first, last = work.tokens[token, FIRST], work.tokens[token, END] - 1
                    unknown.append((text, work.origins[first], work.reaches[last]))
    return negated, unknown


def read_words(scored: Scored) -> Words:
    model = scored.model
    right = scored.right
    ngrams = model.manifest.kind in NGRAM_KINDS
    keys = model.arrays["keys"][untrained_rows(model.arrays) :] if ngrams else ()
    known = np.sort(np.asarray(keys, np.uint64))
    negated = []
    rows, errors = Counter[str](), Counter[str]()
    for first in range(0, len(scored.texts), _BATCH):
        texts = scored.texts[first : first + _BATCH]
        flags, spans = _read(*pack(texts), known, model.manifest.featuriser)
        negated.append(flags)
        uses = dict.fromkeys((at, texts[at][start:end].lower()) for at, start, end in spans)
        rows.update(word for _, word in uses)
        errors.update(word for at, word in uses if not right[first + at])
    # Confirm with the model, since its dictionary may cover a word that has no key.
    common = [word for word, _ in rows.most_common(25 * _MAX_LISTED)]
    lacked = model.kind.score(common).tallies[:, UNKNOWN].tolist() if common else []
    unknown = [UnknownWord(word, rows[word], errors[word]) for word in compress(common, lacked)]
    return Words(np.concatenate(negated), unknown[:_MAX_LISTED])
