import random

import numpy as np
import pytest
from scipy.sparse import csr_array

import classmark
from classmark.kinds.autoencoder.phrases import PAIR, WIDTH, grow
from classmark.model import Model
from classmark.system import cpus
from classmark_training.fitting.cross_validation import CrossValidation
from classmark_training.learners import autoencoder
from classmark_training.learners.autoencoder.backpropagation import (
    Chunk,
    Network,
    loss_and_gradient,
)
from classmark_training.learners.autoencoder.objective import Objective
from classmark_training.options import TrainOptions
from tests import models
from tests.samples import TOPICS, topic_rows, write_csv
from tests.service.servers import serving, until

LEARNER = ("--name", "m", "--learner", "autoencoder")


def normal(rng, *shape):
    return rng.normal(0, 0.3, shape).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    return Model(models.artifact(topic_rows(), learner="autoencoder"))


@pytest.fixture
def objective():
    """Four texts: one of a single word, one with shares, one weighted and one unlabelled."""
    rng, starts = np.random.default_rng(0), np.array([0, 1, 4, 9, 13])
    targets = np.array([[1, 0, 0], [0.2, 0.3, 0.5], [0, 1, 0], [0, 0, 0]], np.float32).T
    weights = np.array([1, 1, 3, 2], np.float32)
    chunk = Chunk(np.arange(10), rng.permutation(13) % 10, starts, weights, targets)
    return Objective([chunk], csr_array(normal(rng, 10, 6)), normal(rng, 10, WIDTH))


def slope(function, point, direction, step):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


@pytest.mark.parametrize("part", Network._fields)
def test_the_gradient_through_the_trees_matches_finite_differences(objective, part):
    rng, (chunk,) = np.random.default_rng(1), objective.chunks
    shapes = objective.network(objective.first_point(0))._replace(words=objective.start)
    network = Network(*(normal(rng, *matrix.shape) for matrix in shapes))
    gradient = getattr(loss_and_gradient(network, chunk)[1], part)

    def loss(matrix):
        return loss_and_gradient(network._replace(**{part: matrix}), chunk)[0]

    for _ in range(5):
        direction = normal(rng, *gradient.shape)
        numeric = slope(loss, getattr(network, part), direction, 1e-3)
        assert (gradient * direction).sum() == pytest.approx(numeric, rel=2e-3, abs=5e-3)


def test_the_gradient_with_spelling_and_decay_matches_finite_differences(objective):
    rng, point = np.random.default_rng(2), objective.first_point(0) / 10
    for part in range(len(Network._fields)):
        direction = np.zeros(len(point), np.float32)
        matrix = objective.split(direction)[part]
        matrix[:] = normal(rng, *matrix.shape)
        numeric = slope(lambda x: objective(x)[0], point, direction, 1e-2)
        assert objective(point)[1] @ direction == pytest.approx(numeric, rel=2e-3, abs=1e-3)


def test_trees_merge_the_pair_with_the_least_weighted_error():
    rng = np.random.default_rng(3)
    words, encoder = normal(rng, 40, WIDTH), normal(rng, PAIR + 1, WIDTH) / 2
    decoder = normal(rng, WIDTH + 1, PAIR)
    forest = grow(words, np.arange(40), np.array([0, 0, 40]), encoder, decoder)

    def merged(left, right):
        pair = np.concatenate([left[0], right[0]])
        parent = np.tanh(np.append(pair, 1) @ encoder)
        parent /= np.linalg.norm(parent)
        errors = ((np.append(parent, 1) @ decoder - pair) ** 2).reshape(2, -1).sum(axis=1)
        sizes = [end - first for _, first, end in (left, right)]
        return np.average(errors, weights=sizes), (parent, left[1], right[2])

    phrases = [(vector, at, at + 1) for at, vector in enumerate(words)]
    for node in range(40, 79):
        tried = list(map(merged, phrases, phrases[1:]))
        at = np.argmin([error for error, _ in tried])
        phrases[at : at + 2] = [tried[at][1]]
        assert tuple(forest.bounds[node]) == phrases[at][1:]
        assert forest.vectors[node] == pytest.approx(phrases[at][0], abs=1e-4)
    assert forest.roots.tolist() == [-1, 78]


def test_each_phrase_has_the_answer_that_it_would_get_alone(model):
    text = "😀 Wheat and cattle, not a new hospital doctor!"
    tree = model.explain(["exam", "", text])[2]["explanation"]["tree"]
    assert len(tree) == 2 * 10 - 1
    assert (tree[-1]["start"], tree[-1]["end"]) == (0, len(text))
    assert sorted(child for node in tree for child in node["children"]) == list(range(18))
    for at, node in enumerate(tree):
        if node["children"]:
            left, right = (tree[child] for child in node["children"])
            assert max(node["children"]) < at
            assert node["start"] == left["start"] < right["start"] < right["end"] == node["end"]
        (alone,) = model.predict(text[node["start"] : node["end"]])
        if alone["label"]:
            assert node["label"] == alone["label"]
            shares = {choice["label"]: choice["probability"] for choice in alone["top"]}
            assert node["probabilities"] == pytest.approx(shares, abs=2e-6)
    assert [tree[at]["label"] for at in (1, 7)] == ["farm", "health"]


def test_a_long_texts_explanation_is_exact_and_of_linear_size(model):
    text = " ".join(random.Random(0).choices(TOPICS["farm"].split(), k=20_000))
    found = model.explain(text, "farm", max_contributions=10_000)[0]["explanation"]
    assert len(found["tree"]) == 39_999
    assert max(len(span["text"].split()) for span in found["contributions"]) <= 8
    margin = model.kind.margins([text]).probabilities[0, model.labels.index("farm")]
    assert found["score"] == pytest.approx(margin, rel=1e-4)


def test_an_unseen_word_is_read_by_its_pieces(model):
    assert [r["label"] for r in model.predict(["harvesting", "vaccines"])] == ["farm", "health"]


def test_one_texts_own_word_is_not_stored():
    rows = [*topic_rows(), ("zyxqwv wheat", "farm"), ("jjqqxz dairy", "")]
    model = models.model(rows, learner="autoencoder", vectors="pool")
    assert [r["label"] for r in model.predict(["zyxqwv", "jjqqxz", "dairy"])] == [
        None,
        None,
        "farm",
    ]


def test_threads_do_not_change_the_weights(monkeypatch):
    monkeypatch.setattr(autoencoder, "_CHUNK_TOKENS", 200)
    options, fits = TrainOptions(learner="autoencoder", encoder="none"), []
    validation = CrossValidation(models.dataset(topic_rows()), options)
    for threads in (1, 3):
        monkeypatch.setattr(cpus, "available", lambda threads=threads: threads)
        fits.append(autoencoder.fit(validation.examples("supervised", np.empty(0, int)), options))
    assert all(np.array_equal(fits[0][name], fits[1][name]) for name in fits[0])


def test_vectors_from_the_pool_reach_words_that_no_label_does():
    seen = {topic: " ".join(words.split()[:7]) for topic, words in TOPICS.items()}
    rows = [*topic_rows(topics=seen), *((text, "") for text, _ in topic_rows(900, seed=1))]
    model = models.model(rows, learner="autoencoder", vectors="pool")
    for topic, words in TOPICS.items():
        assert {r["label"] for r in model.predict(words.split()[7:])} == {topic}


def test_shares_of_votes_are_learnt(run, tmp_path):
    votes = {"farm": (8, 2), "health": (2, 8), "school": (5, 5)}
    rows = [(text, *votes[topic]) for text, topic in topic_rows()]
    sheet = write_csv(tmp_path / "a.csv", rows, ("text", "calm", "fear"))
    run("train", sheet, *LEARNER, "--share-column", "calm", "--share-column", "fear")
    found = classmark.load("m").predict_proba([text for text, _ in topic_rows(30, seed=1)])
    assert found[:, 0] == pytest.approx([0.2, 0.5, 0.8] * 10, abs=0.1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"wheat 1 2\ndairy 1\n", "line 2 is not a word vector"),
        (b"wheat 1 nan\n", "line 1 is not a word vector"),
        (b"1 2\nwheat \x00\x00\x80\xbf\x00\x00\x80\x3f\n", "or GloVe's text format"),
        (b"", "has no word vectors"),
    ],
)
def test_a_bad_file_of_vectors_is_refused(run, tmp_path, content, message):
    sheet, vectors = write_csv(tmp_path / "a.csv", topic_rows(9)), tmp_path / "vectors.txt"
    vectors.write_bytes(content)
    assert message in run("train", sheet, *LEARNER, "--vectors", vectors, code=2).stderr
    assert "autoencoder alone" in run("train", sheet, "--name=m", "--vectors=pool", code=2).stderr


def test_the_loop_goes_on_after_the_file_of_vectors_has_gone(run, home, tmp_path):
    rng, vectors = np.random.default_rng(0), tmp_path / "vectors.txt"
    lines = ["31 50"]
    for words in (TOPICS["farm"] + " Yak", TOPICS["health"], TOPICS["school"]):
        centre = rng.normal(size=50)
        for word in words.split():
            lines.append(" ".join([word, *map(str, centre + rng.normal(0, 0.1, 50))]))
    vectors.write_text("\r\n".join(lines), encoding="utf-8-sig")
    run("train", write_csv(tmp_path / "a.csv", topic_rows()), *LEARNER, "--vectors", vectors)
    vectors.unlink()
    with serving(home, models="m", starters=False) as server:

        def labels():
            found = server.predictions(model="m", texts=["yak", "a zorbly wheat quib"])
            return [reply["label"] for reply in found]

        assert labels() == ["farm", "farm"]
        (reply,) = server.predictions("/explain", model="m", text="new dairy")
        assert [node["children"] for node in reply["explanation"]["tree"]] == [[], [], [0, 1]]
        sent = server.post("/feedback", model="m", text="a zorbly wheat quib", label="school")
        assert sent.is_success, sent.text
        assert run("retrain", "m", "--json")["promoted"]
        until(lambda: labels()[1] == "school")
        assert labels() == ["farm", "school"]
