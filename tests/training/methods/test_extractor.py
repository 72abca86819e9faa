"""Fields from pages: the parser, the command, the served model and its feedback."""

import html
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import classmark
from classmark.artifacts.artifact import Artifact
from classmark.errors import ArtifactError, InputError
from classmark.kinds.extractor.pages.answers import matches
from classmark.kinds.extractor.pages.markup import MAX_CHARACTERS
from classmark.kinds.extractor.pages.page import read_page
from classmark.model import Model
from classmark_training.methods.extraction.em import two_means
from classmark_training.methods.extraction.scoring import phrase_scores, word_scores
from tests.service.servers import problem, serving
from tests.shop import NEW, PAGES, artifact

FIELDS = ["--field", "code", "--field", "item"]


def write(file, records, *keys):
    file.write_text("\n".join(json.dumps({k: row[k] for k in keys or row}) for row in records))
    return file


@pytest.fixture
def command(tmp_path):
    seeds = [{**p, "code": [p["code"]] * bool(p["code"])} for p in PAGES[:10]]
    pages = write(tmp_path / "pages.jsonl", PAGES, "id", "html")
    known = write(tmp_path / "seeds.jsonl", seeds, "id", "code", "item")
    return ["extractor", pages, "--name", "shop", "--seeds", known, *FIELDS]


def values(reply):
    return {name: found and found["value"] for name, found in reply["fields"].items()}


PIECES = ["<b>", "</b>", "<p>", "<br>", "</>", "<!-- x -->", "\r\n", "\r", " ", "&amp;", "&#233;"]
PIECES += [
    "&lt",
    "& ",
    "ab",
    "X1",
    "é",
    "😀",
    "\ud800",
    "\0",
    "<title>",
    "</title>",
    "< ",
    "ﬁ",
    "½",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_each_token_is_where_the_html_has_it(source):
    page = read_page(source)
    for (first, last), (start, end) in zip(page.places, page.offsets, strict=True):
        written = source[start:end]
        bare = written.replace("<!-- x -->", "").replace("</>", "")
        assert page.text[first:last] in (written, html.unescape(written), html.unescape(bare))


@given(st.text() | st.text("<>/!-&#;=\"' \nabp1\ufeff"))
def test_any_text_is_a_page(source):
    (reply,) = Model(artifact()).explain(source)
    assert all(
        f is None or 0 <= f["start"] < f["end"] <= len(source) for f in reply["fields"].values()
    )


def test_blocks_part_words_and_inline_tags_and_scripts_do_not():
    page = read_page("<h1><i>C</i>af&eacute;<br>Lamp</h1><style>p {}</style><td>4.50")
    assert page.value(0, len(page)) == "Café Lamp 4.50"
    assert [page.value(*span) for span in page.locate([": CAFÉ  lamp", "amp"])] == ["Café Lamp"]


def test_hostile_pages_are_read_and_an_endless_one_says_so():
    attributes = " ".join(f"a{n}=1" for n in range(50_000))
    pages = ["<b>" * 50_000 + "</i>" * 50_000 + "x", "<!--" * 50_000, f"<a {attributes}>x"]
    *_, endless = Model(artifact()).predict(
        [*pages, PAGES[0]["html"] + "longword " * MAX_CHARACTERS]
    )
    assert endless["review"]
    assert "500,000 characters" in endless["reason"]
    assert values(endless)["code"] == PAGES[0]["code"]


@pytest.mark.parametrize("variant", ["intimate", "scoped", "co-training", "alone"])
def test_each_variant_finds_values_and_their_absence_on_new_pages(variant):
    replies = Model(artifact(variant)).predict([page["html"] for page in NEW])
    for page, reply in zip(NEW, replies, strict=True):
        assert values(reply) == {"code": page["code"], "item": page["item"]}
        for found in filter(None, reply["fields"].values()):
            assert html.unescape(page["html"][found["start"] : found["end"]]) == found["value"]


def test_explanations_are_exact_and_alike_alone_in_a_batch_and_on_threads():
    model, texts = Model(artifact()), [page["html"] for page in NEW]
    with ThreadPoolExecutor(4) as threads:
        assert [own[0] for own in threads.map(model.explain, texts)] == model.explain(texts)
    assert model.explain([]) == []
    assert model.explain("")[0]["fields"] == {"code": None, "item": None}
    page = NEW[2]
    found = model.explain(page["html"], "item")[0]["explanation"]
    spans = {span["text"]: span["weight"] for span in found["contributions"]}
    assert {page["code"], "<h1>"} < spans.keys()
    assert page["item"] in map(html.unescape, spans)
    assert found["bias"] + found["rest"] + sum(spans.values()) == pytest.approx(found["score"])
    with pytest.raises(InputError, match="Text 1 is a float"):
        model.predict(["fine", 1.5])


def test_an_artifact_holds_numbers_alone_and_they_are_checked():
    made = artifact()
    assert not any(b"Maker" in array.tobytes() for array in made.arrays.values())
    with pytest.raises(ArtifactError, match="damaged"):
        Model(Artifact(made.manifest, {**made.arrays, "slots": made.arrays["slots"] + 2**40}))


def test_the_measures():
    assert two_means(np.array([0.0, 1, 2, 10, 12])) == 6
    assert matches("978", [": 978"])
    assert not matches("5", ["-5"])
    found, truths = ["a b", "c", None, "e"], [["A B"], ["c d"], ["x"], []]
    assert phrase_scores(found, truths).f1 == pytest.approx(1 / 3)
    words = word_scores(found, truths)
    assert (words.precision, words.recall) == (3 / 4, 3 / 5)


def test_the_commands_train_predict_and_evaluate(run, command, tmp_path):
    assert run(*command, "--json")["data"]["labelled"] == 10
    new, output = write(tmp_path / "new.jsonl", NEW), tmp_path / "out.jsonl"
    run("predict", "shop", new, "--output", output)
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert [row["predicted_item"] for row in rows] == [page["item"] for page in NEW]
    assert rows[0]["confidence_code"] > 0.7
    assert "predicted_label" not in rows[0]
    assert run("evaluate", "shop", new, "--json")["accuracy"] == 1
    named = write(tmp_path / "ids.jsonl", [NEW[0] | {"code": "X"}, NEW[1]], "id", "code", "item")
    scores = run("evaluate", "shop", named, "--pages", new, "--json")["per_label"]
    assert (scores["code"]["f1"], scores["item"]["f1"]) == (0.5, 1)
    assert "--pages" in run("evaluate", "shop", named, code=2).output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "nowhere"}, "row 1: no page has its id"),
        ({"id": ""}, "row 1: its id is blank"),
        ({"code": "QQQ 1"}, "row 1: The value of 'code' is not in the page"),
        ({"item": None}, "No seed has a value for 'item'"),
    ],
)
def test_a_bad_seed_is_named(run, command, change, message):
    write(command[5], [PAGES[0] | change], "id", "code", "item")
    assert message in run(*command, code=2).output


def test_a_served_extractor_learns_from_feedback(run, command, home, tmp_path):
    run(*command)
    odd = (
        "<title>Shop</title><table><tr><td>part no. <td>x-77/b<tr><td>what <td>brass hinge</table>"
    )
    right, extra = {"code": "x-77/b", "item": "brass hinge"}, NEW[0]
    with serving(home) as server:
        (reply,) = server.predictions("/explain", model="shop", text=extra["html"], label="code")
        assert reply["fields"]["code"]["value"] == extra["code"]
        assert reply["explanation"]["label"] == "code"
        assert values(server.predictions(model="shop", text=odd)[0]) != right
        for fields, why in ({"code": "secret"}, "not in the page"), ({"x": None}, "no such field"):
            detail = problem(server.post("/feedback", model="shop", text=odd, fields=fields), 422)
            assert why in detail
            assert "secret" not in detail
        items = [{"text": odd, "fields": right}, {"text": extra["html"], "fields": {"item": None}}]
        assert server.post("/feedback", model="shop", items=items).is_success
    assert "learnt 2 of 2" in run("retrain", "shop").output
    first, second = classmark.load("shop").predict([odd, extra["html"]])
    assert (values(first), values(second)) == (right, {"code": extra["code"], "item": None})
