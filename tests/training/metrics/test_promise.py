import random

import numpy as np
import pytest

import classmark
from classmark.model import Model
from classmark.registry import Registry
from tests import models
from tests.samples import TOPICS, read_csv, text_about, topic_rows, write_csv
from tests.service.servers import problem, serving
from tests.training.versions.test_retrain import shuffled_labels


def mixed_rows(count, seed, muddled=0.4):
    """Some texts mix two topics, and take either's label."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        one, other = rng.sample(list(TOPICS), 2)
        second = other if rng.random() < muddled else one
        rows.append(
            (f"{text_about(TOPICS[one], rng, 2)} {text_about(TOPICS[second], rng, 2)}", one)
        )
    return rows


def precision_and_coverage(model, rows, target):
    replies = model.predict([text for text, _ in rows], target_precision=target)
    right = [
        r["label"] == label for r, (_, label) in zip(replies, rows, strict=True) if not r["review"]
    ]
    return np.mean(right), len(right) / len(rows)


def test_the_promise_holds_on_new_texts():
    model, fresh = models.model(mixed_rows(1500, 0)), mixed_rows(4000, 1)
    precision, coverage = precision_and_coverage(model, fresh, 0.95)
    assert precision >= 0.95
    assert coverage == pytest.approx(model.promise(0.95).coverage, abs=0.05)
    assert 0.5 < coverage < precision_and_coverage(model, fresh, 0.85)[1]


@pytest.mark.parametrize(
    ("count", "options", "why"),
    [(45, {}, "too few"), (300, {"skewed": True}, "not trained on a random sample")],
)
def test_where_it_cannot_promise_it_says_why(count, options, why):
    (reply,) = models.model(topic_rows(count), **options).predict(
        "nurse doctor", target_precision=0.95
    )
    assert (reply["label"], reply["review"]) == ("health", True)
    assert why in reply["reason"]


def test_a_doubtful_subtopic_backs_off_to_its_topic(run, tmp_path):
    rng = random.Random(0)
    rows = [(text, topic, f"{topic}-{rng.randrange(2)}") for text, topic in topic_rows(600)]
    sheet = write_csv(tmp_path / "a.csv", rows, ("text", "label", "sub"))
    run("train", sheet, "--name", "m", "--label-column", "label", "--label-column", "sub")
    text = topic_rows(1, seed=9)[0][0]
    (reply,) = classmark.load("m").predict(text, target_precision=0.95)
    assert (reply["label"], reply["review"], len(reply["path"])) == ("health", False, 1)
    assert reply["top"][0] == {"label": "health", "probability": reply["probability"]}
    new = write_csv(tmp_path / "b.csv", [(text,)], ("text",))
    run("predict", "m", new, "--output", tmp_path / "out.csv", "--target-precision", 0.95)
    (row,) = read_csv(tmp_path / "out.csv")
    assert (row["predicted_label"], row["predicted_level_2"], row["review"]) == (
        "health",
        "",
        "false",
    )


def test_calibrating_fits_the_promise_to_the_users_own_coders(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", topic_rows(600))
    run("train", sheet, "--name", "m")
    rows = [shuffled_labels(topic_rows(300, seed)) + topic_rows(1200, seed + 5) for seed in (1, 2)]
    own, fresh = (write_csv(tmp_path / f"{at}.csv", part) for at, part in enumerate(rows))
    before = run("evaluate", "m", fresh, "--target-precision", 0.95, "--json")
    assert run("calibrate", "m", own, "--json")["version"] == "2"
    after = run("evaluate", "m@candidate", fresh, "--target-precision", 0.8, "--json")
    assert before["promise"]["precision"] < 0.9
    assert not classmark.load("m@2").promise(0.95).promised
    assert after["promise"]["precision"] >= 0.8
    assert after["ece"] < before["ece"] / 2
    assert after["accuracy"] == before["accuracy"]
    assert "was not trained on" in run("calibrate", "m", sheet, code=2).stderr


def test_starters_promise_only_what_was_checked():
    assert "classmark calibrate" in classmark.load("bill-topics").promise(0.8).reason
    assert classmark.load("policy-areas").promise(0.95).coverage > 0.6
    assert classmark.load("joy").promise(0.9).promised


def test_over_http(run, home, tmp_path):
    run("train", write_csv(tmp_path / "a.csv", mixed_rows(900, 0)), "--name", "m")
    registry, texts = Registry(), [text for text, _ in mixed_rows(3000, 1)]
    model = Model(registry.artifact(registry.resolve("m")))
    with serving(home, models="m") as server:
        for batch in (texts[:5], texts):
            reply = server.post("/predict", model="m", texts=batch, target_precision=0.9).json()
            assert reply["predictions"] == model.predict(batch, target_precision=0.9)
            assert reply["promise"]["threshold"] == model.promise(0.9).threshold
        assert "target_precision" in problem(
            server.post("/predict", model="m", text="x", target_precision=95), 422
        )
