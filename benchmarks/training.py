"""Training time on bills_crs, beside the fit of scikit-learn's words + characters pipeline."""

from dataclasses import replace
from itertools import count

import numpy as np

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.harness.timing import best_seconds
from benchmarks.peers import scikit
from classmark.labels import Label, LabelSet
from classmark_training.features.corpus import featurise
from classmark_training.features.word_vectors import english
from classmark_training.learners.examples import Examples, Tuning
from classmark_training.learners.linear import fit
from classmark_training.options import TrainOptions

FIT = "classmark, one fit: featurise, fit and export"
TRAIN = "`classmark train`, the whole process"
PEER = "scikit-learn (words + characters), one fit"


def _fit(rows: data.Rows) -> None:
    labels = LabelSet([Label(label=label, name=label) for label in set(rows.labels)])
    nodes = np.array([labels.index[label] for label in rows.labels], np.int64)
    size = len(nodes)
    examples = Examples(
        featurise(rows.texts), labels, np.arange(size), nodes, np.ones(size), np.zeros(size, bool)
    )
    fit(replace(examples, word_vectors=english()), Tuning(), TrainOptions())


def main() -> None:
    quick = run.parser(__doc__).parse_args().quick
    with run.scratch() as folder:
        source = data.bills(folder, quick)
        rows = data.read(source)
        names = (f"bills-{number}" for number in count())
        jobs = {
            FIT: lambda: _fit(rows),
            TRAIN: lambda: run.train(source, next(names)),
            PEER: lambda: scikit.words_and_characters().fit(rows.texts, rows.labels),
        }
        run.progress(f"Training on {len(rows.texts):,} rows")
        # The best of several leaves out the compiling that a first run may do.
        seconds = best_seconds(jobs, 1 if quick else 3)
    print_table(["Job", "Seconds"], ([name, f"{value:.2f}"] for name, value in seconds.items()))
    print_checks(
        [
            Check("One fit: speed against scikit-learn", seconds[PEER] / seconds[FIT], at_least=2),
            Check("`train`: time against scikit-learn", seconds[TRAIN] / seconds[PEER], at_most=3),
        ]
    )


if __name__ == "__main__":
    main()
