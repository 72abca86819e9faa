import csv
import json
import random

import numpy as np
import pytest

import classmark
from classmark.artifacts.artifact import Artifact
from classmark.errors import ArtifactError
from classmark.model import Model
from classmark.registry import Registry
from classmark_training.data.stored_rows import restore
from classmark_training.versions.retraining.intake import extended
from classmark_training.versions.retraining.learners import retrainer_for
from tests.service.servers import problem, serving, until

WORDS = {
    "living": ["life", "leaves", "roots", "soil", "garden", "flower", "seed", "stem"],
    "factory": ["manufacturing", "workers", "steel", "union", "shift", "output", "strike", "jobs"],
    "spy": ["agent", "secret", "police", "informer", "cover", "cell", "leak", "trial"],
}
FILLER = ["the", "a", "of", "was", "new", "old", "near", "said", "year", "some", "in", "big"]
CUES = [f"--cue={sense}={words[0]}" for sense, words in WORDS.items()]


def sentences(count, seed=0):
    rng = random.Random(seed)
    for at in range(count):
        sense = list(WORDS)[at % 3]
        words = [*rng.sample(WORDS[sense], 3), *rng.sample(FILLER, 5), "plant"]
        yield " ".join(rng.sample(words, len(words))), sense


def sheet(path, rows, columns=("text", "label", "doc")):
    rows = list(rows)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns[: len(rows[0])], *rows])
    return path


@pytest.fixture
def senses(run, tmp_path):
    def senses(rows, *options, cues=CUES, word="plant", code=0):
        start = "senses", sheet(tmp_path / "texts.csv", rows), "--name", "plant", "--word", word
        return run(*start, *cues, "--encoder", "none", "--json", *options, code=code)

    return senses


def test_cues_spread_to_texts_without_them_and_tags_teach_nothing(senses):
    rows = list(sentences(300))
    assert senses(rows)["scores"]["accuracy"] > 0.97
    assert senses([(text, "spy") for text, _ in rows])["scores"]["accuracy"] < 0.4
    assert senses([(text,) for text, _ in rows])["scores"] is None
    first, *others = (classmark.load(f"plant@{n}") for n in "123")
    assert all(np.array_equal(first.arrays["ratios"], own.arrays["ratios"]) for own in others)
    unseen = [(t, s) for t, s in sentences(90, seed=1) if WORDS[s][0] not in t]
    assert [r["label"] for r in first.predict(t for t, _ in unseen)] == [s for _, s in unseen]


def test_each_use_gets_its_own_sense_and_rule(senses):
    senses(sentences(300))
    model, text = classmark.load("plant"), "😀 Roots held the PLANT. Workers left the big plants."
    both, alone, absent, blank = model.explain([text, "plant", "roots and soil", ""])
    assert [(text[u["start"] : u["end"]], u["label"]) for u in both["uses"]] == [
        ("PLANT", "living"),
        ("plants", "factory"),
    ]
    assert (both["label"], both["probability"]) == ("living", both["uses"][0]["probability"])
    found = both["explanation"]
    assert [text[r["start"] : r["end"]] for r in found["uses"]] == ["Roots", "Workers"]
    assert found["rule"] == found["uses"][0]
    assert found["rule"]["rule"] == '"roots" near plant'
    assert [span["text"] for span in found["contributions"]] == ["Roots"]
    assert found["score"] == pytest.approx(found["rule"]["log_ratio"], abs=1e-4)
    assert model.explain(text, "spy")[0]["explanation"]["score"] < 0
    assert alone["review"]
    assert alone["explanation"]["rule"]["rule"] == "otherwise"
    assert (absent["label"], absent["uses"], blank["label"]) == (None, [], None)
    assert "'plant'" in absent["reason"]
    assert model.explain(text) == [both]
    assert model.explain([]) == []
    with pytest.raises(ArtifactError, match="ratios"):
        Model(Artifact(model.manifest, {**model.arrays, "ratios": model.arrays["ratios"][1:]}))


def test_a_document_lends_its_sense_to_uses_with_no_evidence(senses):
    rows = [(text, sense, f"{sense}{at // 9}") for at, (text, sense) in enumerate(sentences(270))]
    # These look like one another and nothing else.
    rows += [(f"quill plant x{n}", "spy", f"spy{n}") for n in range(15)]
    rows += [(f"quill plant y{n}", "spy", "") for n in range(14)]
    rows += [("a plant with roots soil leaves", "living", "factory0")]
    found = senses(rows, "--document-column", "doc")["discourse"]
    assert found == pytest.approx({"rows": 300, "applicability": 286 / 300, "accuracy": 285 / 286})
    replies = classmark.load("plant").predict(["quill plant", rows[-1][0]])
    assert [reply["label"] for reply in replies] == ["spy", "living"]
    senses(rows, "--promote")
    assert classmark.load("plant").predict("quill plant")[0]["label"] != "spy"


def test_two_texts_are_enough(senses):
    senses([("plant life",), ("manufacturing plant",)], cues=CUES[:2])
    replies = classmark.load("plant").predict(["life of a plant", "a plant for manufacturing"])
    assert [reply["label"] for reply in replies] == ["living", "factory"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cues": [*CUES, "--cue=spy=zebra"]}, "'zebra' never occurs"),
        ({"cues": CUES[:1]}, "only one sense"),
        ({"cues": [*CUES, "--cue=spy=Life"]}, "two senses"),
        ({"cues": [*CUES, "--cue=soil"]}, "SENSE=WORD"),
        ({"cues": [*CUES, "--cue=spy=plants"]}, "the word itself"),
        ({"word": "tank"}, "No text has the word 'tank'"),
        ({"word": "power plant"}, "not one word"),
    ],
)
def test_mistakes_are_named(senses, given, message):
    assert message in senses(sentences(60), code=2, **given).output


def test_a_list_from_labels_and_its_table(run, tmp_path):
    file, table = sheet(tmp_path / "texts.csv", sentences(150)), tmp_path / "rules.csv"
    start = "train", file, "--learner", "decision-list", "--json", "--name"
    assert run(*start, "any")["scores"]["accuracy"] > 0.95
    assert run(*start, "near", "--word", "plant")["scores"]["accuracy"] > 0.95
    assert classmark.load("any").explain("steel")[0]["explanation"]["rule"]["rule"] == '"steel"'
    assert len(classmark.load("near").predict("steel plant plant")[0]["uses"]) == 2
    run("models", "rules", "near", "--output", table)
    rules = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))
    ratios = [float(rule["log_ratio"]) for rule in rules[:-1]]
    assert ratios == sorted(ratios, reverse=True)
    assert {r["label"] for r in rules if r["rule"] == '"steel" near plant'} == {"factory"}
    assert "--word goes" in run("train", file, "--name", "x", "--word", "plant", code=2).output
    assert "no rules" in run("models", "rules", "joy", code=2).output


def test_sheets_are_coded_and_scored(run, senses, tmp_path):
    senses(sentences(150))
    rows = [("soil plant. steel plant", "living"), ("soil", "living")]
    file, coded = sheet(tmp_path / "new.csv", rows), tmp_path / "coded.jsonl"
    run("predict", "plant", file, "--output", coded)
    both, absent = map(json.loads, coded.read_text().splitlines())
    assert (both["predicted_label"], both["predicted_uses"]) == ("living", '["living","factory"]')
    assert not absent["predicted_label"]
    assert run("evaluate", "plant", file, "--json")["accuracy"] == 0.5


def test_the_gate_refuses_contrary_feedback(run, senses, tmp_path):
    rows = list(sentences(300))
    senses(rows)
    wrong = [(text, "spy") for text, sense in rows[:60] if sense != "spy"]
    run("feedback", "import", "plant", sheet(tmp_path / "wrong.csv", wrong))
    assert not run("retrain", "plant", "--json")["promoted"]


def test_erased_feedback_leaves_a_version_that_was_trained_with_it(run, senses, tmp_path):
    senses(sentences(300))
    text = "a zither plant with roots and leaves"
    run("feedback", "import", "plant", sheet(tmp_path / "told.csv", [(text, "spy")]))
    senses(sentences(300), "--promote")
    assert classmark.load("plant").predict(text)[0]["label"] == "spy"
    registry = Registry()
    base = registry.artifact(ref := registry.resolve("plant"))
    learner = retrainer_for(base, extended(base.manifest.labels, []), restore(registry, ref))
    for attempt in learner.attempts([]):
        assert b"zither" not in attempt.artifact().arrays["wording"].tobytes()
        assert Model(attempt.artifact()).predict(text)[0]["label"] == "living"


@pytest.mark.parametrize("tagged", [True, False])
def test_corrections_and_a_new_sense_reach_the_service(run, senses, home, tagged):
    senses([row[: 1 + tagged] for row in sentences(300)])
    two, new = "The soil plant grew. A steel plant rose.", "a face plant on the ice"
    with serving(home) as server:
        found = server.predictions("/explain", model="plant", text=two)[0]
        assert [use["label"] for use in found["uses"]] == ["living", "factory"]
        assert found["explanation"]["rule"]["rule"] == '"soil" near plant'
        for wrong, message in (({"uses": ["spy"]}, "2 uses"), ({"uses": [None] * 2}, "at least")):
            assert message in problem(
                server.post("/feedback", model="plant", text=two, **wrong), 422
            )
        absent = server.post("/feedback", model="plant", text="soil", label="living")
        assert "does not have the word" in problem(absent, 422)
        items = [
            {"text": two, "uses": [None, "spy"]},
            {"text": new, "label": "fall", "new_label": True},
            {"text": "an unlabelled plant in soil"},
        ]
        assert server.post("/feedback", model="plant", items=items).status_code == 201
        outcome = run("retrain", "plant", "--json")
        assert outcome["promoted"], outcome["reason"]
        until(lambda: server.predictions(model="plant", text=new)[0]["label"] == "fall")
        assert server.predictions(model="plant", text=two)[0]["uses"][1]["label"] == "spy"
