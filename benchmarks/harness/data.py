"""The public data sets, found through CLASSMARK_DATA."""

import os
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from classmark.sheets import open_sheet, write_sheet


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    labels: list[str]

    def at(self, indices: Iterable[int]) -> "Rows":
        kept = list(indices)
        return Rows([self.texts[at] for at in kept], [self.labels[at] for at in kept])

    def accuracy(self, predicted: Sequence[str | None]) -> float:
        """In percent."""
        return (
            100 * sum(a == b for a, b in zip(self.labels, predicted, strict=True)) / len(predicted)
        )


def path(name: str, split: str, suffix: str = "csv.gz") -> Path:
    found = Path(os.environ.get("CLASSMARK_DATA", ""), name, f"{split}.{suffix}")
    if not found.is_file():
        raise SystemExit(f"Set CLASSMARK_DATA to the folder that holds {name}/{found.name}.")
    return found


def read_columns(file: Path, names: Sequence[str]) -> list[list[str]]:
    with open_sheet(file) as sheet:
        batch = sheet.read()
        return [batch.strings(sheet.column(name)) for name in names]


def read(file: Path, label_column: str = "label") -> Rows:
    return Rows(*read_columns(file, ["text", label_column]))


def labelled(source: Path, target: Path, label_columns: Sequence[str], step: int = 1) -> Path:
    """Copies every `step`th row of those that have all of these labels."""
    names = ["text", *label_columns]
    rows = [row for row in zip(*read_columns(source, names), strict=True) if all(row[1:])]
    with write_sheet(target, names) as writer:
        writer.write([list(column) for column in zip(*rows[::step], strict=True)])
    return target


def bills(folder: Path, quick: bool) -> Path:
    """The training file of the speed benchmarks, or a tenth of it for a quick run."""
    source = path("bills_crs", "train")
    return labelled(source, folder / "bills.csv", ["label"], 10) if quick else source


def shuffled(rows: Rows, seed: int) -> Rows:
    order = list(range(len(rows.texts)))
    random.Random(seed).shuffle(order)
    return rows.at(order)
