import datetime

import pytest

from classmark.artifacts.manifest import About
from classmark.sheets import write_sheet
from classmark_cli.main import main
from tests.samples import topic_rows, tree_rows, write_csv

PLAIN = ("--encoder", "none")
SWAPPED = {"health": "farm", "farm": "health", "school": "school"}


def test_both_methods_on_a_hierarchy(run, tmp_path, home):
    data = write_csv(tmp_path / "d.csv", tree_rows(200), ("text", "topic", "sub"))
    arguments = ("validate", data, "--label-column=topic", "--label-column=sub", "--resamples=4")
    found = run(*arguments, *PLAIN, "--json")
    assert found["n"] + found["construction"]["labelled"] == 200
    assert 0.8 < found["accuracy_low"] < found["accuracy"]
    assert min(found["kappa"], found["resampling"]["accuracy"]["mean"]) > 0.9
    assert len(found["levels"]) == len(found["resampling"]["levels"]) == 2
    assert "Over 4 resamples" in run(*arguments, *PLAIN).stdout
    assert not list(home.rglob("*.json"))


def test_a_promise_fades_by_date(run, tmp_path):
    rows = [
        (text, SWAPPED[label] if at >= 400 else label, datetime.date(2000 + at // 50, 6, 1))
        for at, (text, label) in enumerate(topic_rows(500))
    ]
    with write_sheet(data := tmp_path / "d.xlsx", ("text", "label", "day")) as writer:
        writer.write(list(zip(*rows, strict=True)))
    found = run("validate", data, *PLAIN, "--date-column=day", "--target-precision=.9", "--json")
    assert (found["n"], found["first_date"][:10]) == (100, "2008-06-01")
    assert found["cross_validation"]["accuracy"] > 0.95
    assert found["promise"]["precision"] < 0.5
    assert found["promise"]["verdict"] == "broken"


@pytest.mark.parametrize(
    ("year", "option", "message"),
    [
        ("", "--date-column=year", "row 32: 'year' is blank"),
        ("2001", "--date-column=year", "all of one date"),
        ("2001", "--group-column=year", "all of one group"),
        ("2001", "--group-column=author", "no column 'author'"),
        ("2001", "--held-out=nan", "no share"),
    ],
)
def test_refusals(run, tmp_path, year, option, message):
    rows = [*((*row, "2001") for row in topic_rows(30)), ("wheat", "farm", year)]
    data = write_csv(tmp_path / "d.csv", rows, ("text", "label", "year"))
    assert message in run("validate", data, option, *PLAIN, code=2).stderr


def test_it_has_every_option_of_train_that_shapes_a_model():
    train, validate = ({p.name for p in main.commands[n].params} for n in ("train", "validate"))
    publishing = {"name", "promote", "feedback", "keep_rows", *About.model_fields}
    assert train - validate == {*publishing, "positive"}


def test_other_learners_and_tasks(run, tmp_path):
    rows = [(text, label, len(label)) for text, label in topic_rows(90)]
    data = write_csv(tmp_path / "d.csv", rows, ("text", "label", "size"))
    found = run("validate", data, "--projection=svd", "--resamples=2", *PLAIN, "--json")
    assert found["chosen"] == {"method": "supervised"}
    assert found["resampling"]["accuracy"]["mean"] > 0.7
    value = ("validate", data, "--learner=kernel", "--value-column=size", *PLAIN)
    assert run(*value, "--json")["correlation"] > 0.7
    assert "--resamples" in run(*value, "--resamples=2", code=2).stderr
    by_task = ("validate", data, "--learner=kernel", "--task=value", "--label-column=size", *PLAIN)
    assert "--resamples" in run(*by_task, "--resamples=2", code=2).stderr
    assert "--projection alone" in run("validate", data, "--dimensions=2", code=2).stderr
    assert "learns nothing" in run("validate", data, "--learner=lexicon", code=2).stderr


def test_several_labels_a_text_are_validated_but_not_compared(run, tmp_path):
    data = write_csv(tmp_path / "d.csv", [(t, f'["{own}", "x"]') for t, own in topic_rows(90)])
    found = run("validate", data, *PLAIN, "--resamples=2", "--json")
    assert min(found["micro_f1"], found["resampling"]["accuracy"]["mean"]) > 0.8
    run("train", data, "--name=m", *PLAIN)
    assert "one label a text" in run("compare", "m", "m", data, code=2).stderr


def test_compare(run, tmp_path):
    rows = topic_rows(90)
    for own in ([(text, SWAPPED[label]) for text, label in rows], rows):
        run("train", write_csv(tmp_path / "d.csv", own), "--name=m", *PLAIN)
    test = write_csv(tmp_path / "t.csv", [*topic_rows(30, 1), ("wheat", ""), ("", "farm")])
    found = run("compare", "m@1", "m@candidate", test, "--json")
    counts = [found[key] for key in ("both_right", "only_a_right", "only_b_right", "both_wrong")]
    assert (found["model_b"], counts) == ("m@2", [10, 0, 20, 1])
    assert found["p_value"] == pytest.approx(2 / 2**20)
    assert "m@2 less m@1: +64.5 points" in run("compare", "m@1", "m@2", test).stdout
    other = write_csv(tmp_path / "o.csv", [("wheat", "crops")])
    assert "Check --label-column" in run("compare", "m@1", "m@2", other, code=2).stderr
