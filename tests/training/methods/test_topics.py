import random
from functools import cache

import numpy as np
import pytest
from sklearn.decomposition import LatentDirichletAllocation

import classmark
from classmark.artifacts.artifact import Artifact
from classmark.errors import ArtifactError
from classmark.model import Model
from classmark_training.learners.topics import lda
from classmark_training.learners.topics.words import bag
from classmark_training.methods.topics import building
from tests import models
from tests.core.kinds import test_kinds as contract
from tests.samples import TOPICS, read_csv, topic_rows, write_csv
from tests.service.servers import serving

ROWS = topic_rows()
TEXTS = [text for text, _ in ROWS]


def planted(count, texts=600):
    """Each text has twenty words of one topic's forty."""
    rng = random.Random(0)
    return [
        " ".join(f"t{at % count}w{rng.randrange(40)}" for _ in range(20)) for at in range(texts)
    ]


def find(texts, count, seed=0):
    return building.find(models.rows((text,) for text in texts), count, seed)


@cache
def artifact():
    return building.build("test", find(TEXTS, 3), (), 3, 0)


@pytest.fixture
def sheet(tmp_path):
    return write_csv(tmp_path / "texts.csv", ROWS)


def test_bags_leave_out_stop_words_and_what_one_text_alone_says():
    secret = "Zanzibar one two three alpha beta gamma delta epsilon"
    texts = ["The 3rd Cat didn’t eat 42", "the 3rd cat didn’t nap 42", secret, secret + " too", ""]
    bags = bag(texts)
    assert (bags.words, bags.starts.tolist()) == (["cat"], [0, 1, 2, 2, 2, 2])
    assert "common" not in bag([f"common {text}" for text in planted(5)]).words


def test_text_without_spaces_gives_pairs_that_explain():
    rng, subjects = random.Random(0), ["医院 医生 护士 疫苗 病人", "学校 老师 学生 课程 考试"]
    texts = ["，".join(rng.sample(subjects[at % 2].split(), 2)) for at in range(60)]
    model = Model(building.build("test", find(texts, 2), (), 2, 0))
    health, school = model.explain(["今天医生来了", "老师和学生"])
    assert health["label"]
    assert school["label"] not in (None, health["label"])
    assert [span["text"] for span in health["explanation"]["contributions"]] == ["医生"]


@pytest.mark.parametrize("count", [3, 16])
def test_the_process_counts_planted_topics_and_lda_recovers_them(count):
    found = find(planted(count), None)
    assert len(found.labels) == count
    assert len({(at % count, main) for at, main in enumerate(found.mains)}) == count
    sizes = [label.rows for label in found.labels]
    assert sizes == sorted(sizes, reverse=True)


def test_coherence_is_npmi():
    found = find(TEXTS, 3)
    holders = [
        {text for text in enumerate(TEXTS) if word in text[1].split()}
        for word in found.labels[0].description.split(", ")
    ]
    scores = [
        np.log(300 * len(a & b) / len(a) / len(b)) / np.log(300 / len(a & b)) if a & b else -1
        for at, a in enumerate(holders)
        for b in holders[:at]
    ]
    assert found.coherences[0] == pytest.approx(np.mean(scores), abs=1e-5)


def test_a_seed_fixes_the_model():
    first, again, other = (find(TEXTS, 8, seed).fitted.topics for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_served_model_matches_the_libraries():
    texts = [*TEXTS, " ".join(TEXTS[:50]), ""]
    model, bags = Model(building.build("test", find(texts, 7), (), 7, 0)), bag(texts)
    sampler = lda.sample(bags, 7, 0)
    columns = np.argsort(list(map(int, sampler.used_vocabs)))
    theirs = np.array([sampler.get_topic_word_dist(k) for k in range(7)], float)[:, columns]
    gaps = np.abs(model.arrays["topics"].T[:, None] - theirs).max(axis=2)
    order = gaps.argmin(axis=1)
    assert sorted(order) == list(range(7))
    assert gaps.min(axis=1).max() < 1e-6
    library = LatentDirichletAllocation(7)
    library.components_ = library.exp_dirichlet_component_ = theirs[order]
    library.doc_topic_prior_ = lda.PRIOR
    expected = library.transform(bags.counts().astype(float))
    assert np.abs(model.predict_proba(texts) - expected).max() < 1e-4


@pytest.mark.parametrize(
    "clause",
    [
        contract.test_the_top_score_names_the_predicted_label,
        contract.test_every_kind_of_space_scores_alike,
        contract.test_blanks_and_gibberish_get_no_label_and_the_batch_goes_on,
    ],
)
def test_a_model_without_a_head_keeps_the_contract(clause):
    clause(Model(artifact()))


def test_a_mixture_is_alike_alone_and_in_a_batch():
    contract.test_a_text_scores_alike_alone_in_a_batch_and_on_threads((artifact(), TEXTS[:30]))


@pytest.mark.parametrize("make", [artifact, contract.on_topics])
def test_words_add_up_to_the_score(make):
    model, texts = Model(make()), [*TEXTS[:20], " ".join(TEXTS[:20])]
    margins = model.kind.margins(texts).probabilities
    for at, label in enumerate(model.labels):
        replies = model.explain(texts, label, max_contributions=2)
        scores = [reply["explanation"]["score"] for reply in replies]
        assert scores == pytest.approx(margins[:, at], abs=1e-4)


def test_damaged_arrays_are_refused():
    manifest, arrays = artifact().manifest, artifact().arrays
    for damage in ({"topics": arrays["topics"][1:]}, {"prior": np.zeros(1)}):
        with pytest.raises(ArtifactError, match="damaged"):
            Model(Artifact(manifest, {**arrays, **damage}))


def test_the_report_quotes_text_as_text(run, tmp_path):
    rows = [(f"<script>{text}</script>",) for text in TEXTS[:60]]
    sheet, page = write_csv(tmp_path / "a.csv", rows, ["body"]), tmp_path / "a.html"
    for projection in ("topics", "svd"):
        options = ("--text-column", "body", "--report", page, "--projection", projection)
        run("topics", sheet, "--name", "t", "--count", 3, *options)
        html = page.read_text()
        assert "<script" not in html
        assert "&lt;script&gt;" in html
        assert (html.count("<circle"), html.count("<article")) == (60, 3)


def test_the_codebook_starts_a_classifier(run, sheet, tmp_path):
    book, pool = tmp_path / "book.csv", write_csv(tmp_path / "p.csv", [(x, "") for x in TEXTS])
    run("topics", sheet, "--name", "t", "--count", 3, "--codebook", book)
    assert [row["label"] for row in read_csv(book)] == ["1", "2", "3"]
    plain = ("--codebook", book, "--encoder", "none")
    run("train", pool, "--name", "c", *plain)
    run("suggest", pool, "--output", tmp_path / "next.csv", "--count", 5, *plain)
    ours, theirs = (classmark.load(name).predict(TOPICS.values()) for name in "tc")
    assert [x["label"] for x in ours] == [x["label"] for x in theirs]


def test_refusals_leave_nothing_behind(run, sheet, tmp_path, home):
    few, before = write_csv(tmp_path / "few.csv", [("just this", ""), ("", "")]), sheet.read_bytes()
    for arguments, reason in (
        ((sheet, "--report", sheet), "also an input"),
        ((sheet, "--codebook", sheet), "also an input"),
        ((sheet, "--count", 400, "--report", tmp_path / "a.html"), "at most"),
        ((sheet, "--count", 1), "--count"),
        ((few,), "no topics to find"),
    ):
        assert reason in run("topics", *arguments, "--name", "t", code=2).output
    assert sheet.read_bytes() == before
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"texts.csv", "few.csv"}


def test_topics_are_served_and_other_commands_cope(run, sheet, tmp_path, home):
    run("topics", sheet, "--name", "t", "--count", 3)
    with serving(home) as server:
        request = {"model": "t", "text": "The wheat harvest"}
        reply = server.post("/explain", **request).json()["predictions"][0]
        assert server.predictions(**request)[0]["top"] == reply["top"]
        server.post("/feedback", **request, label="1").raise_for_status()
    assert sum(choice["probability"] for choice in reply["top"]) == pytest.approx(1, abs=1e-5)
    assert {x["text"] for x in reply["explanation"]["contributions"]} == {"wheat", "harvest"}
    assert "does not learn from feedback" in run("retrain", "t").output
    run("predict", "t", sheet, "--output", tmp_path / "out.csv")
    coded = read_csv(tmp_path / "out.csv")
    assert sum(float(coded[0][f"share_{k}"]) for k in "123") == pytest.approx(1, abs=1e-5)
    checked = run(
        "evaluate", "t", tmp_path / "out.csv", "--label-column", "predicted_label", "--json"
    )
    assert checked["accuracy"] == 1
    assert "No row" in run("evaluate", "t", sheet, code=2).output
    assert "average its columns" in run("estimate", "t", sheet, code=2).output
