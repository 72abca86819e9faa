"""Scoring in Python, on one core."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import classmark
from benchmarks.doors import subjects
from benchmarks.harness import data, run
from benchmarks.harness.tables import print_table
from benchmarks.harness.timing import best_seconds, one_core
from benchmarks.peers import fast_text
from classmark.registry import Registry

_TEXTS, _CHARACTERS = 2000, 1_000_000


def _each(score: Callable[[str], object], texts: list[str]) -> None:
    for text in texts:
        score(text)


def _micros(jobs: dict[str, Callable[[], object]], count: int) -> dict[str, float]:
    with one_core():
        return {name: 1e6 * s / count for name, s in best_seconds(jobs, 3, in_a_row=2).items()}


def _jobs(name: str, texts: list[str]) -> dict[str, Callable[[], object]]:
    model = classmark.load(name)
    return {
        "predict_proba": partial(model.predict_proba, texts),
        "one text": partial(_each, model.predict_proba, texts),
        "predict": partial(model.predict, texts),
        "explain": partial(model.explain, texts),
    }


def _some(texts: list[str], most: int = _TEXTS) -> list[str]:
    return texts[: min(most, _CHARACTERS * len(texts) // sum(map(len, texts)))]


def beside_fasttext(folder: Path) -> None:
    """fastText gets Chinese with spaces between the characters, and is not timed for that."""
    table = []
    for subject in subjects.linear():
        (rows, texts), spaced = subject.rows(), " ".join if subject.name == "chinese" else str
        rows = data.Rows(list(map(spaced, rows.texts)), rows.labels)
        if subject.name == "sets":  # One label for each set of topics would slow it unfairly.
            rows = data.Rows(rows.texts, [label.split('"')[1] for label in rows.labels])
        peer, texts = fast_text.FastText(fast_text.train(rows, folder, epoch=2)), _some(texts)
        jobs, theirs = _jobs(subject.train(folder), texts), list(map(spaced, texts))
        jobs["best"] = partial(_each, partial(peer.one, k=1), theirs)
        jobs["all"] = partial(_each, partial(peer.one, k=-1), theirs)
        micros = _micros(jobs, len(texts))
        ratios = (f"{micros[name] / micros['predict_proba']:.1f}x" for name in ("best", "all"))
        table.append([subject.title, *(f"{x:.1f}" for x in micros.values()), *ratios])
    ours = ["`predict_proba`", "One at a time", "`predict`", "`explain`"]
    peers = ["fastText, best label", "All labels", "Against best", "Against all"]
    print_table(["µs a text", *ours, *peers], table)


def _with_commands(folder: Path) -> list[tuple[str, str, list[str]]]:
    """The kinds that `train` does not make from labels."""
    uses = data.path("wsd_plant_tank", "contexts")
    pages, seeds = (
        data.path("webkb_course_pages", *parts)
        for parts in (("pages", "jsonl.gz"), ("seeds", "jsonl"))
    )
    cues = "--cue", "living=life", "--cue", "factory=manufacturing", "--encoder", "none"
    commands = {
        "senses": (uses, "text", "--word", "plant", *cues),
        "extractor": (pages, "html", "--seeds", seeds, "--field", "number", "--field", "name"),
    }
    found = []
    for name, (file, column, *options) in commands.items():
        if name not in Registry().names():
            run.call(run.CLASSMARK, name, file, "--name", name, *options)
        found.append((name, name, _some(data.read_columns(file, [column])[0])))
    return found


def every_kind(folder: Path) -> None:
    found = [(s.title, s.train(folder), _some(s.rows()[1])) for s in subjects.kinds()]
    table = []
    for title, name, texts in [*found, *_with_commands(folder)]:
        texts = texts[:100] if title in ("accurate", "extractor") else texts
        micros = _micros(_jobs(name, texts), len(texts))
        size = sum(map(len, texts)) // len(texts)
        table.append([title, f"{size:,}", *(f"{x:,.1f}" for x in micros.values())])
    header = [
        "µs a text",
        "Characters",
        "`predict_proba`",
        "One at a time",
        "`predict`",
        "`explain`",
    ]
    print_table(header, table)
