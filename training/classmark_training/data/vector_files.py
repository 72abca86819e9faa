"""Reads a file of word vectors for the autoencoder."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.errors import InputError
from classmark.kinds.tokens import WORD_WIDTH as WIDTH
from classmark.kinds.tokens import tokenise
from classmark.sheets.streams import open_lines

MAX_WORDS = 100_000
ENTRY = np.dtype([("key", "<u8"), ("vector", "<f4", WIDTH)])
_LENGTH = 0.3  # Of a starting vector.
_FORMAT = "Give word2vec's or GloVe's text format: on each line, a word and then its numbers."


def narrowed(matrix: Any, seed: int) -> NDArray[np.float32]:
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
    entries = np.empty(len(keys), ENTRY)
    entries["key"], entries["vector"] = keys, narrowed(matrix[single[firsts]], 0)
    return entries.tobytes()


def _parse(file: Path) -> tuple[list[str], NDArray[np.float32]]:
    words: list[str] = []
    rows: list[NDArray[np.float32]] = []
    with open_lines(file, advice=_FORMAT) as lines:
        for number, line in enumerate(islice(lines, MAX_WORDS + 1), 1):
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
    return words[:MAX_WORDS], np.array(rows[:MAX_WORDS])
