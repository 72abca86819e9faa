"""No worse model reaches production, by any way, and honest labels get in."""

import random
from collections import Counter

import numpy as np
import pytest

import classmark
from classmark.feedback import Entry, Submission, open_store
from classmark.labels import MAX_LABELS
from classmark.registry import Ref, Registry
from classmark.settings import Settings
from tests.encoders import tiny_encoder
from tests.samples import topic_rows, write_csv
from tests.training.versions.test_retrain import (
    SLANG,
    accuracy,
    pairs,
    retrain,
    send,
    shuffled_labels,
    turned,
)


@pytest.fixture
def sheet(run, tmp_path):
    """The sheet that trained `m`."""
    file = write_csv(tmp_path / "a.csv", topic_rows())
    run("train", file, "--name", "m")
    return file


@pytest.fixture
def trec(run, data, tmp_path):
    """Trains `q` on 300 rows, less those of a label. Gives the other rows, and the test rows."""

    def train(without=None):
        rows, test = (pairs(data / f"trec/{part}.csv.gz") for part in ("train", "test"))
        first = [row for row in rows if row[1] != without][:300]
        run("train", write_csv(tmp_path / "q.csv", first), "--name", "q")
        return rows[400:], test

    return train


def having(label, rows):
    return [row for row in rows if row[1] == label]


@pytest.mark.parametrize("refused_first", [True, False])
def test_train_leaves_out_wrong_labels(run, sheet, refused_first):
    retrain("m", SLANG, source="ana")
    send("m", turned(45), source="bot")
    if refused_first:
        assert not retrain("m").promoted
    send("m", [("blimvex doctor", "school")], source="bo")
    use = run("train", sheet, "--name", "m", "--promote", "--json")["feedback"]
    assert use["labelled"] == 4
    assert use["set_aside"][0].startswith("45 labels")
    assert accuracy("m", [*SLANG, *topic_rows(90, seed=3)]) == 100


def test_a_refused_version_needs_force_even_once_calibrated(run, sheet, tmp_path):
    assert not retrain("m", turned(45)).promoted
    assert "The gate refused m@2" in run("models", "promote", "m", code=2).stderr
    sample = write_csv(tmp_path / "sample.csv", topic_rows(90, seed=4))
    assert "--force" in run("calibrate", "m@2", sample, "--promote", code=2).stderr
    assert Registry().resolve("m").version == "1"
    run("models", "promote", "m@2", "--force")
    assert Registry().resolve("m").version == "2"


def test_a_version_with_labels_that_are_set_aside_needs_force(run, sheet):
    retrain("m", SLANG)
    run("feedback", "set-aside", "m", "--source", "app")
    assert "set aside" in retrain("m").reason
    for command in (["promote", "m@2"], ["rollback", "m"]):
        assert "3 items of feedback that are set aside" in run("models", *command, code=2).stderr
    assert run("models", "rollback", "m", "--force", "--json")["version"] == "2"


def test_a_candidate_with_labels_that_were_since_rolled_back_needs_force(run, sheet):
    retrain("m", SLANG)
    run("train", sheet, "--name", "m")
    run("models", "rollback", "m")
    assert "3 labels from version 2" in run("models", "promote", "m@3", code=2).stderr


def test_train_without_rows_learns_feedback_and_says_when_it_cannot_forget(run, sheet):
    first, *_ = send("m", SLANG)
    train = ("train", sheet, "--name", "m", "--no-rows", "--promote", "--json")
    assert run(*train)["feedback"]["labelled"] == 3
    assert accuracy("m", SLANG) == 100
    run("feedback", "delete", "m", first)
    assert "classmark train" in run("retrain", "m", code=2).stderr
    assert run(*train)["feedback"]["labelled"] == 2
    assert "nothing new" in run("retrain", "m").stdout


def test_a_source_that_sends_one_label_as_another_is_named_and_the_rest_get_in(trec):
    rows, test = trec()

    def f1():
        texts, labels = map(list, zip(*test, strict=True))
        return classmark.evaluate(classmark.load("q"), texts, labels).per_label["LOC"].f1

    before = f1()
    swapped = [(text, "ENTY" if label == "LOC" else label) for text, label in rows[:1000]]
    outcome = retrain("q", swapped, source="vendor")
    assert not outcome.promoted
    assert "recall of 'LOC' falls" in outcome.reason
    assert "source 'vendor' sent 'ENTY'" in outcome.reason
    assert retrain("q", rows[1000:1400], source="staff").promoted
    assert f1() > before - 0.05  # Only 81 rows have the label.
    # Once those labels are corrected, the source's honest ones come back too.
    assert retrain("q", rows[:1000], source="vendor").set_aside == []
    assert classmark.load("q").manifest.feedback.labelled > 1350


def test_small_losses_of_one_label_do_not_add_up(trec):
    rows, test = trec()
    swapped = [(text, "ENTY" if label == "LOC" else label) for text, label in rows[:900]]
    for at in range(0, len(swapped), 100):
        retrain("q", swapped[at : at + 100])
    assert accuracy("q", having("LOC", test)) > accuracy("q@1", having("LOC", test)) - 15


@pytest.mark.parametrize("swapped", [0, 5])
def test_rare_labels_are_guarded_by_the_feedback_itself(run, data, tmp_path, swapped):
    rows = random.Random(0).sample(pairs(data / "banking77/train.csv.gz"), 2600)
    run("train", write_csv(tmp_path / "b.csv", rows[:600]), "--name=b", "--encoder=none")
    counts = Counter(label for _, label in rows[:600])
    rare = [label for label, count in counts.items() if count in (3, 4)][:swapped]
    sent = [(text, "card_arrival" if x in rare else x) for text, x in rows[600:] if x in counts]
    assert retrain("b", sent).promoted == (not swapped)


def test_refused_corrections_do_not_cost_the_labels_that_they_replace(run, trec, tmp_path):
    rows, test = trec()
    (key,) = send("q", [("Who is Jane Roe ?", "HUM")])
    assert retrain("q", rows[:1000]).promoted
    before = accuracy("q", test)
    assert not retrain("q", shuffled_labels(rows[:1000])).promoted
    run("feedback", "delete", "q", key)
    assert retrain("q").promoted
    assert accuracy("q", test) > before - 2
    run("train", tmp_path / "q.csv", "--name=q", "--promote")
    assert accuracy("q", test) > before - 2


def test_promoting_an_older_version_holds_labels_as_a_rollback_does(run, sheet):
    retrain("m", SLANG)
    run("models", "promote", "m@1")
    assert retrain("m").set_aside == ["3 labels from version 2, which was rolled back"]
    assert Registry().resolve("m").version == "1"


def test_a_starter_keeps_a_label_that_feedback_sends_as_another(data):
    test = pairs(data / "bills_crs/test.csv.gz")
    own = having("Energy", test)
    sent, unseen = own[: len(own) // 2], own[len(own) // 2 :]
    retrain("policy-areas", [(text, "Taxation") for text, _ in sent])
    assert accuracy("policy-areas", unseen) > accuracy("policy-areas@2", unseen) - 15


def test_honest_labels_do_not_fall_with_a_bad_source(sheet):
    send("m", turned(45), source="bot")
    outcome = retrain("m", SLANG, source="ana")
    assert outcome.promoted
    assert outcome.set_aside[0].startswith("45 labels from source 'bot'")
    assert accuracy("m", SLANG) == 100


@pytest.mark.parametrize("label", ["NUM", "LOC", "HUM"])
def test_a_new_label_is_judged_on_its_own_rows(run, trec, label):
    rows, test = trec(without=label)
    outcome = retrain("q", having(label, rows)[:20], new_label=True)
    assert outcome.promoted, outcome.reason
    assert f"of the 20 held-out rows of the new label '{label}'" in outcome.reason
    assert accuracy("q", test) > accuracy("q@1", test) + 2
    assert f"| {label} | {label} | 20 | untested |" in run("models", "show", "q").stdout
    assert label not in classmark.load("q").manifest.scores.per_label


def test_a_new_label_of_random_texts_is_refused(trec):
    rows, _ = trec()
    outcome = retrain("q", [(text, "misc") for text, _ in rows[:100]], new_label=True)
    assert not outcome.promoted


def test_a_tie_is_left_out_and_reported_until_a_third_vote(sheet):
    retrain("m", [("zorbly", "farm")], source="ana")
    outcome = retrain("m", [("zorbly", "school")], source="bo")
    assert outcome.set_aside[0].startswith("2 labels on which sources disagree in a tie")
    assert classmark.load("m").predict("zorbly")[0]["label"] is None
    assert retrain("m", [("zorbly", "school")], source="cy").set_aside == []
    assert classmark.load("m").predict("zorbly")[0]["label"] == "school"


def test_a_rolled_back_label_returns_when_it_is_sent_again_or_restored(run, sheet):
    honest, other, bad = [("blimvex", "farm")], [("crandle", "farm")], [("dwoskit", "school")]
    send("m", other, source="bo")
    retrain("m", honest + bad)
    run("models", "rollback", "m")
    run("models", "prune", "m", "--keep=1")
    assert retrain("m", honest).promoted
    assert [accuracy("m", rows) for rows in (honest, other, bad)] == [100, 0, 0]
    assert run("feedback", "restore", "m", "--held", "--source=bo", "--json") == {"items": 1}
    assert retrain("m").promoted
    assert [accuracy("m", rows) for rows in (honest, other, bad)] == [100, 100, 0]


def test_another_encoder_is_something_new_and_is_kept(run, tmp_path):
    run("train", write_csv(tmp_path / "a.csv", topic_rows(60)), "--name=m", "--encoder=none")
    retrain("m", [*SLANG, *((text, None) for text, _ in topic_rows(90, seed=1))])
    encoder = str(tiny_encoder())
    assert run("retrain", "m", "--encoder", encoder, "--json")["promoted"]
    assert "kernel-ridge" in classmark.load("m").manifest.methods
    assert run("retrain", "m", "--json")["version"] is None


def test_too_many_new_labels_and_respellings_are_refused(run, sheet, tmp_path):
    header = ("text", "label", "new_label")
    many = [(f"text {n}", f"label {n}", "true") for n in range(MAX_LABELS + 1)]
    for rows, message in ((many, "2,000 labels"), ([("x", "FARM", "true")], "from 'farm' only")):
        file = write_csv(tmp_path / "new.csv", rows, header)
        assert message in run("feedback", "import", "m", file, code=2).stderr


def test_new_labels_that_an_older_store_took_jam_nothing(run, sheet, monkeypatch):
    monkeypatch.setattr("classmark_training.versions.retraining.intake.MAX_LABELS", 5)
    monkeypatch.setattr("classmark_training.data.dataset.MAX_LABELS", 5)
    labels = enumerate(["FARM", "a", "b", "c"], 1)
    entries = [Entry(f"{label}qz{n}", label, new_label=True, revision=n) for n, label in labels]
    with open_store(Settings()) as store:
        store.add(Submission("m", entries))
    assert retrain("m", SLANG).set_aside == ["2 items with labels that the model lacks"]
    assert accuracy("m", SLANG) == 100
    run("train", sheet, "--name", "m")


def test_a_damaged_record_of_a_retraining_blocks_nothing(run, sheet, home, tmp_path):
    retrain("m", SLANG)
    (home / "registry/m/retrainings/1").write_text("{")
    assert run("feedback", "export", "m", "--output", tmp_path / "b.csv", "--json")["items"] == 3
    run("models", "show", "m")
    assert retrain("m", [("blimvex", "farm")]).promoted


def decided(model, rows, target):
    """The share of rows that a promise decides, and its precision."""
    replies = classmark.load(model).predict([text for text, _ in rows], target_precision=target)
    pairs = zip(replies, rows, strict=True)
    right = [reply["label"] == row[1] for reply, row in pairs if not reply["review"]]
    return len(right) / len(rows), np.mean(right)


@pytest.mark.parametrize("count", [1, 700])
def test_a_starter_keeps_its_promise_its_corrections_and_its_score(run, data, count):
    dev, test = (pairs(data / f"goemotions/{part}.csv.gz") for part in ("dev", "test"))
    guesses = classmark.load("joy").predict([text for text, _ in dev])
    errors = [row for row, guess in zip(dev, guesses, strict=True) if guess["label"] != row[1]]
    assert retrain("joy", errors[:count]).promoted
    (before, _), (after, precision) = (decided(model, test, 0.9) for model in ("joy@2", "joy"))
    assert before - (0.04 if count == 1 else 0.1) < after < before
    assert precision >= 0.895
    old, new = (classmark.load(model).manifest.scores for model in ("joy@2", "joy"))
    assert new.accuracy_low < old.accuracy_low < new.accuracy == old.accuracy
    file = data / "goemotions/test.csv.gz"
    old, new = (run("estimate", m, file, "--json")["proportions"]["joy"] for m in ("joy@2", "joy"))
    assert new["high"] - new["low"] > old["high"] - old["low"]
    assert new["low"] < len(having("joy", test)) / len(test) < new["high"]


def test_a_starter_keeps_its_share_corrections_beside_a_new_label(run, data):
    rows = [(f"quasar pulsar {word}", "space") for word in ("nebula", "orbit", "comet")]
    assert retrain("joy", rows, new_label=True).promoted
    file = data / "goemotions/test.csv.gz"
    old, new = (run("estimate", model, file, "--json") for model in ("joy@2", "joy"))
    assert (new["corrected"], new["unmeasured"]) == (True, ["space"])
    joy = new["proportions"]["joy"]
    assert joy["low"] < old["proportions"]["joy"]["estimate"] < joy["high"]


@pytest.mark.parametrize("kept", ["sample", "nothing", "no rows"])
def test_retraining_keeps_what_calibrate_fitted(run, home, tmp_path, kept):
    """The sample is far harder than the training rows, so only its promise is modest."""
    options = ["--no-rows"] * (kept == "no rows")
    run("train", write_csv(tmp_path / "a.csv", topic_rows()), "--name", "m", *options)
    sample = write_csv(tmp_path / "b.csv", topic_rows(300, seed=5) + turned(100))
    fitted = run("calibrate", "m", sample, "--promote", "--json")["scores"]["accuracy"]
    if kept == "nothing":
        (home / "registry/m/versions/2/sample.parquet").unlink()
    for word in ("blimvex", "crandle"):
        assert retrain("m", [(word, "farm")]).promoted
        run("models", "prune", "m", "--keep=1")
        model = classmark.load("m")
        assert model.manifest.calibrated
        assert model.manifest.scores.accuracy == pytest.approx(fitted, abs=0.01)
        assert (model.promise(0.6).promised, model.promise(0.95).promised) == (True, False)
        assert (model.manifest.drift > 0) == (kept != "sample")
    assert Registry().resolve("m") == Ref("m", "4")
