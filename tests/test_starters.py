import csv
from importlib.resources import files
from pathlib import Path

import pytest

import classmark
from classmark.texts import plain

TEXTS = Path(__file__).parents[1] / "models/texts"

BILL = (
    "To amend the Higher Education Act of 1965 to prevent sex offenders subject to involuntary "
    "civil commitments from receiving Federal student financial aid"
)


def test_the_starters_fit_in_24_mb():
    paths = Path(str(files("classmark_models"))).glob("*/*")
    assert 1e6 < sum(path.stat().st_size for path in paths) <= 24e6


def column(file, name):
    with (TEXTS / f"{file}.csv").open(encoding="utf-8", newline="") as lines:
        return [row[name] for row in csv.DictReader(lines)]


@pytest.mark.parametrize(
    ("name", "check", "label", "least"),
    [
        ("joy", "joy-check", "label", 0.65),
        ("policy-areas", "bills-check", "policy_area", 0.65),
        ("bill-topics", "bills-check", "label", 0.6),
    ],
)
def test_starters_read_plain_texts_that_they_never_saw(name, check, label, least):
    texts, labels = column(check, "text"), column(check, label)
    assert not {*map(plain, texts)} & {*map(plain, column(name, "text"))}
    found = [
        reply.get("path", [reply])[0]["label"] for reply in classmark.load(name).predict(texts)
    ]
    assert sum(a == b for a, b in zip(found, labels, strict=True)) >= least * len(texts)


@pytest.mark.parametrize("name", ["joy", "policy-areas", "bill-topics"])
def test_a_card_owns_up_to_written_texts_and_scores_none_of_them(name):
    manifest = classmark.load(name).manifest
    assert f"{len(column(name, 'text')):,} short" in manifest.about.credit
    assert "model-written and model-labelled" in manifest.about.credit
    assert manifest.scores.n <= manifest.data.labelled


def test_a_bill_gets_its_topic_and_subtopic():
    (reply,) = classmark.load("bill-topics").predict(BILL)
    assert [(s["label"], s["name"]) for s in reply["path"]] == [
        ("6", "Education"),
        ("601", "Higher Education"),
    ]
    assert classmark.load("policy-areas").predict(BILL)[0]["label"] == "Education"


@pytest.mark.parametrize(
    ("affirmed", "negated"),
    [
        ("I am happy", "I am not happy"),
        ("I love it", "I don’t love it"),
        ("This is fun", "This is never fun"),
    ],
)
def test_negation_turns_joy(affirmed, negated):
    assert [r["label"] for r in classmark.load("joy").predict([affirmed, negated])] == [
        "joy",
        "not_joy",
    ]


@pytest.mark.parametrize(
    ("name", "folder", "peer"),
    [
        ("bill-topics", "bills_cap", 0.823),
        ("policy-areas", "bills_crs", 0.83),
        ("joy", "goemotions", 0.843),
    ],
)
def test_starters_are_within_a_point_of_the_best_peer(run, data, name, folder, peer):
    assert run("evaluate", name, data / folder / "test.csv.gz", "--json")["accuracy"] >= peer - 0.01


def test_default_training_on_questions(run, data):
    # Its test file has only 500 rows, so the held-out score of the 5,452 is the steadier figure.
    made = run("train", data / "trec/train.csv.gz", "--name", "m", "--json")
    assert made["scores"]["accuracy"] >= 0.865


@pytest.mark.parametrize(("folder", "peer"), [("banking77", 0.913), ("thucnews_zh", 0.876)])
def test_default_training_keeps_up_with_the_best_peer(run, data, folder, peer):
    run("train", data / folder / "train.csv.gz", "--name", "m")
    assert run("evaluate", "m", data / folder / "test.csv.gz", "--json")["accuracy"] >= peer - 0.005
