"""Test accuracy against the number of labels, with the rest of each training file as the pool."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from benchmarks.few_labels import cost, learners
from benchmarks.few_labels.learners import (
    AUTO,
    CHOSEN,
    FOREIGN,
    MODEL2VEC,
    PEERS,
    SUPERVISED,
    Trial,
)
from benchmarks.few_labels.plot import Curves, draw
from benchmarks.harness import run
from benchmarks.harness.tables import Check, print_checks, print_table

PLOTTED = ("bills_crs", "bills_cap", "banking77", "goemotions")
SETS = (*PLOTTED, "thucnews_zh")
METHODS = (CHOSEN, AUTO, SUPERVISED, FOREIGN, *PEERS)
TARGETS = {
    ("bills_crs", AUTO, 200): 56,
    ("bills_crs", CHOSEN, 200): 70,
    ("bills_crs", CHOSEN, 400): 71,
    ("bills_crs", SUPERVISED, 200): 53,
    ("bills_cap", SUPERVISED, 200): 62,
    ("banking77", SUPERVISED, 200): 52,
    ("goemotions", SUPERVISED, 200): 75,
}


@dataclass(frozen=True)
class Results:
    """One file a trial, so that a run can stop and resume, and several can share a folder."""

    folder: Path

    def _file(self, trial: Trial) -> Path:
        name = f"{trial.data}_{trial.method}_{trial.labels}_{trial.draw}{'_quick' * trial.quick}"
        return self.folder / f"{name}.json"

    def get(self, trial: Trial) -> float | None:
        file = self._file(trial)
        return json.loads(file.read_text())["accuracy"] if file.exists() else None

    def measure(self, trial: Trial) -> float:
        if (accuracy := self.get(trial)) is None:
            accuracy = learners.accuracy(trial)
            draft = self._file(trial).with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps({**vars(trial), "accuracy": accuracy}))
            draft.replace(self._file(trial))
            run.progress(f"{self._file(trial).stem}: {accuracy:.1f}")
        return accuracy


def _points(options: Namespace) -> Iterator[tuple[str, str, int]]:
    fewest = min(options.counts)
    for name in PLOTTED:
        for method in (CHOSEN, AUTO, SUPERVISED):
            yield from ((name, method, count) for count in sorted(options.counts))
        for method in PEERS:
            counts = sorted({*options.counts, *options.peer_counts})
            yield from ((name, method, count) for count in counts)
    yield from (("thucnews_zh", method, fewest) for method in (AUTO, SUPERVISED))
    yield "bills_crs", FOREIGN, fewest


def _curves(options: Namespace, results: Results) -> Curves:
    """Runs what was asked for, and adds each other point whose draws are all in the folder."""
    curves: Curves = {}
    for name, method, count in _points(options):
        wanted = name in options.only and method in options.methods and not options.report
        trials = (Trial(name, method, count, n, options.quick) for n in range(options.draws))
        scores = [results.measure(trial) if wanted else results.get(trial) for trial in trials]
        if None not in scores:
            curves.setdefault(name, {}).setdefault(method, {})[count] = mean(scores)
    return curves


def _checks(curves: Curves) -> Iterator[Check]:
    for (name, method, count), target in TARGETS.items():
        if (score := curves.get(name, {}).get(method, {}).get(count)) is not None:
            yield Check(f"{name}, {learners.NAMES[method]}, {count}", score, target, unit="%")
    for name, lines in curves.items():
        plain = lines.get(SUPERVISED, {})
        for method in (AUTO, FOREIGN):
            leads = [s - plain[n] for n, s in lines.get(method, {}).items() if n in plain]
            if leads:
                title = f"{name}, {learners.NAMES[method]}: least lead over supervised"
                yield Check(title, min(leads), -1, unit=" points")


def _report(curves: Curves, draws: int) -> None:
    for name, lines in curves.items():
        counts = sorted({count for line in lines.values() for count in line})
        print_table(
            [f"{name}, % (mean of {draws})", *(f"{count:,}" for count in counts)],
            (
                [learners.NAMES[method], *(f"{line[n]:.1f}" if n in line else "" for n in counts)]
                for method, line in lines.items()
            ),
        )
    print_checks(_checks(curves))


def _options() -> Namespace:
    parser = run.parser(__doc__)
    add = parser.add_argument
    add("--folder", type=Path, help="keep results here, and resume; empty it when the code changes")
    add("--embeddings", type=Path, help="the embedding cache (default: in the folder)")
    add("--only", nargs="+", choices=SETS, help="run these sets alone")
    add("--methods", nargs="+", choices=METHODS, help="run these alone")
    add("--counts", nargs="+", type=int, default=[200, 400, 1600], help="numbers of labels")
    add("--peer-counts", nargs="*", type=int, default=[800], help="more, for the peers")
    add("--draws", type=int, default=3)
    add("--plot", type=Path, help="default: docs/labels.svg, once all four sets are in")
    add("--no-plot", action="store_true", help="draw nothing")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--report", action="store_true", help="only print and draw what the folder holds")
    mode("--cost", action="store_true", help="CPU time and memory of `classmark train`")
    options = parser.parse_args()
    if options.quick:
        options.counts, options.peer_counts, options.draws = [40], [80], 1
    # model2vec needs PyTorch, which is too much to install for a quick run.
    usual = [method for method in METHODS if not (options.quick and method == MODEL2VEC)]
    options.methods = options.methods or usual
    options.only = options.only or (["bills_crs"] if options.quick else SETS)
    return options


def main() -> None:
    options = _options()
    with run.scratch() as scratch:
        if options.cost:
            cost.report(scratch, options.quick)
            return
        results = Results(options.folder or scratch)
        results.folder.mkdir(parents=True, exist_ok=True)
        os.environ["CLASSMARK_EMBEDDINGS"] = str(options.embeddings or results.folder / "vectors")
        curves = _curves(options, results)
    _report(curves, options.draws)
    if options.no_plot:
        return
    panels = {name: curves[name] for name in PLOTTED if name in curves}
    if options.plot or (len(panels) == len(PLOTTED) and not options.quick):
        draw(panels, options.plot or run.ROOT / "docs" / "labels.svg")


if __name__ == "__main__":
    main()
