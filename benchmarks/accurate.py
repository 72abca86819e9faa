"""The accurate tier beside MiniLM + logistic regression: accuracy with no pool, and speed."""

import os
from functools import partial
from pathlib import Path
from statistics import mean

from sklearn.linear_model import LogisticRegression

from benchmarks.few_labels import learners
from benchmarks.few_labels.learners import ACCURATE, Trial
from benchmarks.harness import run
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.harness.timing import best_seconds, one_core
from benchmarks.labels import PLOTTED, Results
from classmark.artifacts.artifact import Artifact
from classmark.encoder import cached_embeddings, open_encoder
from classmark.kinds.accurate import SURE_LEAD
from classmark.model import Model

TIMED_TEXTS = 1000


def _all_labels(name: str, quick: bool) -> tuple[float, float, float]:
    """Returns the accuracy, that with the encoder asked every time, and the speed over the peer."""
    known, test = (learners.read(name, split, quick) for split in ("train", "test"))
    model = learners.trained(Trial(name, ACCURATE, None, 0, quick), known)
    arrays = {key: array for key, array in model.arrays.items() if key != SURE_LEAD}
    always = Model(Artifact(model.manifest, arrays))
    encoder = open_encoder("default")
    peer = LogisticRegression(max_iter=2000)
    peer.fit(cached_embeddings(encoder, known.texts), known.labels)
    texts = test.texts[:: len(test.texts) // TIMED_TEXTS or 1]
    jobs = {
        "ours": partial(model.predict_proba, texts),
        "peer": lambda: peer.predict_proba(encoder.embed(texts)),
    }
    with one_core():
        seconds = best_seconds(jobs, 1 if quick else 2)
    speed = seconds["peer"] / seconds["ours"]
    return learners.score(model, test), learners.score(always, test), speed


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PLOTTED, help="run these sets alone")
    parser.add_argument("--folder", type=Path, help="keep results here, as `labels` does")
    parser.add_argument("--embeddings", type=Path, help="the embedding cache")
    options = parser.parse_args()
    quick = options.quick
    counts, draws = ([40], 1) if quick else ([200, 1600], 3)
    table, checks = [], []
    with run.scratch() as scratch:
        results = Results(options.folder or scratch)
        os.environ["CLASSMARK_EMBEDDINGS"] = str(options.embeddings or results.folder / "vectors")
        for name in options.only or (PLOTTED[:1] if quick else PLOTTED):

            def measure(method: str, count: int | None, name: str = name) -> float:
                some = range(draws if count else 1)
                return mean(results.measure(Trial(name, method, count, n, quick)) for n in some)

            pairs = {f"{n:,}": (measure(ACCURATE, n), measure("minilm", n)) for n in counts}
            ours, always, speed = _all_labels(name, quick)
            pairs["all"] = ours, measure("minilm", None)
            cells = (f"{own:.1f} / {peer:.1f}" for own, peer in pairs.values())
            table.append([name, *cells, f"{always:.1f}", f"{speed:.1f}x"])
            lead = min(own - peer for own, peer in pairs.values())
            checks += [
                Check(f"{name}: least lead", lead, at_least=0, unit=" points"),
                Check(f"{name}: speed", speed, at_least=3),
                Check(f"{name}: cost of skipping", always - ours, at_most=0.2, unit=" points"),
            ]
    print_table(["Ours / the peer, %", *pairs, "Always asking", "Speed"], table)
    print_checks(checks)


if __name__ == "__main__":
    main()
