"""`classmark topics` beside scikit-learn's LDA and tomotopy's: purity and time, on one core.

Purity is the share of test texts whose label is the commonest among those of their main topic.
"""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import tomotopy
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.harness.timing import one_core
from classmark import load
from classmark_cli.main import main as command

COUNT = 50
Mixer = Callable[[Sequence[str]], np.ndarray]


def _ours(file: Path, seed: int) -> Mixer:
    name = f"{file.parent.name}-{seed}"
    arguments = ["topics", file, "--name", name, "--count", COUNT, "--seed", seed, "--promote"]
    with redirect_stdout(io.StringIO()):
        command(list(map(str, arguments)), standalone_mode=False)
    return load(name).predict_proba


def _vectoriser() -> CountVectorizer:
    return CountVectorizer(stop_words="english", min_df=2, max_df=0.4)


def _scikit(file: Path, seed: int, **settings: float) -> Mixer:
    model = LatentDirichletAllocation(COUNT, random_state=seed, **settings)
    return make_pipeline(_vectoriser(), model).fit(data.read(file).texts).transform


def _tomotopy(file: Path, seed: int, sweeps: int, optimise: int = 10, **priors: float) -> Mixer:
    words = _vectoriser().build_analyzer()
    model = tomotopy.LDAModel(k=COUNT, min_df=2, seed=seed, **priors)
    model.optim_interval = optimise
    for text in data.read(file).texts:
        model.add_doc(words(text))
    model.train(sweeps, workers=1)

    def mixtures(texts: Sequence[str]) -> np.ndarray:
        documents = [model.make_doc(words(text) or ["?"]) for text in texts]
        return np.array(model.infer(documents, workers=1)[0])

    return mixtures


# The tuned priors are those that did best for tomotopy on a fifth of the bills' training file.
MODELS = {
    "classmark": _ours,
    "scikit-learn": _scikit,
    "scikit-learn, tuned": partial(_scikit, doc_topic_prior=0.1, topic_word_prior=0.3, max_iter=30),
    "tomotopy": partial(_tomotopy, sweeps=200),
    "tomotopy, tuned": partial(_tomotopy, sweeps=400, optimise=0, eta=0.3),
}


def purity(mixtures: np.ndarray, labels: Sequence[str]) -> float:
    pairs = Counter(zip(mixtures.argmax(axis=1).tolist(), labels, strict=True))
    largest = {topic: size for (topic, _), size in reversed(pairs.most_common())}
    return 100 * sum(largest.values()) / len(labels)


def _measure(model: str, file: Path, test: data.Rows, seed: int) -> list[float]:
    """Purity, seconds and CPU seconds from the file to a model, and texts mixed a CPU second."""
    run.progress(f"{file.parent.name}: {model}, seed {seed}")
    started, used = perf_counter(), process_time()
    mix = MODELS[model](file, seed)
    seconds, fitted = perf_counter() - started, process_time()
    mixtures = mix(test.texts)
    rate = len(test.texts) / (process_time() - fitted)
    return [purity(mixtures, test.labels), seconds, fitted - used, rate]


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--data", default="bills_crs", choices=("bills_crs", "20newsgroups"))
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    with run.scratch() as folder, one_core(), threadpool_limits(1):
        file, step = data.path(given.data, "train"), 20 if given.quick else 1
        small = data.labelled(file, folder / "small.csv", ["label"], 20)
        test = data.read(
            data.labelled(data.path(given.data, "test"), folder / "test.csv", ["label"], step)
        )
        _ours(small, 0)(test.texts[:1])  # Loads the kernels, as the peers' libraries are loaded.
        seeds, file = (range(1), small) if given.quick else (range(given.seeds), file)
        runs = [{model: _measure(model, file, test, seed) for model in MODELS} for seed in seeds]
    found = {model: np.array([own[model] for own in runs]) for model in MODELS}
    print_table(
        ["Model", "Purity", "Range", "Fit, s", "Fit, CPU s", "Texts mixed a second"],
        (
            [
                model,
                f"{own[:, 0].mean():.1f}",
                f"{own[:, 0].min():.1f} to {own[:, 0].max():.1f}",
                *(f"{seconds:.1f}" for seconds in own[:, 1:3].min(axis=0)),
                f"{own[:, 3].max():,.0f}",
            ]
            for model, own in found.items()
        ),
    )
    ours = found["classmark"]
    fastest = min(own[:, 1].min() for model, own in found.items() if model.startswith("scikit"))
    print_checks(
        [
            Check("Purity, worst seed", ours[:, 0].min(), at_least=45, unit="%"),
            Check("Time, beside scikit-learn's fastest", ours[:, 1].min() / fastest, at_most=0.5),
        ]
    )


if __name__ == "__main__":
    main()
