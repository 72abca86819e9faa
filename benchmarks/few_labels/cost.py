"""The time and memory of `classmark train` with 200 labels, and nothing embedded beforehand."""

import os
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from benchmarks.few_labels.learners import drawn, read
from benchmarks.harness import run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.sheets import write_sheet


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    seconds: float
    gigabytes: float


def _train(folder: Path, texts: list[str], labels: list[str], pool: list[str]) -> Cost:
    file, log = folder / "rows.csv", folder / "log.txt"
    with write_sheet(file, ["text", "label"]) as writer:
        writer.write([texts + pool, labels + [""] * len(pool)])
    fresh = {**os.environ, "CLASSMARK_HOME": str(folder / f"home-{len(pool)}")}
    command, start = [run.CLASSMARK, "train", file, "--name", "cost"], perf_counter()
    with (
        log.open("w") as out,
        subprocess.Popen(command, env=fresh, stdout=out, stderr=out) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"classmark train failed:\n{log.read_text()}")
    run.progress(f"Trained with a pool of {len(pool):,}")
    # Linux counts ru_maxrss in units of 1,024 bytes.
    peak = usage.ru_maxrss * 1024 / 1e9
    return Cost(usage.ru_utime + usage.ru_stime, perf_counter() - start, peak)


def _generated(texts: list[str], count: int) -> list[str]:
    """Thirds of three real texts and a number, so that few repeat and the vocabulary grows."""
    rng, words = random.Random(0), [text.split() for text in texts]

    def spliced() -> str:
        parts = enumerate(rng.choices(words, k=3))
        own = (word for n, w in parts for word in w[n * len(w) // 3 : (n + 1) * len(w) // 3])
        return " ".join([*own, str(rng.randrange(count))])

    return [spliced() for _ in range(count)]


def report(folder: Path, quick: bool) -> None:
    rows = read("bills_crs", "train", quick)
    chosen = drawn(rows, 40 if quick else 200, 0)
    texts, labels = [rows.texts[at] for at in chosen], [rows.labels[at] for at in chosen]
    pool = [rows.texts[at] for at in sorted(set(range(len(rows.texts))) - set(chosen))]
    _train(folder, texts, labels, pool[:50])  # Compiles the kernels, and fetches the encoder.
    sizes = (20, 200) if quick else (50_000, 500_000)
    real = _train(folder, texts, labels, pool)
    small, large = (_train(folder, texts, labels, _generated(pool, size)) for size in sizes)
    names = [f"{len(pool):,} bills", *(f"{size:,} generated" for size in sizes)]
    print_table(
        ["Pool", "CPU, s", "Elapsed, s", "Peak memory, GB"],
        (
            [name, f"{cost.cpu_seconds:.0f}", f"{cost.seconds:.0f}", f"{cost.gigabytes:.2f}"]
            for name, cost in zip(names, (real, small, large), strict=True)
        ),
    )
    growth = large.cpu_seconds / small.cpu_seconds
    print_checks(
        [
            Check(f"CPU time with {names[0]}", real.cpu_seconds, at_most=120, unit=" s"),
            Check(f"Peak memory with {names[2]}", large.gigabytes, at_most=4, unit=" GB"),
            Check("CPU time with ten times the pool", growth, at_most=12),
        ]
    )
