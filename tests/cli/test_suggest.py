import pytest

from classmark.sheets import open_sheet, write_sheet
from classmark_training.data.rows import CHOSEN, ID
from tests.samples import TOPICS, read_csv, topic_rows, tree_rows, write_csv

TRUTH = dict(topic_rows(240))
PLAIN = ("--encoder", "none")


@pytest.fixture
def master(tmp_path):
    return write_csv(tmp_path / "master.csv", enumerate(TRUTH), ("number", "text"))


@pytest.fixture
def suggest(run, master, tmp_path):
    def suggest(name, count, *more, data=master, code=0):
        arguments = ("--count", count, "--output", tmp_path / name, *PLAIN, *more)
        return run("suggest", data, *arguments, code=code)

    return suggest


def fill(file):
    """As a coder would: sorted, and saved in the same format."""
    with open_sheet(file) as sheet:
        batch, names = sheet.read(), sheet.columns
        columns = {name: batch.strings(at) for at, name in enumerate(names)}
    columns["label"] = [TRUTH[text] for text in columns["text"]]
    with write_sheet(file, names) as writer:
        writer.write(list(zip(*sorted(zip(*columns.values(), strict=True)), strict=True)))
    return ("--labels", file)


def test_rounds_then_an_audit_then_training(run, suggest, master, tmp_path):
    names = [(label, label.title()) for label in TOPICS]
    codes = ("--codebook", write_csv(tmp_path / "codes.csv", names, ("label", "name")))
    assert "No expected accuracy yet" in suggest("1.xlsx", 20).stdout
    sheets = [*fill(tmp_path / "1.xlsx")]
    assert suggest("2.csv", 20, *sheets, *codes, "--json")["expected"]["accuracy"] is None
    second = read_csv(tmp_path / "2.csv")
    assert len(second) == 20
    assert {row["label"] for row in second} == {""}
    assert all(
        row["classmark_guess_name"] == row["classmark_guess"].title() != "" for row in second
    )
    sheets += fill(tmp_path / "2.csv")
    drawn = suggest("audit.csv", 60, "--random", *sheets, "--json")
    assert drawn["labelled"] == 40
    known = [row for row in read_csv(tmp_path / "audit.csv") if row["label"]]
    assert len(known) == drawn["already_labelled"] > 0
    sheets += fill(tmp_path / "audit.csv")
    trained = run("train", master, "--name", "m", *sheets, *PLAIN, "--method=supervised", "--json")
    assert trained["data"]["labelled"] == 100 - len(known)
    assert trained["expected"]["n"] == trained["scores"]["n"] == 60


def test_an_audit_shows_no_guess_and_gives_a_curve(suggest, tmp_path):
    suggest("1.csv", 60, "--random")
    first = read_csv(tmp_path / "1.csv")
    assert list(first[0]) == ["number", "text", "label", CHOSEN, ID]
    assert all(list(TRUTH)[int(row["number"])] == row["text"] for row in first)
    printed = suggest("2.csv", 30, "--random", *fill(tmp_path / "1.csv")).stdout
    assert "from 60 random rows" in printed
    assert "Labels  Accuracy" in printed
    assert not {row[ID] for row in first} & {row[ID] for row in read_csv(tmp_path / "2.csv")}


def test_a_filled_sheet_keeps_its_marks_as_data(run, suggest, tmp_path):
    suggest("1.csv", 30, "--random")
    _, sheet = fill(tmp_path / "1.csv")
    pool = write_csv(tmp_path / "pool.csv", [("a barley harvest", "ignored")])
    result = run("train", sheet, "--name", "m", "--unlabelled", pool, *PLAIN)
    assert "30 labelled, 1 unlabelled" in result.stdout
    assert "from 30 random rows" in result.stdout


def test_a_hierarchy_gets_a_column_for_each_level(suggest, tmp_path):
    data = write_csv(tmp_path / "t.csv", [(row[0], "") for row in tree_rows(9)], ("text", "topic"))
    levels = ("--label-column=topic", "--label-column=subtopic")
    assert "no more are left" in suggest("1.csv", 20, "--random", *levels, data=data).stdout
    assert list(read_csv(tmp_path / "1.csv")[0]) == ["text", "topic", "subtopic", CHOSEN, ID]


def test_neither_an_input_nor_a_coders_work_is_replaced(suggest, master, tmp_path):
    suggest("1.csv", 5, "--random")
    suggest("1.csv", 6, "--random")
    labels = fill(tmp_path / "1.csv")
    before = master.read_bytes(), labels[1].read_bytes()
    assert "also an input" in suggest("master.csv", 5, "--random", code=2).stderr
    assert "also an input" in suggest("1.csv", 5, "--random", *labels, code=2).stderr
    assert "holds labels" in suggest("1.csv", 5, "--random", code=2).stderr
    assert (master.read_bytes(), labels[1].read_bytes()) == before


def test_a_misspelt_label_column_is_refused_beside_a_codebook(run, master, tmp_path):
    codes = write_csv(tmp_path / "codes.csv", [("a", "A"), ("b", "B")], ("label", "name"))
    arguments = ("--name", "m", "--codebook", codes, "--label-column", "topik", *PLAIN)
    assert "no column 'topik'" in run("train", master, *arguments, code=2).stderr
