"""Calibration error, and whether a promise of 95% precision holds over re-splits."""

import os
from dataclasses import replace
from pathlib import Path
from statistics import mean

from benchmarks.few_labels.learners import drawn, read
from benchmarks.harness import run
from benchmarks.harness.data import Rows
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.artifacts.manifest import About, Evaluation
from classmark.model import Model
from classmark.review import Targets
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.fitting.train import train
from classmark_training.metrics.classification import evaluate
from classmark_training.options import TrainOptions

TARGET, FEW = 0.95, 400
# The teacher that `auto` picks for each set. Naming it saves trying the others ten times over.
SETS = dict.fromkeys(("bills_crs", "bills_cap", "banking77"), "kernel-ridge")
SETS["thucnews_zh"] = "ngram-ridge"


def _trial(name: str, labels: int | None, split: int, quick: bool) -> Evaluation:
    """Split 0 is the set's own. The others shuffle its two files together."""
    known, test = (read(name, part, quick) for part in ("train", "test"))
    both = Rows(known.texts + test.texts, known.labels + test.labels)
    kept = set(drawn(both, len(known.texts), split) if split else range(len(known.texts)))
    pairs = enumerate(zip(both.texts, both.labels, strict=True))
    rows = [Row((text,), (label,), Path(name), at) for at, (text, label) in pairs]
    seen, unseen = ([row for row in rows if (row.number in kept) == side] for side in (True, False))
    coded = set(drawn(known, labels, split + 100))
    seen = [row if at in coded else replace(row, path=()) for at, row in enumerate(seen)]
    options = TrainOptions(method=SETS[name] if labels else "auto")
    model = Model(train("trial", assemble(seen), options, About()))
    scores, rule = model.kind.score([row.text for row in unseen]), model.rule(Targets(TARGET))
    return evaluate(scores, [row.path for row in unseen], model.label_set, rule)


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    table, checks = [], []
    with run.scratch() as folder:
        os.environ.setdefault("CLASSMARK_EMBEDDINGS", str(folder / "vectors"))
        for name, labels in ((name, labels) for name in options.only for labels in (None, FEW)):
            title, splits = (
                f"{name}, {labels or 'all'} labels",
                1 if options.quick else options.splits,
            )
            found = [
                _trial(name, labels and (40 if options.quick else labels), n, options.quick)
                for n in range(splits)
            ]
            kept = [each.promise for each in found if each.promise.decided]
            precisions = [100 * promise.precision for promise in kept]
            errors, coverage = (
                [each.ece for each in found],
                100 * mean(f.promise.coverage for f in found),
            )
            spread = f"{mean(precisions):.1f} ({min(precisions):.1f})" if kept else ""
            table.append(
                [
                    title,
                    f"{errors[0]:.3f}",
                    f"{mean(errors):.3f}",
                    str(len(kept)),
                    spread,
                    f"{coverage:.1f}",
                ]
            )
            run.progress(" | ".join(table[-1]))
            checks.append(
                Check(
                    f"{title}: calibration error",
                    100 * mean(errors),
                    at_most=7 if labels else 3,
                    unit="%",
                )
            )
            if kept:
                checks.append(
                    Check(f"{title}: precision", mean(precisions), 100 * TARGET, unit="%")
                )
            if name == "bills_crs" and not labels:
                checks.append(Check(f"{title}: decided", coverage, 68, unit="%"))
    header = [
        "Set",
        "Calibration error, test file",
        "Mean",
        "Splits with a promise",
        "Precision, % (lowest)",
        "Decided, %",
    ]
    print_table(header, table)
    print_checks(checks)


if __name__ == "__main__":
    main()
