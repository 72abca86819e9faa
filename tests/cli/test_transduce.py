import random

import pytest

from classmark_cli.main import main
from classmark_cli.transduce import transduce
from tests.samples import read_csv, topic_rows, tree_rows, write_csv


@pytest.fixture
def transduced(run, tmp_path, monkeypatch):
    monkeypatch.setitem(main.commands, "transduce", transduce)

    def transduced(rows, header, *options, code=0):
        source, target = write_csv(tmp_path / "in.csv", rows, header), tmp_path / "out.csv"
        result = run("transduce", source, "--output", target, *options, code=code)
        assert target.exists() != bool(code)
        return result, None if code else read_csv(target)

    return transduced


def measurements():
    """(label, a small column that tells the labels apart, a large one that is noise)"""
    rng = random.Random(0)
    return [
        ("abc"[at % 3], round(rng.gauss(at % 3, 0.1) / 100, 5), round(rng.gauss(0, 1e6)))
        for at in range(150)
    ]


def right(written, truth):
    return sum(row["predicted_label"] == x for row, x in zip(written, truth, strict=True))


def test_texts_keep_their_rows_and_columns(transduced):
    rows = topic_rows(150)
    given = [(text, label * (at % 10 == 0), "mine") for at, (text, label) in enumerate(rows)]
    given += [(" ", "", "blank"), ("彗星", "", "unrelated")]
    result, written = transduced(given, ["text", "label", "score_farm"], "--json")
    assert [tuple(row.values())[:3] for row in written] == given
    assert list(written[0])[3:] == [
        "predicted_label",
        "score_farm_2",
        "score_health",
        "score_school",
    ]
    assert right(written[:150], [label for _, label in rows]) > 140
    assert {cell for row in written[150:] for cell in list(row.values())[3:]} == {""}
    assert (result["labelled"], result["predicted"], result["undecided"]) == (15, 135, 2)


def test_numbers_in_any_unit_with_ids_blanks_and_an_outlier(transduced):
    rows = measurements()
    given = [
        [100 + at, at * at % 97, label * (at < 12), x, y, 1, "note"]
        for at, (label, x, y) in enumerate(rows)
    ]
    given[20][4], given[21][4], given[23][3] = "", "NA", 9999
    header = ["n", "userId", "label", "x", "width", "one", "note"]
    result, written = transduced(given, header, "--json")
    assert result["columns"] == ["x", "width"]
    assert list(result["left_out"]) == ["n", "userId", "one", "note"]
    assert right(written, [row[0] for row in rows]) > 140


def test_one_column_with_decimal_commas(transduced):
    rows = measurements()
    given = [(label * (at < 6), str(x).replace(".", ",")) for at, (label, x, _) in enumerate(rows)]
    result, written = transduced([*given, ("", "?")], ["label", "x"], "--neighbours", 20)
    assert "Used the numeric columns: x" in result.stdout
    assert right(written, [*(row[0] for row in rows), ""]) == 151


def test_a_given_label_stands_and_a_parent_gets_one_of_its_leaves(transduced):
    rows = [*tree_rows(60), ("wheat cattle harvest", "health", "")]
    options = ["--text-column", "body", "--label-column", "topic", "--label-column", "sub"]
    _, written = transduced(rows, ["body", "topic", "sub"], *options)
    assert all(row["predicted_label"].startswith(row["sub"] or row["topic"]) for row in written)


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ([("a b", "x"), ("c d", "y")], ["body", "label"], "--text-column"),
        ([(1, "x"), (2, "")], ["size", "label"], "at least two labels"),
        ([(1, "x"), (2, "y")], ["size", "kind"], "--label-column"),
    ],
)
def test_mistakes_are_named(transduced, rows, header, message):
    assert message in transduced(rows, header, code=2)[0].stderr
