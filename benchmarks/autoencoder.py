"""The recursive autoencoder beside the linear model, on mr, mpqa and semeval2007_affective."""

import time
from pathlib import Path

import numpy as np

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.multi_label import EMOTIONS
from classmark import load
from classmark.sheets import write_sheet

PUBLISHED = {"mr": 76.8, "mpqa": 85.7}  # Socher et al. 2011, from a random start.
MODELS = {
    "autoencoder": ("--learner", "autoencoder"),
    "autoencoder-pool": ("--learner", "autoencoder", "--vectors", "pool"),
    "linear": (),
}


def _fold(rows: data.Rows, number: int, folder: Path, step: int) -> tuple[Path, data.Rows]:
    """One of ten shuffled folds: a file of the other nine, and its own rows."""
    folds = np.array_split(np.random.default_rng(0).permutation(len(rows.texts)), 10)
    held, rest = folds.pop(number), np.concatenate(folds)[::step]
    with write_sheet(folder / "train.csv", ["text", "label"]) as writer:
        writer.write([[column[at] for at in rest] for column in (rows.texts, rows.labels)])
    return folder / "train.csv", data.Rows(
        [rows.texts[at] for at in held], [rows.labels[at] for at in held]
    )


def _accuracy(name: str, model: str, folds: int, folder: Path, step: int) -> tuple[list, list]:
    """Each fold's accuracy, where no label is a wrong one, and the seconds of all of `train`."""
    rows, accuracies, seconds = data.read(data.path(name, name)), [], []
    for number in range(folds):
        file, held = _fold(rows, number, folder, step)
        started = time.perf_counter()
        trained = run.train(file, f"{name}-{model}-{number}", *MODELS[model])
        seconds.append(time.perf_counter() - started)
        accuracies.append(held.accuracy([r["label"] for r in load(trained).predict(held.texts)]))
        run.progress(f"{trained}: {accuracies[-1]:.1f}% in {seconds[-1]:.0f} s")
    return accuracies, seconds


def _divergences(model: str) -> dict:
    """This set has no training file, so its larger file trains and its smaller one tests."""
    train, test = (data.path("semeval2007_affective", split) for split in ("test", "dev"))
    columns = [part for emotion in EMOTIONS for part in ("--share-column", emotion)]
    name = run.train(train, f"votes-{model}", *columns, *MODELS[model])
    return run.ask("evaluate", name, test)


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--folds", type=int, choices=range(1, 11), default=3, help="of the ten")
    options = parser.parse_args()
    folds, step = (1, 10) if options.quick else (options.folds, 1)
    with run.scratch() as folder:
        votes = {model: _divergences(model) for model in MODELS}
        found = {
            (name, model): _accuracy(name, model, folds, folder, step)
            for name in PUBLISHED
            for model in MODELS
        }
    print_table(
        ["Set", "Model", "Accuracy, %", "By fold", "Seconds by fold"],
        (
            [*key, f"{np.mean(own[0]):.1f}", *(", ".join(f"{x:.1f}" for x in xs) for xs in own)]
            for key, own in found.items()
        ),
    )
    ours = votes["autoencoder"]
    divergences = {model: scores["kl"] for model, scores in votes.items()}
    divergences["the mean shares"] = ours["kl_of_mean"]
    print_table(["Model", "KL divergence"], ([k, f"{v:.3f}"] for k, v in divergences.items()))
    print_checks(
        [
            *(
                Check(name, np.mean(found[name, "autoencoder"][0]), least, unit="%")
                for name, least in PUBLISHED.items()
            ),
            Check("KL divergence", ours["kl"], at_most=ours["kl_of_mean"], unit=""),
            Check("A fold of mr", max(found["mr", "autoencoder"][1]), at_most=600, unit=" s"),
        ]
    )


if __name__ == "__main__":
    main()
