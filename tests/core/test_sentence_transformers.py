"""Encoders under the real sentence-transformers. scripts/check-encoders runs these."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import classmark
from classmark.encoder import open_encoder
from classmark.encoder.sources import DEFAULT
from classmark.errors import InputError
from tests.samples import topic_rows

if not (LOCKED_PYTHON := os.environ.get("CLASSMARK_TEST_LOCKED_PYTHON")):
    pytest.skip("scripts/check-encoders runs these", allow_module_level=True)

import tokenizers
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

E5 = "intfloat/e5-small-v2"
ROWS = topic_rows(30)
TEXTS = [text for text, _ in ROWS]
WORDS = sorted({word for text in TEXTS for word in text.lower().split()} | {"a", "doctor", "wheat"})
WIDTH, LONGEST = 16, 40


def write_transformer(folder):
    """A tiny BERT with random weights, and no word on its pooling."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    vocabulary = {token: at for at, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, model_max_length=LONGEST).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=WIDTH,
        max_position_embeddings=LONGEST,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def write_model(folder, pooling="mean", *later, **settings):
    first = modules.Transformer(write_transformer(folder / "plain"))
    layers = [first, modules.Pooling(WIDTH, pooling), *later]
    model = SentenceTransformer(modules=layers, **settings)
    model.save(str(folder / "model"), create_model_card=False)
    return str(folder / "model"), model


def agree(encoder, model, texts=TEXTS, **settings):
    expected = model.encode(texts, normalize_embeddings=True, **settings)
    return np.allclose(encoder.embed(texts), expected, atol=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "cls", "max", "lasttoken"])
def test_any_pooling_and_a_dense_module_give_the_librarys_vectors(pooling, tmp_path):
    folder, model = write_model(tmp_path, pooling, modules.Dense(WIDTH, 5))
    encoder = open_encoder(folder)
    assert encoder.dimensions == 5
    assert agree(encoder, model)
    assert open_encoder(encoder.spec) is encoder


def test_a_static_model(tmp_path):
    file = f"{write_transformer(tmp_path / 'plain')}/tokenizer.json"
    table = modules.StaticEmbedding(tokenizers.Tokenizer.from_file(file), embedding_dim=WIDTH)
    model = SentenceTransformer(modules=[table])
    model.save(str(tmp_path / "model"), create_model_card=False)
    assert agree(open_encoder(str(tmp_path / "model")), model)


def test_a_plain_transformer_needs_its_pooling_named(tmp_path):
    _, model = write_model(tmp_path, "cls")
    with pytest.raises(InputError, match=r"\?pooling=cls"):
        open_encoder(str(tmp_path / "plain"))
    assert agree(open_encoder(f"{tmp_path / 'plain'}?pooling=cls"), model)


def test_the_prefix_is_the_models_own_unless_one_is_given(tmp_path):
    folder, model = write_model(tmp_path, prompts={"own": "wheat "}, default_prompt_name="own")
    assert agree(open_encoder(folder), model, prompt="wheat ")
    assert agree(open_encoder(f"{folder}?prefix=doctor "), model, prompt="doctor ")
    assert not agree(open_encoder(f"{folder}?prefix="), model)
    model.default_prompt_name = None
    assert agree(open_encoder(f"{folder}?prefix="), model)


def test_any_text_gets_a_unit_vector_in_any_batch_and_thread(tmp_path):
    encoder = open_encoder(write_model(tmp_path)[0])
    texts = ["", " \n", "doctor \ud800", "[SEP]\0", "农" * 500, "https://a.invalid/b.png", *TEXTS]
    threads = torch.get_num_threads()
    vectors = encoder.embed(texts, threads=threads + 1)
    assert torch.get_num_threads() == threads
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    with ThreadPoolExecutor(3) as pool:
        alone = np.vstack(list(pool.map(lambda text: encoder.embed([text]), texts)))
    assert np.allclose(vectors, alone, atol=1e-5)
    assert encoder.embed([]).shape == (0, WIDTH)
    assert encoder.whole_words("Doctor qzxwvk") == 1


def test_a_long_text_is_not_cut(tmp_path):
    folder, model = write_model(tmp_path)
    halves = ["doctor " * 30, "wheat " * 30]
    total = model.encode(halves).sum(axis=0)
    (found,) = open_encoder(folder).embed(["".join(halves)])
    assert np.allclose(found, total / np.linalg.norm(total), atol=1e-5)


def test_a_models_own_code_is_not_run(tmp_path):
    write_model(tmp_path)
    folder, trace = tmp_path / "model", tmp_path / "ran"
    (folder / "custom.py").write_text(f"open({str(trace)!r}, 'w').close()")
    config = json.loads((folder / "config.json").read_text())
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    config |= {"model_type": "custom", "auto_map": classes}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="--encoder none"):
        open_encoder(str(folder))
    assert not trace.exists()


def test_a_folder_is_pinned_by_every_modules_weights(tmp_path):
    spec = open_encoder(write_model(tmp_path, "mean", modules.Dense(WIDTH, 5))[0]).spec
    modules.Dense(WIDTH, 5).save(str(tmp_path / "model" / "2_Dense"))
    with pytest.raises(InputError, match="has changed"):
        open_encoder(spec)


def embedded_by_the_locked_environment(spec, texts):
    code = (
        "import json, sys; from classmark.encoder import open_encoder;"
        "encoder, texts = open_encoder(sys.argv[1]), json.load(sys.stdin);"
        "print(json.dumps([encoder.spec, encoder.embed(texts).tolist()]))"
    )
    printed = subprocess.check_output(
        [LOCKED_PYTHON, "-c", code, spec], input=json.dumps(texts), text=True
    )
    return json.loads(printed)


def test_the_default_gives_the_vectors_that_it_gives_without_the_library():
    assert sys.executable != LOCKED_PYTHON
    texts = [
        "",
        "Café [SEP] naïve \ud800\0",
        "税制改革 ជំរាបសួរ 🙂",
        "Tariffs on steel " * 200,
        *TEXTS,
    ]
    spec, expected = embedded_by_the_locked_environment("default", texts)
    assert open_encoder("default").spec == spec == DEFAULT
    assert np.array_equal(open_encoder(spec).embed(texts), expected)


def test_installing_the_library_leaves_a_pinned_encoder_on_its_graph(tmp_path):
    folder, model = write_model(tmp_path)
    code = "import sys, pathlib, tests.encoders as e; e.write_encoder(pathlib.Path(sys.argv[1]))"
    subprocess.run([LOCKED_PYTHON, "-c", code, tmp_path / "graph"], check=True)
    (tmp_path / "graph" / "onnx").rename(tmp_path / "model" / "onnx")
    spec, expected = embedded_by_the_locked_environment(folder, ["a"])
    for pinned in (spec, spec.partition("?")[0]):
        assert np.array_equal(open_encoder(pinned).embed(["a"]), expected)
    assert agree(open_encoder(folder), model)


def test_e5_from_the_hub_with_its_prefix():
    encoder = open_encoder(f"{E5}?prefix=query: ")
    assert agree(
        encoder, SentenceTransformer(E5), [f"{text}." for text in TEXTS[:5]], prompt="query: "
    )
    code = f"from classmark.encoder import open_encoder; print(open_encoder({encoder.spec!r}).spec)"
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=offline, text=True)
    assert printed.strip() == encoder.spec


def test_an_accurate_model_is_trained_saved_and_reopened(tmp_path):
    folder, _ = write_model(tmp_path, "max")
    labels = [label for _, label in ROWS]
    model = classmark.train(TEXTS, labels, encoder=f"{folder}?prefix=a ", tier="accurate")
    assert "runtime=sentence-transformers" in model.manifest.encoder
    model.save(tmp_path / "model.classmark")
    reopened = classmark.load(tmp_path / "model.classmark", trust_encoder=True)
    assert np.allclose(reopened.predict_proba(TEXTS), model.predict_proba(TEXTS))
