"""fastText, called through its C++ binding, which skips the checks of its Python wrapper."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, punctuation
from typing import TYPE_CHECKING, Any

import fasttext

if TYPE_CHECKING:
    from benchmarks.harness.data import Rows

# The most accurate of nine tried on a held-out part of bills_crs's training file.
SETTINGS = {"epoch": 50, "lr": 1.0, "wordNgrams": 2, "dim": 32, "loss": "ova", "bucket": 200_000}
# On one thread, training can stop with NaN: each of the first 11 fills a part of the weights.
_THREADS = 11
_PREFIX = "__label__"
# fastText splits at spaces only, and is two points less accurate with the punctuation left in.
# A byte table is the cheapest way to take that out, and to fold the case.
_PLAIN = bytes.maketrans(
    f"{ascii_uppercase}{punctuation}\n".encode(),
    ascii_lowercase.encode() + b" " * (len(punctuation) + 1),
)


def _line(text: str) -> bytes:
    return text.encode().translate(_PLAIN) + b"\n"


def train(rows: "Rows", folder: Path, **changes: object) -> Path:
    source, model = folder / "fasttext.txt", folder / "fasttext.bin"
    source.write_bytes(
        b"".join(
            f"{_PREFIX}{label.replace(' ', '~')} ".encode() + _line(text)
            for text, label in zip(rows.texts, rows.labels, strict=True)
        )
    )
    trained = fasttext.train_supervised(
        str(source), thread=_THREADS, verbose=0, **SETTINGS | changes
    )
    trained.save_model(str(model))
    return model


class FastText:
    """`k` is the number of labels wanted, or -1 for all."""

    def __init__(self, path: Path) -> None:
        self._model = fasttext.load_model(str(path)).f

    def one(self, text: str, k: int) -> Any:
        """Pairs of probability and label."""
        return self._model.predict(_line(text), k, 0.0, "strict")

    def batch(self, texts: Sequence[str], k: int) -> Any:
        """Each text's labels, and each text's probabilities."""
        return self._model.multilinePredict([_line(text) for text in texts], k, 0.0, "strict")

    def labels(self, texts: Sequence[str]) -> list[str]:
        return [top.removeprefix(_PREFIX).replace("~", " ") for (top,) in self.batch(texts, 1)[0]]


def code(model: Path, source: Path, target: Path) -> None:
    """The script that a user would write to add a label and a probability to each row."""
    peer = FastText(model)
    with source.open(newline="") as read, target.open("w", newline="") as written:
        rows, writer = csv.reader(read), csv.writer(written)
        header = next(rows)
        writer.writerow([*header, "probability", "predicted_label"])
        column = header.index("text")
        writer.writerows([*row, *peer.one(row[column], 1)[0]] for row in rows)


if __name__ == "__main__":
    code(*map(Path, sys.argv[1:]))
