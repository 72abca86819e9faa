import pytest
from sklearn.metrics import cohen_kappa_score

from classmark_training.data.coder_sheets import read_master
from classmark_training.data.rows import CHOSEN, ID, RANDOM_KNOWN
from classmark_training.options import TrainOptions
from tests.samples import read_csv, topic_rows, write_csv

TRUTH = dict(topic_rows(120))
PLAIN = ("--encoder", "none")


def fill(file, labels, drop=()):
    rows = [{**row, "label": labels[row["text"]]} for row in read_csv(file)]
    names = [name for name in rows[0] if name not in drop]
    return write_csv(file, ([row[name] for name in names] for row in rows), names)


@pytest.mark.parametrize("how", [(), ("--random",)])
def test_two_coders_disagree_and_a_third_settles_it(run, tmp_path, how):
    master = write_csv(tmp_path / "master.csv", enumerate(TRUTH), ("number", "text"))
    sharing = ("--count=60", "--coders=2", "--overlap=.5", "--output", tmp_path / "r.csv")
    assert run("suggest", master, *sharing, *how, *PLAIN, "--json")["shared"] == 30
    a, b = tmp_path / "r-coder1.csv", tmp_path / "r-coder2.csv"
    first, second = ([row["text"] for row in read_csv(file)] for file in (a, b))
    shared = [text for text in first if text in second]
    assert (len(first), len(second), len(shared)) == (45, 45, 30)
    assert shared not in (first[:30], first[-30:])
    assert len({row[CHOSEN] for row in read_csv(a)}) == 1
    theirs = TRUTH | dict.fromkeys(shared[:4], "other") | {shared[4]: ""}
    fill(a, TRUTH), fill(b, theirs, drop=[ID])
    found = run("agreement", a, b, "--output", settled := tmp_path / "s.csv", "--json")
    (level,), both = found["levels"], shared[:4] + shared[5:]
    assert (level["n"], found["disagreements"]) == (29, 4)
    kappa = cohen_kappa_score([TRUTH[t] for t in both], [theirs[t] for t in both])
    assert level["pairs"][0]["kappa"]["estimate"] == pytest.approx(kappa)
    assert {row["classmark_coder_2"] for row in read_csv(settled)} == {"other"}

    sheets = [f"--labels={file}" for file in (a, settled, b)]
    assert "classmark agreement" in run("train", master, "--name=m", *sheets, code=2).stderr
    fill(settled, dict.fromkeys(shared, "third"))
    assert "would be lost" in run("agreement", a, b, "--output", settled, code=2).stderr
    rows = [row for row in read_master(master, [a, settled, b], TrainOptions()).rows if row.path]
    assert {row.text for row in rows if row.path == ("third",)} == set(shared[:4])
    assert [row.origin for row in rows] == ["random" if how else "active"] * 60
    # Alone, the disputed rows are no sample.
    alone = read_master(master, [settled], TrainOptions()).rows
    assert {row.origin for row in alone if row.path} == {"active"}


def test_levels_with_blanks_and_three_coders(run, tmp_path):
    coders = ["a1 a2 b1 b2", "a1 a1 b a1", "a1 a2"]
    sheets = [
        write_csv(
            tmp_path / f"{n}.csv",
            [(f"text {at}", code[0], code[1:] and code) for at, code in enumerate(codes.split())],
            ("text", "top", "sub"),
        )
        for n, codes in enumerate(coders)
    ]
    arguments = ("agreement", *sheets, "--label-column=top", "--label-column=sub")
    found = run(*arguments, "--json")
    top, sub = found["levels"]
    assert (top["n"], top["agreement"]["estimate"]) == (4, 7 / 8)
    assert (sub["n"], sub["agreement"]["estimate"]) == (3, 4 / 7)
    assert found["disagreements"] == 2
    assert "Cohen's kappa, 2 and 3" in run(*arguments).stdout


def test_a_label_that_came_filled_in_is_no_agreement_but_can_be_settled(run, tmp_path):
    master = write_csv(tmp_path / "master.csv", [("one", "x"), ("two", "y")])
    rows = [("one", "x", RANDOM_KNOWN), ("two", "z", RANDOM_KNOWN)]
    audit = write_csv(tmp_path / "audit.csv", rows, ("text", "label", CHOSEN))
    found = run("agreement", master, audit, "--output", tmp_path / "s.csv", "--json")
    assert (found["levels"], found["disagreements"]) == ([], 1)
    sheets = [audit, fill(tmp_path / "s.csv", {"two": "z"})]
    assert [r.path for r in read_master(master, sheets, TrainOptions()).rows] == [("x",), ("z",)]


def test_refusals(run, tmp_path):
    a, b = (write_csv(tmp_path / f"{name}.csv", [(name, "x")]) for name in "ab")
    assert "each given once" in run("agreement", a, a, code=2).stderr
    assert "No row was labelled by two" in run("agreement", a, b, code=2).stderr
    alone = ("--count=1", "--overlap=.5", "--output", tmp_path / "c.csv")
    assert "--coders 2" in run("suggest", a, *alone, code=2).stderr
