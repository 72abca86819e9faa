import re
import shlex
from pathlib import Path

import pytest

import classmark
from classmark.errors import InputError
from classmark.sheets import open_sheet
from classmark_training.data.dictionaries import read_dictionaries
from tests import models
from tests.samples import TOPICS, read_csv, topic_rows, write_csv

ROOT = Path(__file__).parents[3]
DIC = """%
1\tposemo (Positive Emotions)
2\tnegemo
03\thedge
%
Happ*\t1
happen*\t3
kind\t1
kind of\t3
over the moon*\t1\t03
hell\t2
:-)\t1
高兴*\t1
"""


def write(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.fixture
def rule(run, tmp_path):
    run("train", write(tmp_path, "a.dic", DIC), "--name", "rule", "--learner", "lexicon")
    return classmark.load("rule")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("old", "new"), [("\n", "\r\n"), ("\n", "\t\r"), ("\t", "  ")])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding, old, new):
    saved = write(tmp_path, "b.dic", DIC.replace(old, new), encoding)
    assert read_dictionaries([saved]) == (
        ("posemo", (":)", "happ*", "kind", "over the moon*", "高 兴*")),
        ("negemo", ("hell",)),
        ("hedge", ("happen*", "kind of", "over the moon*")),
    )


@pytest.mark.parametrize("line", ["sad", "sad\t9", "sad\tnegemo", "%"])
def test_a_malformed_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="line 14"):
        read_dictionaries([write(tmp_path, "a.dic", DIC + line)])


def test_entries_that_cannot_be_honoured_are_left_out_by_line(run, tmp_path):
    odd = ["like\t(02 1)3/2", "a\t<of>1/2", "(i) like*\t1", "un*ly\t1", "w/e\t1", "*\t1", "b 1\t2"]
    file = write(tmp_path, "odd.dic", DIC + "\n".join(odd))
    result = run("train", file, "--name", "odd", "--learner", "lexicon")
    assert "lines: 14, 15, 16, 17, 18, 19, 20\n" in result.stderr
    assert "Read 8 entries" in result.stdout


def test_one_dictionary_does_not_hide_anothers_wildcard(tmp_path):
    table = write_csv(tmp_path / "t.csv", [("happy", "mood")], ("Word", "Category"))
    found = read_dictionaries([write(tmp_path, "fans.txt", "happ*\n"), table])
    assert found == (("fans", ("happ*", "happy")), ("mood", ("happy",)))


@pytest.mark.parametrize(
    ("text", "spans", "shares"),
    [
        ("not HAPPY at all", ["HAPPY"], [0.25, 0, 0]),
        ("it happened", [], [0, 0, 0.5]),
        ("kind of hell", [], [0, 1 / 3, 2 / 3]),
        ("kind. Of course he'll", ["kind"], [0.25, 0, 0]),
        (":) over-the-moons", ["over-the-moons", ":)"], [1, 0, 0.75]),
        ("我不高兴", ["高兴"], [0.5, 0, 0]),
    ],
)
def test_the_rule_its_spans_and_its_shares(rule, text, spans, shares):
    (reply,) = rule.explain(text)
    assert reply["label"] == ("posemo" if spans else "not_posemo")
    assert [span["text"] for span in reply["explanation"]["contributions"]] == spans
    assert list(reply["categories"].values()) == pytest.approx(shares, abs=1e-6)


def test_matches_that_are_not_shown_are_the_rest(rule):
    replies = rule.explain(["", "happy kind happy", "kind"], "not_posemo", max_contributions=1)
    totals = [(r["explanation"]["score"], r["explanation"]["rest"]) for r in replies[1:]]
    assert totals == [(-2.5, -2), (-0.5, 0)]


def test_the_rule_is_scored_on_labelled_texts(run, tmp_path):
    rows = [("happy", "joy"), ("not happy", "other"), ("rain", "other"), ("kind", "joy")]
    data, dictionary = write_csv(tmp_path / "d.csv", rows), write(tmp_path, "a.dic", DIC)
    command = "train", data, "--name", "n", "--learner", "lexicon", "--lexicon", dictionary
    assert "CATEGORY=LABEL" in run(*command, code=2).stderr
    assert "nearest: 'posemo'" in run(*command, "--positive", "pos", code=2).stderr
    assert "leave out --tier" in run(*command, "--tier", "accurate", code=2).stderr
    assert run(*command, "--positive", "posemo=joy", "--json")["scores"]["accuracy"] == 0.75
    assert classmark.load("n").labels == ["joy", "other"]


def test_vaders_positive_words_on_goemotions(run, data, tmp_path):
    with open_sheet(data / "lexicon_vader/lexicon.csv.gz") as sheet:
        cells = zip(*map(sheet.read().strings, (0, 1)), strict=True)
    words = write(tmp_path, "joy.txt", "\n".join(word for word, own in cells if float(own) > 0))
    arguments = "--name", "vader", "--learner", "lexicon", "--lexicon", words, "--json"
    found = run("train", data / "goemotions/test.csv.gz", *arguments)
    assert found["scores"]["accuracy"] == pytest.approx(0.685, abs=0.01)


def test_entries_that_training_never_saw_vote_through_their_category():
    unseen = {"health": "zyx", "school": "qwv*", "farm": "jjj kkk xq*"}
    lexicon = [(name, (*words.split(), unseen[name])) for name, words in TOPICS.items()]
    model = models.model(topic_rows(), lexicon=[*lexicon, ("unmet", ("vvv",))])
    replies = model.predict(["zyx", "qwvzz", "jjj kkk xqq", "jjj kkk", "vvv"])
    assert [reply["label"] for reply in replies] == [*unseen, None, None]
    negated = model.explain("a not zyx", "health")[0]["explanation"]["contributions"]
    assert not any("zyx" in span["text"] for span in negated)


def test_the_manuals_example(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    checked, mistakes = read_csv(ROOT / "examples/lexicons/checked.csv"), []
    steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/lexicons.md").read_text(), re.DOTALL)
    for step, name in zip(steps, ["rule", "rule", "fans", "fans@2"], strict=True):
        for command in step.replace("\\\n", "").splitlines():
            run(*shlex.split(command)[1:])
        replies = zip(
            checked, classmark.load(name).predict(x["text"] for x in checked), strict=True
        )
        mistakes.append([row["text"] for row, reply in replies if reply["label"] != row["label"]])
    assert len(mistakes[0]) == 8
    assert mistakes[2:] == [["This is my jam"], []]
    assert float(read_csv(tmp_path / "shares.csv")[0]["share_posemo"]) == 0.2
    assert "Gaga" in (tmp_path / "rule.html").read_text()
