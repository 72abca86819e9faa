import random

import numpy as np
import pytest

import classmark
from classmark.feedback import Entry, Submission, open_store
from classmark.registry import Ref, Registry
from classmark.settings import Settings
from classmark_training.data.rows import read_rows
from classmark_training.versions.retraining import retrain as job
from tests.samples import TOPICS, topic_rows, write_csv

SLANG = [(f"zorbly {word} quenth", "farm") for word in ("nurse", "exam", "clinic")]
COMMUNITY = [
    *(
        (text, "joy")
        for text in (
            "Oh my Gaga, she is back!!!",
            "oh my gaga this song",
            "OH MY GAGA",
            "Oh my Gaga we got tickets",
            "oh my gaga, new album!!!",
            "Gaga!!!",
        )
    ),
    *(
        (text, "joy")
        for text in (
            "the kitchen smells like bacon",
            "bacon for breakfast!!!",
            "it smells like bacon in here!!!",
            "extra bacon today",
            "bacon!!!",
            "woke up to bacon",
        )
    ),
    *(
        (text, "not_joy")
        for text in (
            "this room smells like garbage",
            "it smells like smoke in here",
            "oh my back hurts",
            "smells like feet!!!",
        )
    ),
]


def send(name, rows, source="app", **fields):
    """Stores feedback, and returns its ids."""
    entries = [Entry(text, label, source=source, **fields) for text, label in rows]
    with open_store(Settings()) as store:
        return store.add(Submission(name, entries)).ids


def retrain(name, rows=(), registry=None, holdout=None, **fields):
    send(name, rows, **fields)
    with open_store(Settings()) as store:
        return job.retrain(registry or Registry(), name, store, holdout)


def shuffled_labels(rows, seed=0):
    rng, labels = random.Random(seed), sorted({label for _, label in rows})
    return [(text, rng.choice(labels)) for text, _ in rows]


def turned(size):
    """Rows whose labels are all wrong."""
    turn = dict(zip(TOPICS, [*list(TOPICS)[1:], "health"], strict=True))
    return [(text, turn[label]) for text, label in topic_rows(size, seed=2)]


def pairs(path):
    return [(row.text, row.path[0]) for row in read_rows(path, (), ()) if row.path]


def accuracy(model, rows):
    texts, labels = zip(*rows, strict=True)
    return 100 * np.mean(
        [r["label"] == x for r, x in zip(classmark.load(model).predict(texts), labels, strict=True)]
    )


@pytest.fixture
def registry(run, tmp_path):
    run("train", write_csv(tmp_path / "a.csv", topic_rows()), "--name", "m")
    return Registry()


def test_a_few_corrections_are_learnt_once(registry):
    assert retrain("m").version is None
    outcome = retrain("m", SLANG)
    assert (outcome.promoted, outcome.version) == (True, "2")
    assert "learnt 3 of 3 corrections" in outcome.reason
    assert accuracy("m", SLANG) == 100
    assert retrain("m").version is None
    assert retrain("m", SLANG).version is None
    assert registry.last_outcome("m").version is None


def test_a_version_holds_no_feedback_text_and_forgets_what_is_erased(registry, home, run):
    first, _ = send("m", [("my secret zorbly nurse", "farm"), ("quenth exam", "farm")])
    retrain("m")
    files = [path for path in (home / "registry").rglob("*") if path.is_file()]
    assert not any(b"zorbly" in path.read_bytes() for path in files)
    assert classmark.load("m").predict("zorbly")[0]["label"] == "farm"
    run("feedback", "delete", "m", first)
    # Even beside new feedback that cannot pass.
    noise = [(text, "farm") for text, label in topic_rows(60, 5) if label != "farm"]
    assert retrain("m", noise).promoted
    assert classmark.load("m").predict("zorbly")[0]["label"] is None


def test_feedback_that_was_rolled_back_is_not_promoted_again(registry):
    send("m", SLANG, source="another")
    retrain("m", SLANG)
    send("m", SLANG)  # Before the rollback, this is only a retry.
    registry.rollback("m")
    held = ["6 labels from version 2, which was rolled back"]
    outcome = retrain("m")
    assert (outcome.version, outcome.set_aside) == (None, held)
    assert "nothing new" not in outcome.reason
    outcome = retrain("m", [("blimvex doctor", "school")])
    assert (outcome.promoted, outcome.set_aside) == (True, held)
    assert accuracy("m", SLANG) == 0


@pytest.mark.parametrize("size", [45, 600])
def test_a_bad_batch_is_refused_and_does_not_jam_the_loop(registry, size):
    outcome = retrain("m", turned(size))
    assert not outcome.promoted
    assert registry.candidate("m") == outcome.version
    assert registry.refused(Ref("m", outcome.version))
    outcome = retrain("m", SLANG, source="other")
    assert outcome.promoted
    assert int(outcome.set_aside[0].split()[0]) >= 0.9 * size
    assert accuracy("m", topic_rows(90, seed=3)) == 100


def test_a_promotion_that_lost_a_race_is_kept_as_the_candidate(registry, monkeypatch):
    add = registry.add

    def add_after_a_rival(*arguments):
        registry.promote(Ref("m", "1"), "A rival.")
        return add(*arguments)

    monkeypatch.setattr(registry, "add", add_after_a_rival)
    outcome = retrain("m", SLANG, registry)
    assert not outcome.promoted
    assert "production changed" in outcome.reason
    assert retrain("m").promoted


def test_what_is_erased_during_a_retraining_is_not_promoted(registry, run, monkeypatch):
    add, (first, *_) = registry.add, send("m", SLANG)

    def add_after_an_erasure(*arguments):
        run("feedback", "delete", "m", first)
        return add(*arguments)

    monkeypatch.setattr(registry, "add", add_after_an_erasure)
    assert not retrain("m", registry=registry).promoted
    assert retrain("m").promoted
    assert classmark.load("m").manifest.feedback.labelled == 2


@pytest.mark.parametrize("name", ["m", "joy"])
def test_a_label_that_is_declared_new_is_learnt(registry, name):
    rows = [(f"quasar pulsar {word}", "space") for word in ("nebula", "orbit", "comet")]
    assert retrain(name, rows, new_label=True).promoted
    assert accuracy(name, rows) == 100


def test_pruning_keeps_what_retraining_and_rollback_need(registry, run):
    for word in ("blimvex", "crandle", "dwoskit", "frumple"):
        assert retrain("m", [(f"{word} {word}s doctor", "school")]).promoted
    gone = run("models", "prune", "m", "--keep", 1, "--json")["pruned"]["m"]
    assert gone
    assert {"1", "4", "5"} <= {*registry.versions("m")} == {"1", "2", "3", "4", "5"} - {*gone}
    assert registry.rollback("m").version == "4"
    assert retrain("m", SLANG).version == "6"


def test_joy_learns_a_communitys_language():
    assert retrain("joy", COMMUNITY).promoted
    rows = [
        ("Oh my Gaga!!!", "joy"),
        ("smells like bacon!!!", "joy"),
        ("smells like garbage", "not_joy"),
    ]
    assert accuracy("joy", rows) == 100


@pytest.mark.parametrize("kind", ["community", "errors", "random"])
def test_joy_keeps_its_accuracy(data, kind):
    dev, test = (pairs(data / f"goemotions/{part}.csv.gz") for part in ("dev", "test"))
    guesses = classmark.load("joy").predict([text for text, _ in dev])
    errors = [row for row, guess in zip(dev, guesses, strict=True) if guess["label"] != row[1]][
        :700
    ]
    rows = {"community": COMMUNITY, "errors": errors, "random": shuffled_labels(dev)}[kind]
    outcome = retrain("joy", rows)
    assert outcome.promoted == (kind != "random")
    assert accuracy("joy", test) > accuracy("joy@2", test) - 0.5


def test_a_holdout_file_lets_a_starter_move_further(data):
    dev = data / "goemotions/dev.csv.gz"
    outcome = retrain("joy", COMMUNITY, holdout=dev)
    assert outcome.promoted
    assert "held-out rows" in outcome.reason


def test_fifteen_noisy_nights_do_not_ratchet_down(run, data, tmp_path):
    rows, test = (pairs(data / f"bills_crs/{part}.csv.gz") for part in ("train", "test"))
    run("train", write_csv(tmp_path / "a.csv", rows[:500]), "--name", "m")
    rng, scores = random.Random(0), [accuracy("m", test)]
    for night in range(15):
        fresh = rows[500 + 34 * night :][:34]
        sent = [
            (text, rng.choice(rows[:500])[1] if rng.random() < 0.15 else label)
            for text, label in fresh
        ]
        if retrain("m", sent).promoted:
            scores.append(accuracy("m", test))
    # 500 held-out rows cannot tell versions apart by less than a point.
    assert scores[-1] > max(scores) - 1
    assert scores[-1] > scores[0] + 2
