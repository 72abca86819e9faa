"""The contract that every model kind keeps."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from classmark.artifacts.artifact import read_artifact, to_files
from classmark.artifacts.manifest import About
from classmark.errors import InputError
from classmark.kinds import KINDS
from classmark.model import Model
from classmark_training.methods.lexicon import build
from classmark_training.options import TrainOptions
from tests import encoders, models, shop
from tests.samples import TOPICS, topic_rows, tree_rows

LEXICON = tuple((name, (*words.split(), "annual rep*")) for name, words in TOPICS.items())


@cache
def lexicon():
    return build("test", LEXICON[::-1], None, [], TrainOptions(), About())


@cache
def with_categories():
    return models.artifact(topic_rows(), lexicon=LEXICON)


@cache
def decision_list():
    return models.artifact(topic_rows(), learner="decision-list")


@cache
def autoencoder():
    return models.artifact(topic_rows(), learner="autoencoder")


@cache
def kernel():
    return models.artifact(tree_rows(), learner="kernel")


@cache
def network():
    return models.artifact(topic_rows(), projection="hidden", dimensions=16)


@cache
def projected():
    return models.artifact(topic_rows(), projection="fisher")


@cache
def regression():
    return models.regression(topic_rows())


@cache
def on_topics():
    return models.artifact(topic_rows(), projection="topics")


ARTIFACTS = [
    on_topics,
    kernel,
    network,
    projected,
    autoencoder,
    models.flat,
    models.tree,
    encoders.accurate_flat,
    encoders.accurate_tree,
    lexicon,
    with_categories,
    decision_list,
]
TEXTS = [text for text, _ in topic_rows(30, seed=1)]


@pytest.fixture(params=ARTIFACTS)
def artifact(request):
    return request.param()


@pytest.fixture
def model(artifact):
    return Model(artifact)


# These answer with something other than a choice among labels.
OTHER_TASKS = {regression: TEXTS, shop.artifact: [page["html"] for page in shop.NEW]}


@pytest.fixture(params=[*ARTIFACTS, *OTHER_TASKS])
def any_task(request):
    """An artifact, and texts that suit it."""
    return request.param(), OTHER_TASKS.get(request.param, TEXTS)


def test_every_kind_is_under_contract():
    assert {make().manifest.kind for make in [*ARTIFACTS, *OTHER_TASKS]} == set(KINDS)


def test_the_top_score_names_the_predicted_label(model):
    probabilities = model.predict_proba(TEXTS)
    assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    for row, reply in zip(probabilities, model.predict(TEXTS, top_k=99), strict=True):
        assert reply["label"] == reply["top"][0]["label"] == model.labels[row.argmax()]
        shares = [choice["probability"] for choice in reply["top"]]
        assert shares == pytest.approx(sorted(row, reverse=True), abs=1e-6)
        assert reply["review"] == (reply["probability"] < 0.7 or "reason" in reply)


def test_a_text_scores_alike_alone_in_a_batch_and_on_threads(any_task):
    model, texts = Model(any_task[0]), any_task[1]
    with ThreadPoolExecutor(4) as threads:
        alone = [replies[0] for replies in threads.map(model.explain, texts)]
    assert alone == model.explain(iter(texts))
    assert model.predict([]) == model.explain([]) == []


def test_stored_files_give_the_same_answers(any_task, tmp_path):
    artifact, texts = any_task
    for name, data in to_files(artifact, "card").items():
        (tmp_path / name).write_bytes(data)
    assert Model(read_artifact(tmp_path)).explain(texts) == Model(artifact).explain(texts)


def test_explanations_are_exact_spans_of_the_text(any_task):
    model, text = Model(any_task[0]), "😀👍🏽 " + any_task[1][0].upper()
    found = model.explain(text)[0]["explanation"]
    weights = [span["weight"] for span in found["contributions"]]
    assert found["bias"] + found["rest"] + sum(weights) == pytest.approx(found["score"])
    assert weights == sorted(weights, key=abs, reverse=True)
    assert all(text[s["start"] : s["end"]] == s["text"] for s in found["contributions"])
    if model.manifest.kind in ("linear", "accurate", "kernel", "autoencoder"):
        path = list(model.label_set.paths[model.label_set.node(found["label"])])
        margin = model.kind.margins([text]).probabilities[0, path].sum()
        assert found["score"] == pytest.approx(margin, abs=1e-4)
    with pytest.raises(InputError, match=f"nearest: '{model.label_set.ids[0]}'"):
        model.explain(text, model.label_set.ids[0] + "s")


def test_every_kind_of_space_scores_alike(model):
    spaced = [TEXTS[0].replace(" ", gap) for gap in (" ", "\t", "\n", "\r\n", "  ", "\xa0")]
    assert len(np.unique(model.predict_proba(spaced), axis=0)) == 1


def test_blanks_and_gibberish_get_no_label_and_the_batch_goes_on(model):
    rng = random.Random(0)
    noise = [
        " ".join("".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=8)) for _ in range(4))
        for _ in range(50)
    ]
    *nothing, last = model.explain(["", " \n", "?!", "ជំរាបសួរ", *noise, TEXTS[0]])
    if model.manifest.kind == "lexicon":  # To a dictionary, words that it lacks are an answer.
        assert {r["label"] for r in nothing[3:]} == {"not_farm"}
        del nothing[3:]
    assert all(r["label"] is None and r["review"] and r["reason"] for r in nothing)
    assert last["label"]


def test_evidence_at_the_end_of_a_long_text_counts(model):
    filler = "annual funds on each program " * 10_000
    if model.manifest.kind == "autoencoder":  # Each repeat counts in full, and so can outvote.
        ends = [filler + "hospital doctor nurse", filler + "wheat cattle dairy"]
        health, farm = model.kind.margins(ends).probabilities
        assert model.labels[(health - farm).argmax()] == "health"
        assert model.labels[(farm - health).argmax()] == "farm"
        return
    labels = [
        r["label"]
        for r in model.predict([filler + "hospital doctor nurse", filler + "wheat cattle dairy"])
    ]
    other = "not_farm" if model.manifest.kind == "lexicon" else "health"
    assert [label.split("-")[0] for label in labels] == [other, "farm"]


def test_a_value_that_is_not_text_is_named(any_task):
    model = Model(any_task[0])
    with pytest.raises(InputError, match="Text 1 is a float"):
        model.predict(["fine", float("nan")])
