"""Every projection and kernel on bills_crs, and kernel regression on semeval2007_affective."""

import time
from dataclasses import replace

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.kinds import kind_class
from classmark_training import learners
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row, read_rows
from classmark_training.fitting.cross_validation import CrossValidation
from classmark_training.learners import dispatch
from classmark_training.learners.examples import Tuning
from classmark_training.learners.projections.classifier import learn
from classmark_training.metrics.calibration import usual
from classmark_training.options import TrainOptions
from classmark_training.teachers.distillation import SUPERVISED

FEW, DRAWS = 400, 2
CHOICES = {
    "n-grams, the default": TrainOptions(),
    **{f"--projection {name}": TrainOptions(projection=name) for name in learners.PROJECTIONS},
    "--learner kernel": TrainOptions(learner="kernel"),
}


def _hidden(rows: list[Row], draw: int) -> list[Row]:
    kept = set(np.random.default_rng(draw).permutation(len(rows))[:FEW].tolist())
    return [row if at in kept else replace(row, path=()) for at, row in enumerate(rows)]


def _measure(rows: list[Row], test: list[Row], options: TrainOptions) -> tuple[float, float, float]:
    """The last fit of `train`: accuracy, distance from the fitted objects, and µs a served text.

    The test texts are featurised with the corpus, so that those objects can score them, but no
    fit sees them.
    """
    dataset, texts = assemble([*rows, *(replace(r, path=()) for r in test)]), [r.text for r in test]
    tested = np.arange(len(dataset.texts) - len(test), len(dataset.texts))
    examples = CrossValidation(dataset, options).examples(SUPERVISED, np.empty(0, np.int64))
    examples = replace(examples, pool=np.setdiff1d(examples.pool, tested))
    plain = not learners.learner_of(options) or options.projection == "topics"
    fitted = None if plain else learn(examples, options)
    arrays = fitted.arrays() if fitted else dispatch.fit(examples, Tuning(), options)
    arrays.setdefault("calibration", usual(dataset.labels))
    kind = kind_class(dispatch.kind_of(options))(arrays, dataset.labels)
    margins = kind.margins(texts)
    began = time.process_time()
    kind.margins(texts)
    micros = 1e6 * (time.process_time() - began) / len(texts)
    guesses = np.array(dataset.labels.ids)[margins.probabilities.argmax(axis=1)]
    right = (guesses == [row.path[0] for row in test]) & margins.known
    gaps = np.abs(margins.probabilities - fitted.scores(tested))[margins.known] if fitted else 0
    return 100 * right.mean(), np.max(gaps), micros


def _regression() -> list[tuple[str, float]]:
    """This set has no training file, so its larger file trains and its smaller one tests."""
    train, test = (data.path("semeval2007_affective", split) for split in ("test", "dev"))
    run.train(train, "valence", "--learner", "kernel", "--value-column", "valence")
    seen, unseen = (data.read(file, "valence") for file in (train, test))
    views = {"word": (1, 2), "char_wb": (2, 5)}
    features = (
        TfidfVectorizer(analyzer=k, ngram_range=v, sublinear_tf=True) for k, v in views.items()
    )
    ridge = make_pipeline(make_union(*features), RidgeCV(np.logspace(-2, 2, 17)))
    guesses = ridge.fit(seen.texts, np.float64(seen.labels)).predict(unseen.texts)
    return [
        ("Kernel regression", run.ask("evaluate", "valence", test)["correlation"]),
        ("scikit-learn's ridge regression", np.corrcoef(guesses, np.float64(unseen.labels))[0, 1]),
    ]


def main() -> None:
    step = 20 if run.parser(__doc__).parse_args().quick else 1
    train, test = (read_rows(data.path("bills_crs", s), [], [])[::step] for s in ("train", "test"))
    table, gaps = {}, []
    with run.scratch():
        for name, options in CHOICES.items():
            run.progress(name)
            few = [_measure(_hidden(train, draw), test, options) for draw in range(DRAWS)]
            accuracy, gap, micros = _measure(train, test, options)
            table[name] = np.mean([found[0] for found in few]), accuracy, micros
            gaps += [gap, *(found[1] for found in few)]
        correlations = _regression()
    print_table(
        ["Features", f"{FEW} labels, %", "All labels, %", "CPU µs a text"],
        ([name, *(f"{x:.1f}" for x in row)] for name, row in table.items()),
    )
    print_table(["Valence", "Correlation"], ([name, f"{r:.3f}"] for name, r in correlations))
    print_checks(
        [
            Check("Fisher, all labels", table["--projection fisher"][1], at_least=71, unit="%"),
            Check("Largest gap to a fitted object", 1e6 * max(gaps), at_most=100, unit=" in 10^6"),
        ]
    )


if __name__ == "__main__":
    main()
