import subprocess
import sys

import numpy as np
import pandas
import pytest

import classmark
from classmark.artifacts.artifact import Artifact
from classmark.errors import ArtifactError, InputError
from classmark.kinds.accurate import Accurate
from classmark.model import Model
from tests import encoders, models
from tests.samples import in_cipher, topic_rows, tree_rows

TEXTS = [text for text, _ in topic_rows(12, seed=1)]


def test_margins_add_the_encoders_part_to_the_linear_ones():
    artifact, fast = encoders.accurate_tree(), Model(models.tree())
    embed = Model(artifact).encoder.embed
    added = embed(TEXTS) @ artifact.arrays["encoder_weights"]
    found = Accurate(artifact.arrays, fast.label_set, embed).margins(TEXTS).probabilities
    assert np.allclose(found, fast.kind.margins(TEXTS).probabilities + added, atol=1e-5)


@pytest.mark.parametrize("label", ["farm", "health", "health-2"])
def test_an_explanation_says_what_the_encoder_holds(label):
    model, fast = Model(encoders.accurate_tree()), Model(models.tree())
    path = list(model.label_set.paths[model.label_set.node(label)])
    ours, plain = (m.explain(TEXTS[0], label)[0]["explanation"] for m in (model, fast))
    margins = model.kind.margins(TEXTS[:1]).probabilities[0]
    assert ours["score"] == pytest.approx(margins[path].sum(), abs=1e-4)
    assert ours["rest"] - ours["encoder"] == pytest.approx(plain["rest"], abs=1e-8)
    assert ours["contributions"] == plain["contributions"]
    assert "encoder" not in plain


def test_a_word_that_only_the_encoder_knows_is_evidence():
    words = list(encoders.UNSEEN.values())
    fast = models.artifact(in_cipher(topic_rows()))
    assert [reply["label"] for reply in Model(fast).predict(words)] == [None] * 3
    replies = Model(encoders.with_encoder(fast)).predict(words)
    assert all(reply["label"] for reply in replies)


def test_a_model_needs_its_own_encoder(tmp_path):
    artifact = encoders.with_encoder(models.flat(), encoders.write_encoder(tmp_path))
    narrow = {**artifact.arrays, "encoder_weights": artifact.arrays["encoder_weights"][1:]}
    for damaged in (Artifact(artifact.manifest, narrow), artifact.amended(encoder=None)):
        with pytest.raises(ArtifactError, match="encoder"):
            Model(damaged)
    encoders.write_encoder(tmp_path, seed=1)
    with pytest.raises(InputError, match="has changed"):
        Model(artifact)


def test_fast_models_load_no_encoder_library():
    code = """
import sys, classmark, classmark_service.app
classmark.load("joy").predict("A lovely day")
print({"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.fixture(scope="module")
def cascade():
    texts, topics, subtopics = zip(*tree_rows(), strict=True)
    paths = [subtopic or topic for topic, subtopic in zip(topics, subtopics, strict=True)]
    codebook = [{"label": x, "name": x, "parent": x.rpartition("-")[0]} for x in sorted({*paths})]
    options = {"tier": "accurate", "encoder": str(encoders.tiny_encoder())}
    return classmark.train(texts, paths, codebook=pandas.DataFrame(codebook), **options)


MIXED = ["wheat cattle harvest", "nurse teacher", "", "dairy barley pasture", "physician", "a bill"]


def test_only_texts_in_doubt_reach_the_encoder(cascade):
    asked = []

    def embed(texts, threads):
        asked.extend(texts)
        return cascade.encoder.embed(texts)

    Accurate(cascade.arrays, cascade.label_set, embed).score(MIXED)
    assert asked == ["nurse teacher", "", "physician", "a bill"]


def test_an_answer_does_not_depend_on_its_batch_and_adds_up(cascade):
    replies = cascade.explain(MIXED)
    assert replies == [cascade.explain(text)[0] for text in MIXED]
    margins = cascade.kind.margins(MIXED).probabilities
    for reply, row in zip(replies, margins, strict=True):
        if found := reply["explanation"]:
            path = list(cascade.label_set.paths[cascade.label_set.node(reply["label"])])
            total = found["bias"] + found["rest"] + sum(c["weight"] for c in found["contributions"])
            assert total == pytest.approx(row[path].sum(), abs=1e-4)
    assert [bool(reply["explanation"]["encoder"]) for reply in replies[:2]] == [False, True]
