"""Texts as bags of the words that can tell one topic from another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from classmark.kernels.versions import FEATURISER_VERSION
from classmark.kinds.tokens import Index
from classmark.kinds.topics.terms import terms_of
from classmark_training.features.near_duplicates import group_texts

# scikit-learn's list has words that a text can well be about, and lacks a few function words.
_TOPICAL = "bill fire interest system mill mine cry computer"
_ALSO = "did does doing just shall having ought theirs yes let im ive dont didnt doesnt isnt thats"
STOP_WORDS = (ENGLISH_STOP_WORDS - set(_TOPICAL.split())) | set(_ALSO.split())
MAX_SHARE = 0.4
# A word in at most this many texts is never dropped as too common, for small corpora's sake.
_NEVER_COMMON = 50
_NUMBER = re.compile(r"\d+(st|nd|rd|th|s|am|pm)?")
_HIRAGANA = re.compile("[\u3041-\u309f]")  # Japanese writes its particles and endings in these.


@dataclass(frozen=True)
class Bags:
    starts: NDArray[np.int64]  # Where each text's ids start, then where the last ends.
    ids: NDArray[np.int32]  # Of each kept token, end to end.
    keys: NDArray[np.uint64]  # By id, commonest first.
    words: list[str]  # By id.
    groups: NDArray[np.uint64]  # A hash for each text, which its near-duplicates share.
    # The keys of the stop words and common words that differ from a kept word only in accents.
    left_out: NDArray[np.uint64]

    def counts(self) -> csr_array:
        """Texts x words."""
        return _counts(self.starts, self.ids, len(self.keys))


def _counts(starts: NDArray[np.int64], ids: NDArray[np.integer], width: int) -> csr_array:
    parts = (np.ones(len(ids), np.float32), ids.astype(np.int32), starts.astype(np.int32))
    counts = csr_array(parts, shape=(len(starts) - 1, width))
    counts.sum_duplicates()
    return counts


def _is_topical(word: str) -> bool:
    stem, apostrophe, ending = word.partition("'")
    return not (
        len(word) < 2
        or stem in STOP_WORDS
        or (apostrophe and (ending == "t" or len(stem) < 2) and len(ending) < 3)
        or not any(map(str.isalpha, word))
        or _NUMBER.fullmatch(word)
        or _HIRAGANA.search(word)
    )


def bag(texts: Sequence[str], most_share: float = MAX_SHARE) -> Bags:
    """Builds bags of words without function words, numbers, or words in over `most_share` of texts.

    A word must occur in two near-duplicate groups, so that the model does not leak a single text.
    """
    terms = terms_of(texts)
    keys, firsts, ids = np.unique(terms.keys, return_index=True, return_inverse=True)
    counts = _counts(terms.starts, ids, len(keys))
    groups = group_texts(counts.indptr, counts.indices, keys, terms.content[firsts])
    distinct, members = np.unique(groups, return_inverse=True)
    grouping = _counts(np.arange(len(texts) + 1), members, len(distinct))
    spread = np.bincount((grouping.T.tocsr() @ counts).indices, minlength=len(keys))
    most = max(most_share * len(distinct), _NEVER_COMMON)
    kept = np.flatnonzero((spread >= 2) & (spread <= most))
    kept = kept[np.argsort(-spread[kept], kind="stable")]
    words = [word.replace("’", "'") for word in terms.spellings(texts, firsts[kept])]
    topical = np.fromiter(map(_is_topical, words), np.bool_, len(words))
    kept = kept[topical]
    renumbered = np.full(len(keys), -1, np.int32)
    renumbered[kept] = np.arange(len(kept))
    found = renumbered[ids]
    starts = np.concatenate([[0], np.cumsum(found >= 0)])[terms.starts]
    words = [word for word, wanted in zip(words, topical, strict=True) if wanted]
    dropped = keys[(renumbered < 0) & (spread >= 2)]
    left_out = dropped[Index(keys[kept]).word_rows(dropped, FEATURISER_VERSION) >= 0]
    return Bags(starts, found[found >= 0], keys[kept], words, groups, left_out)
