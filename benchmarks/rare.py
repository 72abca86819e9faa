"""Finding a label that 1% to 3% of texts have, beside scikit-learn's balanced SVM."""

import numpy as np
from scipy.special import betaincinv
from sklearn.model_selection import cross_val_predict

import classmark
from benchmarks.few_labels.learners import read
from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.peers import scikit

TARGET, ROWS, _NEGATIVES = 0.9, 4000, 3000
# A set, the label to find, and the share of the training rows that it is thinned to.
TASKS = (
    ("bills_crs", "Energy", 0.03),
    ("20newsgroups", "sci.med", 0.02),
    ("goemotions", "joy", 0.015),
)
TUNING = (
    ("bills_crs", "Education", 0.02),
    ("20newsgroups", "sci.space", 0.02),
    ("trec", "LOC", 0.02),
)


def _split(name: str, label: str, rate: float, seed: int, options) -> tuple[list[str], ...]:
    """Returns the training positives and negatives, and then the other rows' of each kind."""
    both = read(name, "train", False)
    if not options.tuning:
        test = read(name, "test", False)
        both = data.Rows(both.texts + test.texts, both.labels + test.labels)
    both = data.shuffled(both, seed)
    pairs = list(zip(both.texts, both.labels, strict=True))
    yes, no = ([text for text, own in pairs if (own == label) == side] for side in (True, False))
    rows = 200 if options.quick else ROWS
    some = round(rate * rows)
    return (
        yes[:some],
        no[: rows - some],
        yes[some:][:rows],
        no[rows - some :][: min(rows, _NEGATIVES)],
    )


def _svm(texts: list[str], truth: np.ndarray, unseen: list[str]) -> tuple[np.ndarray, float]:
    """Returns its scores, and the threshold that the same bound gives it from five folds."""
    pipeline = scikit.words()
    pipeline[-1].set_params(class_weight="balanced")
    features = pipeline[0].fit_transform(texts)
    held = cross_val_predict(
        pipeline[-1], features, truth, cv=min(5, truth.sum()), method="decision_function"
    )
    own = np.sort(held[truth])
    missed = np.arange(len(own))
    passing = own[betaincinv(len(own) - missed, missed + 1, 0.05) >= TARGET]
    pipeline[-1].fit(features, truth)
    return pipeline.decision_function(unseen), passing.max(initial=-np.inf)


def _trial(name: str, label: str, rate: float, seed: int, options) -> list[float]:
    yes, no, new_yes, new_no = _split(name, label, rate, seed, options)
    texts, unseen = yes + no, new_yes + new_no
    truth, positive = np.arange(len(texts)) < len(yes), np.arange(len(unseen)) < len(new_yes)
    model = classmark.train(texts, np.where(truth, "yes", "no"))

    def recall_and_read(flagged: np.ndarray) -> list[float]:
        """The share to read is that of texts with the training rows' rate."""
        recall = flagged[positive].mean()
        return [100 * recall, 100 * (rate * recall + (1 - rate) * flagged[~positive].mean())]

    def found(**targets) -> list[float]:
        replies = model.predict(unseen, **targets)
        return recall_and_read(np.array([x["review"] or x["label"] == "yes" for x in replies]))

    def least_to_read(scores: np.ndarray) -> float:
        return recall_and_read(scores >= np.quantile(scores[positive], 1 - TARGET))[1]

    theirs, threshold = _svm(texts, truth, unseen)
    ours = model.predict_proba(unseen)[:, model.labels.index("yes")]
    return [
        *found(),
        *found(target_recall={"yes": TARGET}),
        *recall_and_read(theirs >= threshold),
        *map(least_to_read, (ours, theirs)),
    ]


def main() -> None:
    parser = run.tunable_parser(__doc__)
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    tasks, splits = TUNING if options.tuning else TASKS, 1 if options.quick else options.splits
    table, checks = [], []
    for name, label, rate in tasks[:1] if options.quick else tasks:
        trials = np.array([_trial(name, label, rate, seed, options) for seed in range(splits)])
        means, title = trials.mean(axis=0), f"{name}, {label} at {rate:.1%}"
        met = [int((trials[:, column] >= 100 * TARGET).sum()) for column in (2, 4)]
        table.append([title, *(f"{x:.1f}" for x in means), *map(str, met)])
        run.progress(" | ".join(table[-1]))
        checks += [
            Check(f"{title}: found by default", means[0], at_least=60, unit="%"),
            Check(f"{title}: read by default", means[1], at_most=15, unit="%"),
            Check(f"{title}: splits that met the target", met[0], 0.9 * splits, unit=""),
            Check(f"{title}: rows to read, against the SVM", means[3] / means[5], at_most=1),
        ]
    who = ("Default", "Target", "SVM")
    header = ["Task, %", *(f"{x}: {y}" for x in who for y in ("recall", "read"))]
    print_table([*header, "Least to read", "The SVM's", "Splits met", "The SVM's"], table)
    print_checks(checks)


if __name__ == "__main__":
    main()
