import json
import re
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pytest

from classmark.errors import InputError
from classmark.model import Model
from classmark.registry import Registry
from classmark_training.data.stored_rows import snapshot
from classmark_training.evaluation.overlap import Overlap, fair_rows, learnt_by
from classmark_training.metrics.classification import Outcomes
from classmark_training.report import confidence, history, write_report, write_suspects
from classmark_training.report.levels import levels
from classmark_training.report.scored import Scored
from classmark_training.report.slices import slices
from classmark_training.report.spans import Span, confident_mistakes, pieces, strongest_terms
from classmark_training.report.suspects import suspects
from classmark_training.report.words import UnknownWord, read_words
from tests import models
from tests.encoders import tiny_encoder
from tests.samples import TOPICS, in_cipher, read_csv, topic_rows, tree_rows, write_csv
from tests.training.test_tasks import set_rows


def stored(artifact, trained=None):
    registry = Registry()
    beside = snapshot(models.rows(trained)) if trained else {}
    return registry, registry.add(artifact, lambda _: "", beside)


def scored(artifact, cells):
    return Scored(Model(artifact), models.rows(cells))


@pytest.fixture
def report(tmp_path):
    def report(artifact, cells, trained=None):
        registry, ref = stored(artifact, trained)
        (rows,), overlap = fair_rows((models.rows(cells), learnt_by(registry.manifest(ref))))
        write_report(registry, ref, rows, overlap, tmp_path / "report.html", [])
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return report


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_texts_and_labels_stay_text_and_nothing_is_fetched(report):
    odd = ['"><img src=x onerror=alert(1)>', "</svg><script>$a_{$</script>", "{{ 7 * 7 }} 健康"]
    topics = dict(zip(odd, TOPICS.values(), strict=True))
    trained, fresh = topic_rows(topics=topics), topic_rows(30, 1, topics)
    text = "<iframe src=x> wheat cattle </blockquote>"
    page = report(models.artifact(trained), [*fresh, (text, odd[0])], trained)
    assert all(label in unescape(re.sub("</?mark.*?>", "", page)) for label in (*odd, text))
    tags = elements(page)
    assert not {tag for tag, _ in tags} & {"script", "img", "iframe", "link"}
    for _, attributes in tags:
        assert not attributes.keys() & {"src", "onerror"}
        assert all(value[0] == "#" for key, value in attributes.items() if key.endswith("href"))
    assert "default-src 'none'" in page
    assert sum(attributes.get("role") == "img" for _, attributes in tags) == 3


@pytest.mark.parametrize("before", ["👩🏽‍🌾🇺🇳 ", "שלום עולם ", "ﷺ ½ é ", "qq " * 5000])
def test_highlights_land_on_their_words(before, report):
    page = report(models.flat(), [(f"{before}wheat, 😀 tractor", "health")])
    quote = re.search("<blockquote.*</blockquote>", page)[0]
    assert re.findall('<mark class="for">(.*?)</mark>', quote) == ["wheat", "tractor"]
    assert len(quote) < 500


def test_pieces_keep_the_whole_of_a_short_text():
    found = pieces(
        "one two three", [Span(8, 13, 2), Span(0, 3, -1), Span(1, 5, 1), Span(4, 7, 0.1)]
    )
    assert found == [("one", -1), (" two ", 0), ("three", 2)]


def test_mistakes_come_surest_first_and_once_each():
    cells = [("wheat state", "health"), *[("wheat cattle barley", "school")] * 2]
    found = confident_mistakes(scored(models.flat(), [*cells, ("wheat", "farm"), ("wheat", "new")]))
    assert [(m.row.number, m.label) for m in found] == [(1, "school"), (0, "health")]


def test_strongest_terms_are_each_labels_own_words():
    for label, terms in strongest_terms(scored(models.flat(), topic_rows(seed=1))).items():
        assert len(terms) == 8
        assert all(set(term.split()) & set(TOPICS[label].split()) for term in terms)


def test_slices_count_the_errors_of_each_cause():
    cells = [
        ("wheat cattle not doctor", "school"),
        ("wheat cattle not, harvest", "farm"),  # A comma ends the negation.
        ("😀 Yeet yeet wheat", "farm"),
        ("yeet", "farm"),
        ("doctor nurse", "law"),
    ]
    found = scored(models.flat(), cells)
    words = read_words(found)
    assert words.negated.tolist() == [True, False, False, False, False]
    assert UnknownWord("yeet", rows=2, errors=1) in words.unknown
    causes = slices(found, words.negated)
    rates = {s.name: (s.errors.n, s.errors.share) for parts in causes.values() for s in parts}
    assert rates["No negated word"] == (4, 0.5)
    assert rates["Nothing to go on"] == rates["Labels that the model lacks"] == (1, 1)
    assert [sum(s.errors.n for s in parts) for parts in causes.values()] == [5] * 4


def test_rarity_goes_by_the_training_rows():
    trained = [row for at, row in enumerate(topic_rows()) if row[1] != "farm" or at < 15]
    found = slices(scored(models.artifact(trained), topic_rows(30, 1)), np.zeros(30, bool))
    sizes = {s.name: s.errors.n for s in found["Rare labels"]}
    assert sizes == {"Common labels": 20, "Rare labels": 10}


def test_a_matrix_of_many_labels_pools_the_rest_and_loses_no_row():
    cells = [*topic_rows(30, 1), ("", "farm"), *(("wheat", f"new-{at}") for at in range(60))]
    (level,) = levels(scored(models.flat(), cells))
    matrix = level.matrix
    assert (len(matrix.rows), matrix.columns[-2:]) == (33, [None, ""])
    assert np.sum(matrix.counts) == len(cells)
    assert matrix.counts[-1][matrix.columns.index("farm")] == 60 - 29


def test_equal_probabilities_are_decided_together():
    truth, guess = np.array([*"aaaa"]), np.array(["a", "b", "a", ""])
    curve = confidence.coverage_curve(Outcomes(truth, guess, np.array([0.9, 0.9, 0.6, 1])))
    assert [(cut.coverage, cut.right.share) for cut in curve] == [(0.75, 2 / 3), (0.5, 0.5)]


def test_the_sheet_holds_the_labels_that_were_swapped(tmp_path):
    cells, swapped = topic_rows(seed=1), range(0, 300, 30)
    for at in swapped:
        cells[at] = (cells[at][0], "farm")
    cells += [("wheat cattle", "new"), ("", "farm")]
    count = write_suspects(Model(models.flat()), models.rows(cells), tmp_path / "doubt.csv", [])
    sheet = read_csv(tmp_path / "doubt.csv")
    assert count == len(sheet)
    assert sorted(int(row["row"]) for row in sheet) == list(swapped)
    assert {(row["label"], row["suggested_label"]) for row in sheet} == {("farm", "health")}


def test_a_hierarchy_is_doubted_from_the_top(report):
    text = "hospital doctor nurse vaccine patient"
    wrong = [(text, "school", "school-1"), (text, "health", "health-2")]
    cells = [*tree_rows(40, 1), *wrong, (text, "health", ""), (text, "health", "new")]
    found = {s.row.number: (s.label, s.suggested) for s in suspects(scored(models.tree(), cells))}
    assert found == {40: ("school", "health"), 41: ("health-2", "health-1")}
    assert "Level 2" in report(models.tree(), cells, tree_rows())


def test_the_curve_comes_from_the_base_versions_rows():
    trained = in_cipher(topic_rows())
    artifact = models.artifact(trained)
    base = stored(artifact, trained)[1]
    retrained = artifact.amended(base=base.version)
    fresh = in_cipher((word, label) for label, words in TOPICS.items() for word in words.split())
    found = history.history(*stored(retrained), scored(retrained, fresh))
    assert [point.labelled for point in found.curve] == pytest.approx([19, 38, 75, 150, 300], abs=3)
    assert found.curve[0].accuracy.share < found.curve[-2].accuracy.share == 1


def test_the_report_is_calm_about_a_few_learnt_rows_and_plain_about_all(report):
    trained = topic_rows()
    page = report(models.flat(), [*topic_rows(30, 1), trained[0]], trained)
    assert "Left out of this report: 1 row " in page
    assert 'class="warning"' not in page
    assert "own training rows" in report(models.flat(), trained[:9], trained)


def test_sets_of_labels(run, tmp_path):
    odd = "<img src=x>"

    def sheet(name, rows):
        return write_csv(tmp_path / name, [(text, json.dumps(own)) for text, own in rows])

    def sets(count, seed):
        return [(t, [x.replace("school", odd) for x in own]) for t, own in set_rows(count, seed)]

    run("train", sheet("a.csv", sets(200, 0)), "--name=m", "--encoder=none")
    wrong = [
        ("wheat cattle barley doctor nurse vaccine <script>", ["health"]),
        ("wheat tractor harvest", ["farm", odd]),
        ("dairy orchard pasture", ["farm", "new"]),
    ]
    test = sheet("b.csv", [*wrong, ("", []), *sets(60, 1)])
    files = f"--report={tmp_path / 'r.html'}", f"--suspects={tmp_path / 's.csv'}"
    scores = run("evaluate", "m", test, *files, "--json")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"<dt>Micro-F1</dt><dd>{scores['micro_f1']:.3f}" in page
    assert f"<dt>Whole sets right</dt><dd>{scores['accuracy']:.1%}" in page
    assert "Row 2</span> Added <b><bdi>farm" in page
    assert f"Row 3</span> Missed <b><bdi>{odd}" in unescape(page)
    tags = elements(page)
    assert not {tag for tag, _ in tags} & {"script", "img"}
    assert {own["href"][1:] for tag, own in tags if tag == "a"} == {
        own["id"] for tag, own in tags if tag == "section"
    }
    doubts = {(r["row"], r["label"], r["suggested_label"]) for r in read_csv(tmp_path / "s.csv")}
    assert doubts == {("2", "", "farm"), ("3", odd, "")}
    run("evaluate", "m", sheet("c.csv", [("", ["farm"])]), *files)  # No label is predicted.


@pytest.mark.parametrize("cell", [("wheat", "farm"), ("", "farm"), ("wheat", "new")])
def test_one_row_and_a_version_without_rows(cell, report):
    page = report(models.flat(), [cell])
    assert "this version keeps no training rows" in page
    assert "could not be checked" in page


def test_no_input_is_replaced_and_a_failure_leaves_the_old_report(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    old, rows = tmp_path / "out" / "old.csv", models.rows(topic_rows(9))
    old.write_text("kept")
    with pytest.raises(InputError, match="also an input"):
        write_report(*stored(models.flat()), rows, Overlap(checked=True), old, [old])
    with pytest.raises(InputError, match="also an input"):
        write_suspects(Model(models.flat()), rows, old, [old])
    monkeypatch.setattr("classmark_training.report.page.suspects", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_report(*stored(models.flat()), rows, Overlap(checked=True), old, [])
    assert [path.read_text() for path in old.parent.iterdir()] == ["kept"]


@pytest.mark.parametrize("kind", ["accurate", "features", "lexicon"])
def test_other_kinds_of_model(kind, run, tmp_path):
    words = tmp_path / "farm.txt"
    words.write_text("\n".join([*TOPICS["farm"].split(), "sheep*"]))
    options = {
        "accurate": ["--tier", "accurate", "--encoder", tiny_encoder()],
        "features": ["--lexicon", words, "--encoder", "none"],
        "lexicon": ["--lexicon", words, "--learner", "lexicon", "--positive", "farm"],
    }[kind]
    topics = {"farm": TOPICS["farm"], "not_farm": TOPICS["health"]}
    trained = write_csv(tmp_path / "train.csv", topic_rows(80, 0, topics))
    cells = [*topic_rows(20, 1, topics), ("wheat cattle", "not_farm"), ("sheepdog", "farm")]
    run("train", trained, "--name", "m", *options)
    run("evaluate", "m", write_csv(tmp_path / "test.csv", cells), "--report", tmp_path / "m.html")
    page = (tmp_path / "m.html").read_text(encoding="utf-8")
    assert '<mark class="for">wheat' in page
    assert ("There is no learning curve" in page) == (kind == "lexicon")
    assert ("<bdi>sheepdog</bdi> <small>" in page) == (kind == "accurate")  # As an unknown word.
