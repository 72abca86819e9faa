"""The models to time, each with texts that it was not trained on."""

import random
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import data, run
from classmark.errors import NotFoundError
from classmark.registry import Registry
from classmark.sheets import write_sheet

_MAX_TRAINING_ROWS = 4000


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    source: Path
    options: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ("label",)

    def rows(self) -> tuple[data.Rows, list[str]]:
        """Rows to train on, with the last level as their label, and other texts."""
        texts, *labels = data.read_columns(self.source, ["text", *self.label_columns])
        rows = [row for row in zip(texts, labels[-1], strict=True) if row[1] not in ("", "[]")]
        random.Random(0).shuffle(rows)
        seen = rows[: len(rows) * 4 // 5][: 3 * _MAX_TRAINING_ROWS]
        return data.Rows(*map(list, zip(*seen, strict=True))), [t for t, _ in rows[len(seen) :]]

    def train(self, folder: Path) -> str:
        try:
            Registry().resolve(self.name)
        except NotFoundError:
            run.progress(f"Training {self.title}")
            names, seen = ["text", *self.label_columns], set(self.rows()[0].texts)
            columns = data.read_columns(self.source, names)
            kept = [row for row in zip(*columns, strict=True) if row[0] in seen and all(row)]
            with write_sheet(folder / "rows.csv", names) as writer:
                writer.write(list(zip(*kept, strict=True)))
            flags = [part for name in self.label_columns for part in ("--label-column", name)]
            run.train(folder / "rows.csv", self.name, *flags, *self.options)
        return self.name


def linear() -> list[Subject]:
    bills, levels = data.path("bills_cap", "train"), ("label", "subtopic")
    news = data.path("reuters21578", "docs", "jsonl.gz")
    return [
        Subject("titles", "Bill titles, 32 labels", data.path("bills_crs", "train")),
        Subject("short", "Short questions, 77 labels", data.path("banking77", "train")),
        Subject("long", "Long posts", data.path("20newsgroups", "train")),
        Subject("chinese", "Chinese headlines", data.path("thucnews_zh", "train")),
        Subject("many", "200 labels", bills, label_columns=("subtopic",)),
        Subject("tree", "A hierarchy", bills, label_columns=levels),
        Subject("sets", "Multi-label news", news, label_columns=("topics",)),
    ]


def kinds() -> list[Subject]:
    reviews = data.path("mr", "mr")
    choices = {
        "linear": (),
        "decision-list": ("--learner", "decision-list"),
        "autoencoder": ("--learner", "autoencoder"),
        "kernel": ("--learner", "kernel"),
        "topics": ("--projection", "topics"),
        "accurate": ("--tier", "accurate"),
    }
    return [Subject(f"mr-{kind}", kind, reviews, options) for kind, options in choices.items()]


def spliced(rows: data.Rows, count: int) -> data.Rows:
    """Many distinct texts, each made of halves of two that share a label."""
    rng, by_label = random.Random(0), {}
    for text, label in zip(rows.texts, rows.labels, strict=True):
        by_label.setdefault(label, []).append(text.split())
    labels = rng.choices(rows.labels, k=count)
    pairs = (rng.choices(by_label[label], k=2) for label in labels)
    return data.Rows([" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs], labels)
