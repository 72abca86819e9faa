"""Where the autoencoder's word vectors start: nowhere, from the texts, or from a file."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from classmark.errors import InputError
from classmark.kinds.phrases import WIDTH
from classmark.sheets.streams import open_lines
from classmark.tokens import Index, tokenise
from classmark_training.linear import Examples
from classmark_training.options import TrainOptions

MOST_WORDS = 100_000
_ENTRY = np.dtype([("key", "<u8"), ("vector", "<f4", WIDTH)])
_WINDOW = 4  # Words to each side that count as a word's company.
_LENGTH = 0.3  # Of a starting vector.
_FORMAT = "Give word2vec's or GloVe's text format: on each line, a word and then its numbers."


def starting_vectors(
    examples: Examples, options: TrainOptions, storable: NDArray[np.uint64]
) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """Keys and their vectors, to which the random start is added."""
    if options.vectors == "pool":
        texts = [examples.corpus.texts[row] for row in [*examples.rows, *examples.pool]]
        return _learn(texts, storable, options.seed)
    if options.vectors == "file" and not options.file_vectors:
        raise InputError("This model's word vectors came from a file. Give --vectors FILE again.")
    entries = np.frombuffer(options.file_vectors, _ENTRY)
    return entries["key"].copy(), entries["vector"].copy()


def _learn(
    texts: list[str], storable: NDArray[np.uint64], seed: int
) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """The SVD of positive pointwise mutual information (Levy, Goldberg and Dagan 2015)."""
    tokens = tokenise(texts)
    keys = storable[np.isin(storable, tokens.keys)][:MOST_WORDS]
    ids, owners, shape = Index(keys).rows(tokens.keys), tokens.owners, (len(keys), len(keys))
    ids, owners, counts = ids[ids >= 0], owners[ids >= 0], csr_array(shape, dtype=np.float32)
    for gap in range(1, _WINDOW + 1):
        at = np.flatnonzero(owners[gap:] == owners[:-gap])
        counts += csr_array(
            (np.full(len(at), 1 / gap, np.float32), (ids[at], ids[at + gap])), shape
        )
    pairs = coo_array(counts + counts.T)
    if not pairs.nnz:
        raise InputError("No two known words share a text, so --vectors pool can learn nothing.")
    totals = pairs.sum(axis=0)
    contexts = totals**0.75 / (totals**0.75).sum()
    pairs.data = np.log(pairs.data / totals[pairs.row] / contexts[pairs.col]).clip(0)
    return keys, _narrowed(pairs.tocsr(), seed)


def _narrowed(matrix: Any, seed: int) -> NDArray[np.float32]:
    """Each row as WIDTH numbers, along the main directions, at the same length."""
    from sklearn.utils.extmath import randomized_svd

    left, strengths, _ = randomized_svd(matrix, WIDTH, random_state=seed % 2**32)
    vectors = np.pad(left * np.sqrt(strengths), ((0, 0), (0, WIDTH - len(strengths))))
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(_LENGTH * vectors / np.maximum(lengths, 1e-6), np.float32)


def read_vectors(file: Path) -> bytes:
    """A file's first words, as `TrainOptions.file_vectors`. Of two spellings, the first wins."""
    words, matrix = _parse(file)
    tokens = tokenise(words)
    single = np.flatnonzero(np.diff(tokens.starts) == 1)
    keys, firsts = np.unique(tokens.keys[tokens.starts[single]], return_index=True)
    if not len(keys):
        raise InputError(f"{file} has no word vectors. {_FORMAT}")
    entries = np.empty(len(keys), _ENTRY)
    entries["key"], entries["vector"] = keys, _narrowed(matrix[single[firsts]], 0)
    return entries.tobytes()


def _parse(file: Path) -> tuple[list[str], NDArray[np.float32]]:
    words: list[str] = []
    rows: list[NDArray[np.float32]] = []
    with open_lines(file, advice=_FORMAT) as lines:
        for number, line in enumerate(islice(lines, MOST_WORDS + 1), 1):
            cells = line.encode().split()  # As bytes, since a no-break space may be a word.
            if not cells or (number == 1 and len(cells) == 2 and b"".join(cells).isdigit()):
                continue  # word2vec starts with its size.
            width = len(rows[0]) if rows else len(cells) - 1
            try:
                row = np.array(cells[-width:], np.float32)
                # Some of GloVe's words have spaces in them.
                words.append(b" ".join(cells[:-width]).decode())
            except ValueError:
                row = np.empty(0, np.float32)
            if not (0 < len(row) == width < len(cells) and np.isfinite(row).all()):
                raise InputError(f"{file}, line {number} is not a word vector. {_FORMAT}")
            rows.append(row)
    return words[:MOST_WORDS], np.array(rows[:MOST_WORDS])
