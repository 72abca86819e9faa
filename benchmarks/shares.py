"""The error of class shares under shift, beside plain counting and QuaPy's PACC."""

import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.artifacts.manifest import About
from classmark.kinds.base import Scores
from classmark.model import Model
from classmark.shares import Count, corrections
from classmark_training.data.dataset import Dataset, assemble
from classmark_training.data.rows import read_rows
from classmark_training.fitting.cross_validation import CrossValidation
from classmark_training.fitting.model_selection import choose
from classmark_training.fitting.train import fit_and_calibrate
from classmark_training.metrics.calibration import calibrated
from classmark_training.options import TrainOptions
from classmark_training.shares.hopkins_king import HopkinsKing

SETS = ["bills_crs", "bills_cap", "goemotions", "thucnews_zh", "banking77"]
SIZE, SAMPLES = 1000, 100
# Hopkins and King's method is slow, so it gets only the first samples.
FEW = 3
PEER = Path(__file__).with_name("peers") / "quapy_pacc.py"


@dataclass(frozen=True)
class Trained:
    dataset: Dataset
    model: Model
    held: Scores
    truth: np.ndarray  # The nodes of the held-out rows.


@dataclass(frozen=True)
class Result:
    """Errors are mean absolute ones, in points. All but `counting` are as parts of it."""

    counting: float
    ours: float
    given: float
    own: float
    hopkins_king: float
    coverage: float
    width: float

    def cells(self) -> list[str]:
        ratios = (self.ours, self.given, self.own, self.hopkins_king)
        shown = [f"{ratio:.2f}" for ratio in ratios]
        return [f"{self.counting:.2f}", *shown, f"{self.coverage:.1f}", f"{self.width:.2f}"]


def _train(name: str, quick: bool) -> Trained:
    """As `classmark train` does, but keeping the held-out probabilities for the peer."""
    dataset = assemble(read_rows(data.path(name, "train"), (), ())[:: 10 if quick else 1])
    validation = CrossValidation(dataset, TrainOptions())
    recipe, methods = choose(validation)
    model, held = (
        Model(fit_and_calibrate("shares", validation, recipe, methods, About())),
        validation.run(recipe),
    )
    scores = calibrated(held.margins, dataset.labels, model.arrays["calibration"])
    return Trained(dataset, model, scores, dataset.nodes[held.rows])


def _samples(nodes: np.ndarray, count: int) -> np.ndarray:
    """Shares are uniform on the simplex. Rows repeat only when a label has too few."""
    rng = np.random.default_rng(0)
    pools = [np.flatnonzero(nodes == node) for node in np.unique(nodes[nodes >= 0])]

    def sample() -> np.ndarray:
        sizes = rng.multinomial(SIZE, rng.dirichlet(np.ones(len(pools))))
        pairs = zip(pools, sizes, strict=True)
        return np.concatenate([rng.choice(pool, n, replace=n > len(pool)) for pool, n in pairs])

    return np.array([sample() for _ in range(count)])


def _install_peer() -> Path:
    folder = user_cache_path("classmark-benchmarks") / f"quapy-{sys.implementation.cache_tag}"
    uv = run.ROOT / "scripts" / "uv"
    run.call(uv, "venv", "--allow-existing", "--python", sys.executable, folder)
    run.call(uv, "pip", "install", "--python", folder, "quapy==0.2.3")
    return folder / "bin" / "python"


def _measure(name: str, folder: Path, python: Path, options: Namespace) -> Result:
    trained, test = _train(name, options.quick), data.read(data.path(name, "test"))
    dataset, labels = trained.dataset, trained.dataset.labels
    nodes = np.array([labels.index.get(label, -1) for label in test.labels])
    scores, samples = (
        trained.model.kind.score(test.texts),
        _samples(nodes, 2 if options.quick else SAMPLES),
    )
    truth = np.array([np.bincount(nodes[rows], minlength=len(labels)) / SIZE for rows in samples])
    texts = [[test.texts[row] for row in rows] for rows in samples]
    arrays, plain, found = corrections(trained.held, trained.truth, labels), [], []
    for rows, sample in zip(samples, texts, strict=True):
        count = Count(labels, arrays, 1)
        count.add(scores.take(rows), sample)
        plain.append(count.winners / count.labelled)
        found.append([(s.estimate, s.low, s.high) for s in count.estimate().proportions.values()])
    ours, low, high = np.moveaxis(found, 2, 0)
    method = HopkinsKing(dataset.labelled, labels, 1)
    patterns = [method.shares(method.count(sample), SIZE) for sample in texts[:FEW]]
    np.savez(
        folder / "in.npz",
        held=trained.held.probabilities.astype(float),
        truth=trained.truth,
        test=scores.probabilities.astype(float),
        samples=samples,
        known=np.array([row.text for row in dataset.labelled], object),
        labels=dataset.nodes,
        unseen=np.array(test.texts, object),
        characters=name == "thucnews_zh",
    )
    run.call(python, "-P", PEER, folder / "in.npz", folder / "out.npz")

    def error(shares: np.ndarray | list) -> float:
        return float(np.abs(shares - truth[: len(shares)]).mean())

    with np.load(folder / "out.npz") as peers:
        ratios = {way: error(shares) / error(plain) for way, shares in peers.items()}
    own = ratios.pop("own")
    covered = (low <= truth) & (truth <= high)
    return Result(
        100 * error(plain),
        error(ours) / error(plain),
        min(ratios.values()),
        own,
        error(patterns) / error(plain[:FEW]),
        100 * covered[:, np.unique(nodes[nodes >= 0])].mean(),
        100 * (high - low).mean(),
    )


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SETS, help="run these alone")
    options = parser.parse_args()
    python, results = _install_peer(), {}
    with run.scratch() as folder:
        for name in options.only or SETS[: 1 if options.quick else None]:
            run.progress(f"Measuring {name}")
            results[name] = _measure(name, folder, python, options)
            run.progress(" ".join(results[name].cells()))
    header = ["Set", "Counting's error, points", "classmark", "PACC, our probabilities"]
    header += ["PACC, its own", "Hopkins and King", "Covered, %", "Interval's width, points"]
    print_table(header, ([name, *result.cells()] for name, result in results.items()))
    checks = []
    for name, result in results.items():
        best = min(result.given, result.own)
        checks += [
            Check(f"Error against counting, {name}", result.ours, at_most=0.55),
            Check(f"Error against PACC, {name}", result.ours / best, at_most=1),
            Check(f"Coverage, {name}", result.coverage, at_least=90, unit="%"),
        ]
    print_checks(checks)


if __name__ == "__main__":
    main()
