"""The command line, from its start to its end, on small and large files."""

import sys
from pathlib import Path

from benchmarks.doors import subjects
from benchmarks.harness import data, run
from benchmarks.harness.tables import print_table
from benchmarks.peers import fast_text
from classmark.sheets import write_sheet

ROWS, TRAINING_ROWS = (100, 100_000, 1_000_000), (5_000, 50_000, 500_000)


def _cost(*command: str | Path) -> str:
    seconds, megabytes = run.measure(*command)
    return f"{seconds:.2f} s, {megabytes:,.0f} MB"


def _write(file: Path, rows: data.Rows, count: int) -> Path:
    with write_sheet(file, ["id", "text", "label"]) as writer:
        writer.write([range(count), rows.texts[:count], rows.labels[:count]])
    return file


def coding(folder: Path) -> None:
    subject = subjects.linear()[0]
    name, rows = subject.train(folder), subject.rows()[0]
    peer, many = fast_text.train(rows, folder, epoch=2), subjects.spliced(rows, max(ROWS))
    table: dict[str, list[str]] = {}
    for count in ROWS:
        costs = {}
        for suffix in ("csv", "jsonl", "parquet"):
            source, target = _write(folder / f"in.{suffix}", many, count), folder / f"out.{suffix}"
            costs[f"`predict`, {suffix}"] = _cost(
                run.CLASSMARK, "predict", name, source, "--output", target
            )
        costs["`estimate`, csv"] = _cost(run.CLASSMARK, "estimate", name, folder / "in.csv")
        files = peer, folder / "in.csv", folder / "out.csv"
        costs["The csv module + fastText"] = _cost(sys.executable, "-m", fast_text.__name__, *files)
        for title, cost in costs.items():
            table.setdefault(title, []).append(cost)
    print_table(["Rows", *map("{:,}".format, ROWS)], ([k, *v] for k, v in table.items()))
    starts = {"`classmark --help`": (run.CLASSMARK, "--help"), "Python": (sys.executable, "-c", "")}
    best = {title: min(run.measure(*start)[0] for _ in range(5)) for title, start in starts.items()}
    print_table(["Start", "ms"], ([title, f"{1e3 * s:.0f}"] for title, s in best.items()))


def training(folder: Path) -> None:
    many = subjects.spliced(subjects.linear()[0].rows()[0], max(TRAINING_ROWS))
    ours, theirs = [], []
    for count in TRAINING_ROWS:
        source = _write(folder / "in.csv", many, count)
        ours.append(_cost(run.CLASSMARK, "train", source, "--name", f"rows-{count}"))
        theirs.append(_cost(sys.executable, "-m", "benchmarks.peers.scikit", source))
    rows = [["`train`, with its search and calibration", *ours], ["scikit-learn, one fit", *theirs]]
    print_table(["Training rows", *map("{:,}".format, TRAINING_ROWS)], rows)
