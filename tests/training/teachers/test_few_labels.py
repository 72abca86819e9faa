import random

import numpy as np
import pytest

import classmark
from classmark_training.data import dataset as datasets
from classmark_training.labelling.selection import most_useful
from classmark_training.options import TrainOptions
from classmark_training.teachers import distillation
from tests import models
from tests.encoders import UNSEEN, tiny_encoder
from tests.samples import TOPICS, in_cipher, read_csv, text_about, topic_rows, tree_rows, write_csv
from tests.training.versions.test_retrain import accuracy, pairs, retrain

PLAIN = TrainOptions(encoder="none")
HALVES = [
    {k: " ".join(v.split()[part]) for k, v in TOPICS.items()} for part in (slice(5), slice(5, 10))
]
POOL = [(text, "") for text, _ in topic_rows(300, seed=4)]


def test_the_pool_teaches_words_that_no_labelled_row_has(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", in_cipher(topic_rows(30, topics=HALVES[0]) + POOL))
    test = in_cipher(topic_rows(90, seed=1, topics=HALVES[1]))
    run("train", sheet, "--name", "m", "--method", "ngram-ridge")
    run("train", sheet, "--name", "plain", "--method", "supervised")
    assert accuracy("plain", test) < 60
    assert accuracy("m", test) > 95


def test_auto_compares_the_teachers(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", topic_rows(30, topics=HALVES[0]) + POOL)
    test = topic_rows(90, seed=1, topics=HALVES[1])
    made = run("train", sheet, "--name", "m", "--encoder", tiny_encoder(), "--json")
    assert made["methods"].keys() == {
        "supervised",
        "kernel-ridge",
        "ngram-ridge",
        "sgt",
        "self-training",
    }
    assert accuracy("m", test) > 95
    assert f"The method used is {made['chosen']['method']}" in run("models", "show", "m").stdout


def test_auto_drops_a_teacher_that_does_harm(monkeypatch):
    def liar(lesson):
        return np.roll(honest(lesson), 1, axis=1)

    honest = distillation.TEACHERS["ngram-ridge"]
    monkeypatch.setattr(distillation, "TEACHERS", dict.fromkeys(distillation.TEACHERS, liar))
    assert models.artifact(topic_rows(60) + POOL).manifest.chosen["method"] == "supervised"


def test_held_out_scores_do_not_leak_through_the_teacher():
    rng = random.Random(0)
    texts = [" ".join(f"w{rng.randrange(3000)}" for _ in range(15)) for _ in range(150)]
    rows = [(text, rng.choice("ab")) for text in texts] + [
        (f"{t} {end}", "") for t in texts for end in "xyz"
    ]
    scores = models.artifact(rows, method="ngram-ridge").manifest.scores
    assert scores.n == 150
    assert scores.accuracy < 0.62


@pytest.mark.parametrize("pool", [POOL, POOL[:1]])
def test_a_codebook_is_enough_to_start(run, tmp_path, pool):
    codes = [
        (k, k.title(), ", ".join(v.split()))
        for k, v in (HALVES[0] if len(pool) > 1 else TOPICS).items()
    ]
    codebook = write_csv(tmp_path / "codes.csv", codes, ("label", "name", "description"))
    sheet = write_csv(tmp_path / "a.csv", [row[:1] for row in pool], ("text",))
    made = run("train", sheet, "--name", "m", "--codebook", codebook, "--encoder", "none", "--json")
    assert made["scores"] is None
    assert accuracy("m", topic_rows(60, seed=1)) > 90


def test_a_subtopic_with_no_rows_is_reached_and_named_on_the_card(run, tmp_path):
    codes = [(topic, topic, "", "") for topic in TOPICS]
    codes += [
        (f"{k}-{at}", "x", k, v) for at, half in enumerate(HALVES, 1) for k, v in half.items()
    ]
    codebook = write_csv(tmp_path / "codes.csv", codes, ("label", "name", "parent", "description"))
    sheet = write_csv(tmp_path / "a.csv", tree_rows(), ("text", "label", "sub"))
    levels = ("--label-column", "label", "--label-column", "sub")
    run("train", sheet, "--name", "m", "--codebook", codebook, *levels, "--method", "ngram-ridge")
    assert accuracy("m", [("cattle harvest", "farm-1"), ("barley pasture", "farm-2")]) == 100
    assert "untested: farm-1, farm-2." in run("models", "show", "m").stdout


def test_the_accurate_tier_trains_and_retrains(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", topic_rows(90))
    run("train", sheet, "--name", "m", "--tier", "accurate", "--encoder", tiny_encoder())
    assert accuracy("m", [(word, topic) for topic, word in UNSEEN.items()]) == 100
    assert classmark.load("m").explain("physician")[0]["explanation"]["encoder"] > 0
    assert retrain("m", [("zorbly quenth", "farm"), ("blimvex", "school")]).promoted
    assert classmark.load("m").manifest.kind == "accurate"


def test_a_large_pool_is_sampled_and_the_card_says_so(run, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_POOL", 100)
    run(
        "train",
        write_csv(tmp_path / "a.csv", topic_rows(30) + POOL),
        "--name",
        "m",
        "--encoder",
        "none",
    )
    assert "300 unlabelled, of which a sample of 100" in run("models", "show", "m").stdout


def test_the_first_picks_cover_every_topic_and_repeat_nothing():
    truth = dict(topic_rows(150))
    rows = models.rows([(text, "") for text in [*truth, *map(str.upper, truth), " "]])
    texts = [rows[pick.index].text.lower() for pick in most_useful(rows, None, PLAIN, 1000)]
    assert sorted(texts) == sorted(truth)
    assert {truth[text] for text in texts[:3]} == set(TOPICS)


def test_later_picks_go_where_the_labels_are_missing():
    known = {k: TOPICS[k] for k in ("health", "school")}
    truth = dict(topic_rows(300, seed=4))
    rows = models.rows(topic_rows(40, topics=known) + POOL)
    picks = most_useful(rows, None, PLAIN, 5)
    assert [truth[rows[pick.index].text] for pick in picks].count("farm") >= 4
    assert {(pick.reason, pick.guess in known) for pick in picks} == {("uncertain", True)}


def test_retraining_uses_and_ranks_the_stored_pool(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", topic_rows(30, topics=HALVES[0]))
    run("train", sheet, "--name", "m", "--method", "ngram-ridge")
    rng = random.Random(0)
    strange = [(text_about("comet orbit star moon", rng), "") for _ in range(20)]
    run("feedback", "import", "m", write_csv(tmp_path / "b.csv", POOL + strange))
    outcome = run("retrain", "m", "--json")
    assert accuracy(f"m@{outcome['version']}", topic_rows(90, seed=1, topics=HALVES[1])) > 90
    run("feedback", "export", "m", "--output", tmp_path / "out.csv")
    ranked = {row["rank"]: row for row in read_csv(tmp_path / "out.csv")}
    assert ranked["1"]["id"] == outcome["ranking"][0]
    assert any((ranked[str(rank)]["text"], "") in strange for rank in (1, 2, 3))
    assert run("retrain", "m", "--json")["ranking"] == outcome["ranking"]


def test_two_hundred_labels_and_a_pool(run, data, tmp_path):
    rows = pairs(data / "bills_crs/train.csv.gz")
    sheet = write_csv(tmp_path / "a.csv", rows[:200] + [(text, "") for text, _ in rows[200:5200]])
    run("train", sheet, "--name", "m", "--method", "kernel-ridge")
    assert accuracy("m", pairs(data / "bills_crs/test.csv.gz")) >= 56
