from importlib.resources import files
from pathlib import Path

import pytest

import classmark

BILL = (
    "To amend the Higher Education Act of 1965 to prevent sex offenders subject to involuntary "
    "civil commitments from receiving Federal student financial aid"
)


def test_the_starters_fit_in_20_mb():
    paths = Path(str(files("classmark_models"))).glob("*/*")
    assert 1e6 < sum(path.stat().st_size for path in paths) <= 20e6


def test_a_bill_gets_its_topic_and_subtopic():
    (reply,) = classmark.load("bill-topics").predict(BILL)
    assert [(s["label"], s["name"]) for s in reply["path"]] == [
        ("6", "Education"),
        ("601", "Higher Education"),
    ]
    assert classmark.load("policy-areas").predict(BILL)[0]["label"] == "Education"


@pytest.mark.parametrize(
    ("plain", "negated"),
    [
        ("I am happy", "I am not happy"),
        ("I love it", "I don’t love it"),
        ("This is fun", "This is never fun"),
    ],
)
def test_negation_turns_joy(plain, negated):
    assert [r["label"] for r in classmark.load("joy").predict([plain, negated])] == [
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


@pytest.mark.parametrize(
    ("folder", "peer"), [("banking77", 0.913), ("trec", 0.908), ("thucnews_zh", 0.876)]
)
def test_default_training_keeps_up_with_the_best_peer(run, data, folder, peer):
    run("train", data / folder / "train.csv.gz", "--name", "m")
    assert run("evaluate", "m", data / folder / "test.csv.gz", "--json")["accuracy"] >= peer - 0.005
