import subprocess
import sys

import pytest

import classmark
from classmark.sheets import write_sheet
from tests.samples import TOPICS, read_csv, topic_rows, tree_rows, write_csv

TREE = ("--label-column", "topic", "--label-column", "subtopic")


@pytest.fixture
def sheet(tmp_path):
    return write_csv(tmp_path / "train.csv", topic_rows(90))


def test_versions_are_trained_promoted_and_rolled_back(run, sheet):
    assert run("train", sheet, "--name", "m", "--json")["promoted"]
    assert "m@2 is the candidate" in run("train", sheet, "--name", "m").stdout
    listed = {model["name"]: model for model in run("models", "list", "--json")["models"]}
    assert listed["m"] == {"name": "m", "production": "1", "candidate": "2", "versions": ["1", "2"]}
    run("models", "promote", "m@candidate")
    run("train", sheet, "--name", "m", "--promote")
    assert classmark.load("m").version == "3"
    assert run("models", "rollback", "m", "--json")["version"] == "2"
    shown = run("models", "show", "m").stdout
    assert "as confidential as its data" in shown
    assert "Rolled back from version 3" in shown


def test_training_says_what_it_read(run, tmp_path):
    rows = topic_rows(90)
    sheet = write_csv(
        tmp_path / "a.csv", [*rows, rows[0], (" ", "farm"), ("no label", ""), ("comet", " space ")]
    )
    result = run("train", sheet, "--name", "m")
    assert "94 rows: 92 labelled, 1 unlabelled, 1 with a blank text" in result.stdout
    assert "4 labels, 1 duplicates" in result.stdout
    assert "one or two rows: space" in result.stdout
    assert "cross-validation" in result.stderr


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "xlsx", "jsonl", "parquet"])
def test_labels_stay_strings_in_every_format(run, tmp_path, suffix):
    topics = dict(
        zip(["NA", "None", "01", "1"], [*TOPICS.values(), "sun moon star comet"], strict=True)
    )
    rows, path = topic_rows(80, topics=topics), tmp_path / f"rows.{suffix}"
    with write_sheet(path, ["text", "label"]) as writer:
        writer.write(list(zip(*rows, strict=True)))
    run("train", path, "--name", "m")
    run("predict", "m", path, "--output", tmp_path / "out.csv")
    assert [row["predicted_label"] for row in read_csv(tmp_path / "out.csv")] == [
        r[1] for r in rows
    ]
    scores = run("evaluate", "m", path, "--json")
    assert (scores["n"], scores["accuracy"], set(scores["per_label"])) == (80, 1, set(topics))


def test_predict_keeps_every_row_and_column(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", tree_rows(), ("title", "topic", "subtopic"))
    names = [(label, label.upper()) for label in {x for row in tree_rows() for x in row[1:] if x}]
    codebook = write_csv(tmp_path / "codes.csv", names, ("label", "name"))
    run("train", sheet, "--name", "m", "--text-column", "title", *TREE, "--codebook", codebook)
    assert run("evaluate", "m", sheet, "--json")["levels"][1]["accuracy"] == 1
    new = write_csv(
        tmp_path / "b.csv",
        [("mine", "a nurse, a doctor"), ("2", ""), ("3", "wheat")],
        ("review", "title"),
    )
    run("predict", "m", new, "--output", tmp_path / "out.csv")
    first, blank, farm = read_csv(tmp_path / "out.csv")
    assert float(first.pop("probability")) > 0.7
    assert first == {
        "review": "mine",
        "title": "a nurse, a doctor",
        "predicted_label": "health-1",
        "predicted_name": "HEALTH-1",
        "review_2": "false",
        "predicted_level_1": "health",
        "predicted_level_2": "health-1",
        "model_version": "1",
        "review_reason": "",
    }
    assert (blank["predicted_label"], blank["probability"], blank["review_2"]) == ("", "", "true")
    assert (farm["predicted_level_1"], farm["predicted_level_2"]) == ("farm", "")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([("x", "a", "s"), ("y", "b", "s")], TREE, "row 3: the label columns do not nest"),
        ([("x", "", "s")], TREE, "row 2: a lower level is labelled"),
        ([("x", "a", ""), ("y", "a", "")], TREE, "at least two labels"),
        ([("x", "Health", ""), ("y", "health", "")], TREE, "Spell them alike"),
        ([("x", "a", "")], (), "Choose one with --label-column"),
        (
            [("x", "6", "610")],
            (*TREE, "--codebook", "codes.csv"),
            "row 2: '610' is not in the codebook. The nearest codes: '601'",
        ),
        ([("x", "7", "601")], (*TREE, "--codebook", "codes.csv"), "the codebook has it under '6'"),
        ([("x", "a", "")], ("--name", "../up"), "A model's name"),
    ],
)
def test_mistakes_exit_2_and_name_the_cause(run, tmp_path, monkeypatch, rows, options, message):
    monkeypatch.chdir(tmp_path)
    codes = [("6", "Education", ""), ("601", "Higher", "6"), ("7", "Environment", "")]
    write_csv(tmp_path / "codes.csv", codes, ("label", "name", "parent"))
    sheet = write_csv(tmp_path / "a.csv", rows, ("text", "topic", "subtopic"))
    assert message in run("train", sheet, "--name", "m", *options, code=2).stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "classmark_cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "train" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "pydantic", "numba"))
