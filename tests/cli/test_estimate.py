from xml.etree import ElementTree

import pytest

import classmark
from classmark.errors import InputError
from classmark.shares import Count
from classmark_cli.estimate import estimate
from classmark_cli.main import main
from tests.samples import read_csv, topic_rows, tree_rows, write_csv


@pytest.fixture
def sheet(run, tmp_path, monkeypatch):
    """Trains `topics`. In year 9 every text is on farms, and in year 10 a third are."""
    monkeypatch.setitem(main.commands, "estimate", estimate)
    coded = write_csv(tmp_path / "coded.csv", topic_rows())
    run("train", coded, "--name", "topics", "--encoder", "none")
    rows = [(text, "10") for text, _ in topic_rows(300, 1)]
    rows += [(text, "9") for text, label in topic_rows(300, 2) if label == "farm"]
    return write_csv(tmp_path / "all.csv", [*rows, (" ", "$x_$")], ["text", "year"])


@pytest.mark.parametrize("method", ["adjusted", "hopkins-king"])
def test_shares_by_group(run, sheet, method):
    found = run("estimate", "topics", sheet, "--by", "year", "--method", method, "--json")
    assert (found["method"], found["corrected"], found["blank"]) == (method, True, 1)
    assert list(found["groups"]) == ["9", "10", "$x_$"]
    farms = [part["proportions"]["farm"] for part in (found, *found["groups"].values())]
    for farm, truth in zip(farms, [1 / 2, 1, 1 / 3], strict=False):
        assert farm["low"] <= truth <= farm["high"]
        # Hopkins and King's method leans toward even shares.
        lean = 0 if method == "adjusted" else 0.55 * (truth - 1 / 3)
        assert truth - lean - 0.03 < farm["estimate"] < truth + 0.03
    assert farms[3] == {"estimate": None, "low": None, "high": None}


def test_a_sheet_and_plots(run, sheet, tmp_path):
    output, svg, png = (tmp_path / name for name in ("out.csv", "a.svg", "a.png"))
    run("estimate", "topics", sheet, "--by", "year", "--output", output, "--plot", svg)
    first = read_csv(output)[0]
    assert (first["year"], first["label"], first["texts"]) == ("9", "farm", "100")
    assert {"farm", "$x_$"} <= set(ElementTree.parse(svg).getroot().itertext())
    printed = run("estimate", "topics", sheet, "--method", "count", "--plot", png).stdout
    assert "plain counts" in printed
    assert png.read_bytes().startswith(b"\x89PNG")


def test_levels(run, sheet, tmp_path):
    coded = write_csv(tmp_path / "tree.csv", tree_rows(), ["text", "topic", "sub"])
    columns = ["--label-column", "topic", "--label-column", "sub"]
    run("train", coded, "--name", "tree", "--encoder", "none", *columns)
    assert len(run("estimate", "tree", coded, "--json")["proportions"]) == 3
    for more in ([], ["--method", "hopkins-king", "--labelled", coded]):
        found = run("estimate", "tree", coded, "--level", 2, "--json", *more)["proportions"]
        assert [s["estimate"] for s in found.values()] == pytest.approx(
            [1 / 3, *[1 / 6] * 4], abs=0.05
        )


def test_refusals(run, sheet, tmp_path):
    ids = write_csv(tmp_path / "ids.csv", [("farm", n) for n in range(1001)], ["text", "id"])
    for arguments, message in [
        (["topics", sheet, "--level", 2], "deepest is 1"),
        (["topics", sheet, "--by", "month"], "--by"),
        (["topics", ids, "--by", "id"], "over 1,000 values"),
        (["topics", sheet, "--plot", "a.gif"], ".svg or .png"),
        (["topics", sheet, "--output", sheet], "all.csv"),
        (["topics", sheet, "--labelled", sheet], "classmark calibrate"),
        (["joy", sheet, "--method", "hopkins-king"], "--labelled"),
    ]:
        assert message in run("estimate", *arguments, code=2).stderr


def test_a_model_with_several_labels_a_text_is_refused():
    with pytest.raises(InputError, match="one label a text"):
        Count.of(classmark.train(["wheat", "nurse"], [["farm"], ["health"]]))


def test_texts_that_were_labelled_for_training_count_as_labelled(run, tmp_path):
    rows = [*topic_rows(), *[(f"wheat dairy {n}", "school") for n in range(30)]]
    data = write_csv(tmp_path / "rows.csv", rows)
    run("train", data, "--name", "own")
    exact = run("estimate", "own", data, "--json")
    share = sum(label == "school" for _, label in rows) / len(rows)
    assert list(exact["proportions"]["school"].values()) == pytest.approx([share] * 3)
    more = write_csv(tmp_path / "more.csv", [*rows, *[("hospital doctor nurse", "")] * len(rows)])
    found = run("estimate", "own", more, "--json")
    assert (found["texts"], found["labelled_in_training"]) == (2 * len(rows), len(rows))
    assert found["proportions"]["school"]["estimate"] == pytest.approx(share / 2, abs=0.03)
