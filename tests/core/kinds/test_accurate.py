import subprocess
import sys

import numpy as np
import pytest

from classmark.artifacts.artifact import Artifact
from classmark.errors import ArtifactError, InputError
from classmark.kinds.accurate import Accurate
from classmark.model import Model
from tests import encoders, models
from tests.samples import topic_rows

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
    assert [reply["label"] for reply in Model(models.flat()).predict(words)] == [None] * 3
    replies = Model(encoders.accurate_flat()).predict(words)
    assert [reply["label"] for reply in replies] == list(encoders.UNSEEN)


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
