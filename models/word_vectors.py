"""Builds the English word vectors: python word_vectors.py DATA WORDNET OUTPUT

DATA is the folder of public data sets, and WORDNET that of WordNet 3.0's files. No label is read,
and no test file. The texts' licences all allow commercial use.
"""

import csv
import gzip
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from classmark.encoder import cached_embeddings, open_encoder
from classmark.kinds.tokens import tokenise
from classmark_training.features.vector_fitting import distinct_words, fit_word_vectors

FILES = (
    "banking77/train.csv.gz",
    "bills_cap/train.csv.gz",
    "bills_crs/train.csv.gz",
    "goemotions/train.csv.gz",
    "mr/mr.csv.gz",
)
SEMCOR = "semcor_nouns/contexts.csv.gz"
# A word of the encoder's vocabulary counts as occurring this many times more.
VOCABULARY_BONUS = 5
# Shorter words are kept only if common, or else much gibberish would pass for English.
FEWEST_LETTERS, COMMON = 3, 200


def texts_of(file: Path) -> list[str]:
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        return [row["text"] for row in csv.DictReader(lines)]


def wordnet_texts(folder: Path) -> Iterator[str]:
    """Yields each sense's first word with its definition, and then its examples."""
    for part in ("noun", "verb", "adj", "adv"):
        for line in (folder / f"data.{part}").read_text().splitlines():
            if not line.startswith(" "):  # The licence is indented.
                fields, gloss = line.split(" | ", 1)
                word = fields.split()[4].partition("(")[0].replace("_", " ")
                definition = gloss.partition('"')[0].strip(" ;")
                yield f"{word}: {definition}"
                yield from re.findall('"([^"]+)"', gloss)


def commonest_words(texts: list[str], vocabulary: list[str]) -> list[str]:
    tokens = tokenise(texts)
    _, firsts, uses = np.unique(tokens.keys, return_index=True, return_counts=True)
    counts = Counter(dict(zip(tokens.spellings(texts, firsts), uses.tolist(), strict=True)))
    counts.update(dict.fromkeys(vocabulary, VOCABULARY_BONUS))
    return [
        word
        for word, count in counts.most_common()
        if re.fullmatch("[a-z'’]+", word) and (len(word) >= FEWEST_LETTERS or count >= COMMON)
    ]


def main(data: Path, wordnet: Path, output: Path) -> None:
    texts = [text for file in FILES for text in texts_of(data / file)]
    texts += [text.replace("_", " ") for text in dict.fromkeys(texts_of(data / SEMCOR))]
    texts += wordnet_texts(wordnet)
    encoder = open_encoder("default")
    words = distinct_words(commonest_words(texts, list(encoder.vocabulary())))
    table = fit_word_vectors(partial(cached_embeddings, encoder), words, texts)
    with output.open("wb") as file:
        table.write(file)
    print(f"Fitted {len(words):,} words on {len(texts):,} texts.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
