import pytest

import classmark
from classmark.errors import UnavailableError
from tests.samples import topic_rows, write_csv

TRAINED, FRESH = topic_rows(60), topic_rows(30, 1)


@pytest.fixture
def sheet(tmp_path):
    return lambda rows: write_csv(tmp_path / "sheet.csv", rows)


@pytest.fixture
def train(run, sheet):
    options = "--name=m", "--encoder=none", "--method=supervised"
    return lambda rows, *extra: run("train", sheet(rows), *options, *extra)


def test_learnt_rows_are_left_out_but_near_duplicates_and_the_pool_stay(run, sheet, train):
    train([*TRAINED, *((text, "") for text, _ in FRESH[:5])])
    repeats = [(f" {text.upper()}", label) for text, label in TRAINED[:2]]
    near = [(f"{text} too", label) for text, label in TRAINED[2:7]]
    test = sheet([*FRESH, *repeats, *near])
    found = run("evaluate", "m", test, "--json")
    assert found["n"] == 35
    overlap = {"checked": True, "left_out": 2, "near_duplicates": 5, "all_learnt": False}
    assert found["overlap"] == overlap
    printed = run("evaluate", "m", test).stdout
    assert "Left out 2 more rows" in printed
    assert "were kept: 5" in printed


def test_compare_leaves_out_what_either_model_learnt(run, sheet, train):
    train(TRAINED[:30])
    train(TRAINED[30:])
    found = run("compare", "m@1", "m@2", sheet([*TRAINED, *FRESH]), "--json")
    assert (found["n"], found["overlap"]["left_out"]) == (30, 60)
    only_learnt = sheet([*TRAINED, ("", "farm")])
    assert "classmark validate" in run("compare", "m@1", "m@2", only_learnt, code=2).stderr


def test_a_score_on_training_rows_alone_says_so_first(caplog, tmp_path):
    texts, labels = zip(*TRAINED, strict=True)
    model = classmark.train(texts, labels, encoder="none", method="supervised")
    found = classmark.evaluate(model, texts, labels)
    assert (found.n, found.overlap.all_learnt) == (60, True)
    assert "own training rows" in found.lines()[0]
    assert "trained on every one" in caplog.text
    model.save(tmp_path / "m.classmark")
    saved = classmark.evaluate(classmark.load(tmp_path / "m.classmark"), texts, labels)
    assert (saved.n, saved.overlap.checked) == (60, False)
    assert "could not be checked" in str(saved)


def test_feedback_is_left_out_only_for_a_version_that_learnt_it(run, sheet, train, monkeypatch):
    train(TRAINED)
    run("feedback", "import", "m", sheet(FRESH[:4]))
    run("retrain", "m")
    test = sheet([*FRESH, TRAINED[0]])

    def overlap(model):
        found = run("evaluate", model, test, "--json")["overlap"]
        return found["left_out"], found["checked"]

    def unreachable(_):
        raise UnavailableError("The database is down.")

    assert (overlap("m@1"), overlap("m@2")) == ((1, True), (5, True))
    monkeypatch.setattr("classmark_training.evaluation.overlap.open_store", unreachable)
    assert overlap("m@2") == (1, False)
