"""How many texts that fit no label are decided, beside a softmax threshold and MiniLM's centres."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import classmark
from benchmarks.few_labels.learners import halves
from benchmarks.harness import data, run
from benchmarks.harness.data import Rows
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.encoder import cached_embeddings, open_encoder
from classmark.review import USUAL

_STRAYS = 1000  # From each source.


@dataclass(frozen=True)
class SetUp:
    name: str
    known: Rows
    inside: list[str]
    strays: list[str]


def _set_ups(tuning: bool, quick: bool, draw: int) -> Iterator[SetUp]:
    def unseen(name: str) -> list[str]:
        return halves(name, tuning, quick)[1].texts[:_STRAYS]

    known, test = halves("banking77", tuning, quick)
    intents = sorted(set(known.labels))
    half = set(random.Random(draw + 100 * tuning).sample(intents, len(intents) // 2 + 1))
    pairs = list(zip(test.texts, test.labels, strict=True))
    yield SetUp(
        "Half of banking77's intents, against the others",
        known.at(at for at, label in enumerate(known.labels) if label in half),
        *([text for text, label in pairs if (label in half) == side] for side in (True, False)),
    )
    strays = unseen("trec") + unseen("goemotions")
    yield SetUp("banking77, against trec and goemotions", known, test.texts, strays)
    known, test = halves("bills_crs", tuning, quick)
    headlines = data.read(data.path("semeval2007_affective", "dev" if tuning else "test")).texts
    yield SetUp("bills_crs, against news headlines", known, test.texts, headlines)


def _few(rows: Rows, most: int | None, draw: int) -> Rows:
    rows, counts = data.shuffled(rows, draw), Counter()
    kept = []
    for at, label in enumerate(rows.labels):
        counts[label] += 1
        if most is None or counts[label] <= most:
            kept.append(at)
    return rows.at(kept)


def _nearest_centre(known: Rows, texts: list[str]) -> np.ndarray:
    seen, unseen = (cached_embeddings(open_encoder("default"), own) for own in (known.texts, texts))
    labels = np.array(known.labels)
    centres = np.array([seen[labels == label].mean(axis=0) for label in set(known.labels)])
    return (unseen @ centres.T / np.linalg.norm(centres, axis=1)).max(axis=1)


def _trial(set_up: SetUp, most: int | None, draw: int) -> list[float]:
    """Returns the percentages decided. The rivals get a threshold that decides as many in scope."""
    known, texts = _few(set_up.known, most, draw), set_up.inside + set_up.strays
    inside = np.arange(len(texts)) < len(set_up.inside)
    model = classmark.train(known.texts, known.labels)
    replies = model.predict(texts)
    decided = np.array([not reply["review"] for reply in replies])
    sure = np.array([reply["probability"] or 0 for reply in replies])
    found = [own[side] for own in (sure >= USUAL.threshold, decided) for side in (inside, ~inside)]
    for scores in (sure, _nearest_centre(known, texts)):
        found.append(scores[~inside] >= np.quantile(scores[inside], 1 - decided[inside].mean()))
    unfamiliar = model.unfamiliar(model.kind.score(texts))
    return [100 * own.mean() for own in (*found, unfamiliar[inside], unfamiliar[~inside])]


def main() -> None:
    parser = run.tunable_parser(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    trials: dict[str, list[list[float]]] = {}
    with run.scratch(options.embeddings):
        for draw in range(1 if options.quick else options.draws):
            for set_up in _set_ups(options.tuning, options.quick, draw):
                for most in (20,) if options.quick else (20, None):
                    title = f"{set_up.name}; {most or 'all'} rows a label"
                    trials.setdefault(title, []).append(_trial(set_up, most, draw))
    means = {title: np.mean(found, axis=0) for title, found in trials.items()}
    header = [
        "Set-up, % decided",
        *(f"{who}: {what}" for who in ("Probability", "classmark") for what in ("in", "out")),
        *("Softmax: out", "MiniLM: out", "Unfamiliar: in", "Unfamiliar: out"),
    ]
    print_table(header, ([title, *(f"{x:.1f}" for x in row)] for title, row in means.items()))
    checks = []
    for title, (inside, strays, kept, passed, *_) in means.items():
        checks.append(Check(f"{title}: in scope", kept / max(inside, 1e-9), at_least=0.85))
        checks.append(Check(f"{title}: strays", passed / max(strays, 1e-9), at_most=0.333))
    print_checks(checks)


if __name__ == "__main__":
    main()
