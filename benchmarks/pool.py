"""Whether a model's probabilities are as honest on its own pool as on new texts."""

import numpy as np

import classmark
from benchmarks.few_labels.learners import halves
from benchmarks.harness import data, run
from benchmarks.harness.data import Rows
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.model import Model

SETS = ("bills_crs", "banking77", "goemotions", "trec")
LABELS, POOLS = 200, (400, 4000)


def _measure(model: Model, rows: Rows) -> list[float]:
    """Returns the accuracy, the mean confidence, and the share of errors that go to review."""
    replies = model.predict(rows.texts)
    right = np.array([x["label"] == label for x, label in zip(replies, rows.labels, strict=True)])
    review = np.array([reply["review"] for reply in replies])
    confidence = np.mean([reply["probability"] or 0 for reply in replies])
    return [100 * right.mean(), 100 * confidence, 100 * review[~right].mean()]


def _trial(known: Rows, test: Rows, labels: int, size: int, draw: int) -> list[float]:
    known = data.shuffled(known, draw)
    end = min(labels + size, len(known.texts))
    coded, pool = known.at(range(labels)), known.at(range(labels, end))
    # `auto` nearly always picks this teacher here, and naming it saves trying the others.
    model = classmark.train(coded.texts, coded.labels, pool.texts, method="kernel-ridge")
    return _measure(model, pool) + _measure(model, test)


def main() -> None:
    parser = run.tunable_parser(__doc__)
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    sets, sizes, labels, draws = SETS, POOLS, LABELS, options.draws
    if options.quick:
        sets, sizes, labels, draws = SETS[:1], (50,), 50, 1
    table, checks = [], []
    with run.scratch(options.embeddings):
        for name, size in ((name, size) for name in sets for size in sizes):
            files, title = halves(name, options.tuning, options.quick), f"{name}, pool of {size:,}"
            means = np.mean([_trial(*files, labels, size, draw) for draw in range(draws)], axis=0)
            table.append([title, *(f"{x:.1f}" for x in means)])
            run.progress(" | ".join(table[-1]))
            gap = means[1] - means[0]
            checks.append(Check(f"{title}: confidence less accuracy", gap, -3, 3, " points"))
    measures = ("accuracy", "confidence", "errors in review")
    print_table(["Set, %", *(f"{x}: {y}" for x in ("Pool", "New") for y in measures)], table)
    print_checks(checks)


if __name__ == "__main__":
    main()
