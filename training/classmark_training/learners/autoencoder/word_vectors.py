"""Provides the autoencoder's initial word vectors: none, learnt from the texts, or from a file."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from classmark.errors import InputError
from classmark.kinds.tokens import Index, tokenise
from classmark_training.data.vector_files import ENTRY, MAX_WORDS, narrowed
from classmark_training.learners.examples import Examples
from classmark_training.options import TrainOptions

_WINDOW = 4  # The co-occurrence window, in words to each side.


def starting_vectors(
    examples: Examples, options: TrainOptions, storable: NDArray[np.uint64]
) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """Keys and their vectors, to which the random start is added."""
    if options.vectors == "pool":
        texts = [examples.corpus.texts[row] for row in [*examples.rows, *examples.pool]]
        return _learn(texts, storable, options.seed)
    if options.vectors == "file" and not options.file_vectors:
        raise InputError("This model's word vectors came from a file. Give --vectors FILE again.")
    entries = np.frombuffer(options.file_vectors, ENTRY)
    return entries["key"].copy(), entries["vector"].copy()


def _learn(
    texts: list[str], storable: NDArray[np.uint64], seed: int
) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """The SVD of positive pointwise mutual information (Levy, Goldberg and Dagan 2015)."""
    tokens = tokenise(texts)
    keys = storable[np.isin(storable, tokens.keys)][:MAX_WORDS]
    ids = Index(keys).rows(tokens.keys)
    ids, owners = ids[ids >= 0], tokens.owners[ids >= 0]
    shape = len(keys), len(keys)
    counts = csr_array(shape, dtype=np.float32)
    for gap in range(1, _WINDOW + 1):
        at = np.flatnonzero(owners[gap:] == owners[:-gap])
        closeness = np.full(len(at), 1 / gap, np.float32)
        counts += csr_array((closeness, (ids[at], ids[at + gap])), shape)
    pairs = coo_array(counts + counts.T)
    if not pairs.nnz:
        raise InputError("No two known words share a text, so --vectors pool can learn nothing.")
    totals = pairs.sum(axis=0)
    contexts = totals**0.75 / (totals**0.75).sum()
    pairs.data = np.log(pairs.data / totals[pairs.row] / contexts[pairs.col]).clip(0)
    return keys, narrowed(pairs.tocsr(), seed)
