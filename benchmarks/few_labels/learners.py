"""Each way to learn from some labels. In one draw, all that take random labels get the same."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from sklearn.linear_model import LogisticRegression

from benchmarks.harness import data
from benchmarks.harness.data import Rows
from benchmarks.peers import fast_text, scikit, workers
from classmark.artifacts.manifest import About
from classmark.encoder import cached_embeddings, open_encoder
from classmark.model import Model
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.fitting.train import train
from classmark_training.labelling.selection import most_useful
from classmark_training.metrics.classification import evaluate
from classmark_training.options import TrainOptions

CHOSEN, AUTO, SUPERVISED, FOREIGN, ACCURATE = "chosen", "auto", "supervised", "foreign", "accurate"
SMALL_TEXT, MODEL2VEC = "small-text", "model2vec"
NAMES = {
    CHOSEN: "classmark, labels chosen by suggest",
    AUTO: "classmark, random labels",
    SUPERVISED: "classmark, no pool",
    FOREIGN: "classmark, goemotions as the pool",
    SMALL_TEXT: "small-text on MiniLM, labels chosen",
    "minilm": "MiniLM + logistic regression",
    MODEL2VEC: "model2vec + classifier",
    "characters": "scikit-learn, words + characters",
    "words": "scikit-learn, words",
    "fasttext": "fastText",
}
ROUNDS = 4
_QUICK_ROWS = 150


@dataclass(frozen=True)
class Trial:
    data: str
    method: str
    labels: int | None  # None for all of them.
    draw: int
    quick: bool


@cache
def read(name: str, split: str, quick: bool) -> Rows:
    rows = data.read(data.path(name, split))
    kept = [at for at, text in enumerate(rows.texts) if text.strip() and rows.labels[at]]
    return rows.at(kept[:: len(kept) // _QUICK_ROWS] if quick else kept)


def halves(name: str, tuning: bool, quick: bool) -> tuple[Rows, Rows]:
    """A set's training and test rows. While `tuning`, both come from its training file."""
    known = read(name, "train", quick)
    if not tuning:
        return known, read(name, "test", quick)
    known, count = data.shuffled(known, 0), len(known.texts)
    return known.at(range(count // 4, count)), known.at(range(count // 4))


def drawn(rows: Rows, count: int | None, draw: int) -> list[int]:
    order = list(range(len(rows.texts)))
    random.Random(draw).shuffle(order)
    return sorted(order[:count])


def _unlabelled(rows: Rows) -> list[Row]:
    return [Row((text,), (), Path("train.csv"), at) for at, text in enumerate(rows.texts, 2)]


def _chosen(known: Rows, count: int, options: TrainOptions) -> list[Row]:
    rows = _unlabelled(known)
    for done in range(ROUNDS):
        size = count * (done + 1) // ROUNDS - count * done // ROUNDS
        for at in [pick.index for pick in most_useful(rows, None, options, size)]:
            rows[at] = replace(rows[at], path=(known.labels[at],), origin="active")
    return rows


def trained(trial: Trial, known: Rows) -> Model:
    options = TrainOptions(
        seed=trial.draw,
        method=SUPERVISED if trial.method == SUPERVISED else "auto",
        tier="accurate" if trial.method == ACCURATE else "fast",
    )
    if trial.method == CHOSEN:
        rows = _chosen(known, trial.labels, options)
    else:
        rows = _unlabelled(known)
        for at in drawn(known, trial.labels, trial.draw):
            rows[at] = replace(rows[at], path=(known.labels[at],))
    if trial.method in (SUPERVISED, ACCURATE, FOREIGN):
        rows = [row for row in rows if row.path]
    if trial.method == FOREIGN:
        rows += _unlabelled(read("goemotions", "train", trial.quick))
    return Model(train("trial", assemble(rows), options, About()))


def score(model: Model, test: Rows) -> float:
    paths = [(label,) for label in test.labels]
    return 100 * evaluate(model.kind.score(test.texts), paths, model.label_set).accuracy


def _fasttext(known: Rows, test: Rows) -> Iterator[list[str]]:
    # Few rows need many more passes than a full training file.
    longer = {"epoch": max(50, 200_000 // len(known.texts)), "lr": 0.5}
    for settings in ({}, longer, {**longer, "wordNgrams": 1, "loss": "softmax"}):
        with TemporaryDirectory() as folder, patch.dict(fast_text.SETTINGS, settings):
            yield fast_text.FastText(fast_text.train(known, Path(folder))).labels(test.texts)


def _minilm(known: Rows, test: Rows) -> Iterator[list[str]]:
    encoder = open_encoder("default")
    seen, unseen = (cached_embeddings(encoder, rows.texts) for rows in (known, test))
    for cost in (3, 10, 100):
        yield LogisticRegression(C=cost, max_iter=2000).fit(seen, known.labels).predict(unseen)


def _model2vec(known: Rows, test: Rows) -> Iterator[list[str]]:
    yield from workers.model2vec().call("predictions", known.texts, known.labels, test.texts)


def _chosen_by_small_text(known: Rows, count: int, draw: int) -> list[int]:
    """It has the pool that `suggest` has: the whole training file."""
    vectors = cached_embeddings(open_encoder("default"), known.texts)
    return workers.small_text().call("choose", vectors, known.labels, count, draw)


def _scikit(pipeline, known: Rows, test: Rows) -> Iterator[list[str]]:
    seen, unseen = pipeline[0].fit_transform(known.texts), pipeline[0].transform(test.texts)
    for cost in (0.5, 1, 10):
        yield pipeline[-1].set_params(C=cost).fit(seen, known.labels).predict(unseen)


# Each peer gives its predictions under three settings, and the best on the test file counts.
PEERS = {
    SMALL_TEXT: _minilm,  # On the rows that it chooses.
    "minilm": _minilm,
    MODEL2VEC: _model2vec,
    "characters": lambda *rows: _scikit(scikit.words_and_characters(), *rows),
    "words": lambda *rows: _scikit(scikit.words(), *rows),
    "fasttext": _fasttext,
}


def accuracy(trial: Trial) -> float:
    known, test = (read(trial.data, split, trial.quick) for split in ("train", "test"))
    if trial.method not in PEERS:
        return score(trained(trial, known), test)
    choose = _chosen_by_small_text if trial.method == SMALL_TEXT else drawn
    some = known.at(choose(known, trial.labels, trial.draw))
    return max(map(test.accuracy, PEERS[trial.method](some, test)))
