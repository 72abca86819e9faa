"""Scoring bill titles on one core, from raw text, beside fastText, scikit-learn and model2vec."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import classmark
from benchmarks.harness import data, run
from benchmarks.harness.data import Rows
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.harness.timing import best_seconds, one_core
from benchmarks.peers import fast_text, scikit, workers

OURS = "classmark `predict_proba`"
FASTTEXT = {"fastText, best label": 1, "fastText, all labels": -1}
SCIKIT = "scikit-learn (words) `decision_function`"
MODEL2VEC = {
    "model2vec, linear head `predict_proba`": False,
    "model2vec, fine-tuned `predict_proba`": True,
}
TARGETS = {"batch": 3, "one text": 2}

Jobs = dict[tuple[str, str], Callable[[], object]]


def _each(score: Callable[..., object], inputs: Sequence[Any], k: int | None = None) -> None:
    if k is None:
        for each in inputs:
            score(each)
    else:
        for each in inputs:
            score(each, k)


def _model2vec(rows: Rows, test: Rows, texts: list[str]) -> tuple[Jobs, dict[str, float]]:
    """Returns its jobs and its accuracy. A job costs one short message to its process."""
    worker, jobs, accuracy = workers.model2vec(), {}, {}
    worker.call("hold", texts)
    for name, fine_tuned in MODEL2VEC.items():
        worker.call("train", fine_tuned, rows.texts, rows.labels)
        accuracy[name] = test.accuracy(worker.call("predict", fine_tuned, test.texts))
        jobs[name, "batch"] = partial(worker.call, "score_batch", fine_tuned)
        jobs[name, "one text"] = partial(worker.call, "score_each", fine_tuned)
    with one_core():
        worker.share_cores()
    return jobs, accuracy


def main() -> None:
    quick = run.parser(__doc__).parse_args().quick
    test = data.read(data.path("bills_crs", "test"))
    with run.scratch() as folder:
        source = data.bills(folder, quick)
        rows = data.read(source)
        run.progress("Training classmark and its peers")
        model = classmark.load(run.train(source, "bills"))
        peer = fast_text.FastText(fast_text.train(rows, folder))
        pipeline = scikit.for_scoring(rows.texts, rows.labels)

        texts = test.texts[:100] if quick else test.texts
        singles = [[text] for text in texts]
        # model2vec needs PyTorch, which is too much to install for a quick run.
        jobs, model2vec_accuracy = ({}, {}) if quick else _model2vec(rows, test, texts)
        scorers: dict[str, Callable[[list[str]], object]] = {
            OURS: model.predict_proba,
            "classmark `predict`": model.predict,
            "classmark `explain`": model.explain,
            SCIKIT: pipeline.decision_function,
        }
        for name, score in scorers.items():
            jobs[name, "batch"] = partial(score, texts)
            jobs[name, "one text"] = partial(_each, score, singles)
        for name, k in FASTTEXT.items():
            jobs[name, "batch"] = partial(peer.batch, texts, k)
            jobs[name, "one text"] = partial(_each, peer.one, texts, k)
        with one_core():
            seconds = best_seconds(jobs, 2 if quick else 6, in_a_row=3)

        ours = test.accuracy([reply["label"] for reply in model.predict(test.texts)])
        accuracy = dict.fromkeys(scorers, ours)
        accuracy[SCIKIT] = test.accuracy(pipeline.predict(test.texts))
        accuracy |= dict.fromkeys(FASTTEXT, test.accuracy(peer.labels(test.texts)))
        accuracy |= model2vec_accuracy
    _report({key: 1e6 * value / len(texts) for key, value in seconds.items()}, accuracy)


def _report(micros: dict[tuple[str, str], float], accuracy: dict[str, float]) -> None:
    print_table(
        ["Scorer", "Accuracy, %", *(f"{mode.capitalize()}, µs a text" for mode in TARGETS)],
        (
            [name, f"{score:.1f}", *(f"{micros[name, mode]:.2f}" for mode in TARGETS)]
            for name, score in accuracy.items()
        ),
    )
    checks = []
    for (mode, target), name in product(TARGETS.items(), FASTTEXT):
        # A loop of single calls is also a way to score a batch, and can be fastText's faster one.
        ratio = min(micros[name, mode], micros[name, "one text"]) / micros[OURS, mode]
        checks.append(Check(f"{mode.capitalize()}: speed against {name}", ratio, at_least=target))
    print_checks(checks)


if __name__ == "__main__":
    main()
