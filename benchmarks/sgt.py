"""The Spectral Graph Transducer beside kNN and an SVM, on the five sets of Joachims (2003).

The score is the precision/recall break-even point on the unlabelled rows, one class against the
rest, averaged over classes and draws. Every method sees the features of `classmark transduce`.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import issparse
from sklearn.svm import SVC

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.sheets import open_sheet
from classmark_training.features.corpus import featurise
from classmark_training.features.weighting import ngram_matrix
from classmark_training.methods.transduce import numeric_columns, numeric_view
from classmark_training.numerics.neighbours import Matrix
from classmark_training.numerics.sgt import spectra, transduce


@dataclass(frozen=True)
class Task:
    folder: str
    published: float
    k: int
    labels: int = 10
    positive: str | None = None  # Of two classes, the one that is scored.


TASKS = {
    "Optdigits": Task("optdigits", 83.4, 10),
    "Reuters": Task("reuters21578", 57.0, 800),
    "Isolet": Task("isolet1", 55.4, 100, labels=26),
    "Adult": Task("adult", 54.5, 100, positive=">50K"),
    "Ionosphere": Task("ionosphere", 79.6, 100, positive="g"),
}


def public_file(folder: str, name: str) -> Path:
    return Path(os.environ.get("CLASSMARK_DATA", "CLASSMARK_DATA"), folder, name)


def _load(task: Task) -> tuple[Matrix, list[np.ndarray]]:
    """The features, and which rows each class has."""
    if task.folder == "reuters21578":
        with open_sheet(public_file(task.folder, "docs.jsonl.gz")) as sheet:
            batch = sheet.read()
            texts, topics = batch.strings(sheet.column("text")), batch.cells(sheet.column("topics"))
        names, counts = np.unique(np.concatenate(topics), return_counts=True)
        top = names[np.argsort(-counts)[:10]]
        return ngram_matrix(featurise(texts)), [np.array([t in own for own in topics]) for t in top]
    with open_sheet(data.path(task.folder, task.folder)) as sheet:
        batch = sheet.read()
        labels = np.array(batch.strings(sheet.column("label")))
        table = np.column_stack(list(numeric_columns(sheet, batch, [])[0].values()))
    classes = [task.positive] if task.positive else np.unique(labels)
    return numeric_view(table), [labels == name for name in classes]


def draw(members: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Rows in proportion to the class's share, with at least one of it."""
    own = max(1, round(count * members.mean()))
    sides = ((members, own), (~members, count - own))
    return np.concatenate([random.choice(np.flatnonzero(s), n, replace=False) for s, n in sides])


def _break_even(scores: np.ndarray, members: np.ndarray, labelled: np.ndarray) -> float:
    # Shuffled, so that the file's order breaks no ties.
    rest = np.random.default_rng(0).permutation(np.delete(np.arange(len(members)), labelled))
    ranked = members[rest[np.argsort(-scores[rest], kind="stable")]]
    return 100 * float(ranked[: ranked.sum()].mean())


def _peers(view: Matrix, labelled: np.ndarray, truth: np.ndarray) -> Iterator[np.ndarray]:
    """Four settings of similarity-weighted kNN, then three of a linear SVM."""
    cosines = view @ (view[labelled].toarray() if issparse(view) else view[labelled]).T
    ranks = np.argsort(np.argsort(-cosines, axis=1), axis=1)
    for k in (1, 3, 5, len(labelled)):
        yield (cosines * (ranks < k)) @ np.where(truth, 1 / truth.sum(), -1 / (~truth).sum())
    for cost in (0.1, 1, 100):
        svm = SVC(C=cost, kernel="precomputed", class_weight="balanced")
        yield cosines[:, svm.fit(cosines[labelled], truth).support_] @ svm.dual_coef_[0]


def _measure(task: Task, draws: int) -> list[float]:
    view, classes = _load(task)
    graphs, random = [spectra([view], 2), spectra([view], 2, task.k)], np.random.default_rng(0)
    results = []
    for members in classes * max(draws, 5 * draws // len(classes)):
        labelled = draw(members, task.labels, random)
        truth = members[labelled]
        targets, weights = np.eye(2)[truth.astype(int)], np.ones(len(truth))
        scores = [transduce(graph, labelled, targets, weights)[:, 1] for graph in graphs]
        scores += _peers(view, labelled, truth)
        results.append([_break_even(own, members, labelled) for own in scores])
    means = np.mean(results, axis=0)
    return [*means[:2], means[2:6].max(), means[6:].max()]


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=TASKS, help="run these alone")
    options = parser.parse_args()
    results = {}
    for name in options.only or (["Ionosphere"] if options.quick else TASKS):
        run.progress(f"Measuring {name}")
        results[name] = _measure(TASKS[name], 2 if options.quick else 20)
    print_table(
        ["Set", "SGT, default", "SGT, one graph", "kNN", "SVM", "k", "SGT, published"],
        (
            [name, *(f"{x:.1f}" for x in found), str(TASKS[name].k), f"{TASKS[name].published}"]
            for name, found in results.items()
        ),
    )
    print_checks(
        Check(name, results[name][0], round(TASKS[name].published - 2, 1), unit="%")
        for name in ("Optdigits", "Ionosphere")
        if name in results
    )


if __name__ == "__main__":
    main()
