import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from classmark.encoder import Encoder, cached_embeddings, open_encoder
from classmark.errors import InputError
from tests.encoders import tiny_encoder, write_encoder
from tests.samples import topic_rows

TEXTS = [text for text, _ in topic_rows(40)]


@pytest.fixture
def encoder():
    return open_encoder(str(tiny_encoder()))


@pytest.fixture
def embedded(monkeypatch):
    """The texts that reach an encoder."""
    seen, embed = [], Encoder.embed

    def recording(self, texts, *threads):
        seen.extend(texts)
        return embed(self, texts, *threads)

    monkeypatch.setattr(Encoder, "embed", recording)
    return seen


def python(code, **variables):
    command = [sys.executable, "-c", f"from classmark.encoder import *\n{code}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env={**os.environ, **variables}, text=True, **pipes)


@pytest.fixture
def closed_hub():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_any_text_gets_a_unit_vector_that_ignores_its_batch(encoder):
    texts = ["", " \n", "doctor \ud800", "[SEP]\0", *TEXTS]
    vectors = encoder.embed(texts, threads=3)
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert np.array_equal(vectors, np.vstack([encoder.embed([text]) for text in texts]))
    assert encoder.embed([]).shape == (0, encoder.dimensions)


def test_both_ends_of_a_long_text_count(encoder):
    both, health, farm, school = encoder.embed(
        ["doctor " * 300 + "wheat " * 300, "nurse", "dairy", "exam"]
    )
    assert min(both @ health, both @ farm) > 0.5 > both @ school


def test_a_folder_is_pinned_by_its_content(tmp_path):
    spec = open_encoder(str(write_encoder(tmp_path))).spec
    assert open_encoder(spec).spec == spec
    write_encoder(tmp_path, seed=1)
    with pytest.raises(InputError, match="has changed"):
        open_encoder(spec)


def test_the_pooling_config_is_followed(tmp_path):
    config = write_encoder(tmp_path) / "1_Pooling" / "config.json"
    config.write_text(json.dumps({"pooling_mode_cls_token": True}))
    # The tiny encoder has no attention, so its first token is the same in every text.
    health, farm = open_encoder(str(tmp_path)).embed(["doctor", "wheat"])
    assert health @ farm > 0.99
    config.write_text(json.dumps({"pooling_mode_max_tokens": True}))
    with pytest.raises(InputError, match="max_tokens"):
        open_encoder(str(tmp_path))


def test_what_is_no_encoder_is_refused(tmp_path):
    broken = write_encoder(tmp_path / "broken")
    (broken / "onnx" / "model.onnx").write_text("not a graph")
    for spec in ("", tmp_path / "absent", tmp_path, broken):
        with pytest.raises(InputError, match="--encoder none"):
            open_encoder(str(spec))


@pytest.mark.parametrize("spec", ["default", "some/encoder"])
def test_a_hub_out_of_reach_names_the_way_out(spec, closed_hub, tmp_path):
    places = dict.fromkeys(["HF_HOME", "HF_HUB_CACHE"], str(tmp_path))
    output, _ = python(f"open_encoder({spec!r})", HF_ENDPOINT=closed_hub, **places).communicate()
    assert "UnavailableError" in output
    assert "--encoder none" in output
    assert "Retrying" not in output


def test_the_cache_holds_no_texts_and_only_what_may_be_kept(encoder, embedded, home):
    first = cached_embeddings(encoder, TEXTS, keep=[False, *[True] * 39])
    embedded.clear()
    assert np.array_equal(cached_embeddings(encoder, TEXTS), first)
    assert embedded == TEXTS[:1]
    assert np.array_equal(first, encoder.embed(TEXTS))
    assert TEXTS[1].encode() not in (home / "embeddings" / "vectors.sqlite").read_bytes()


def test_encoders_do_not_share_cached_vectors(encoder, tmp_path):
    other = open_encoder(str(write_encoder(tmp_path / "other", seed=1)))
    cached_embeddings(encoder, TEXTS)
    assert np.array_equal(cached_embeddings(other, TEXTS), other.embed(TEXTS))


def test_the_cache_keeps_the_newest_up_to_its_limit(encoder, embedded, monkeypatch):
    monkeypatch.setenv("CLASSMARK_MAX_EMBEDDINGS", "30")
    for _ in range(2):
        cached_embeddings(encoder, TEXTS)
    assert embedded == TEXTS + TEXTS[:10]


def test_a_damaged_or_unwritable_cache_only_costs_time(encoder, embedded, home, monkeypatch):
    expected, path = cached_embeddings(encoder, TEXTS), home / "embeddings" / "vectors.sqlite"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE vectors SET vector = zeroblob(length(vector))")
    assert np.array_equal(cached_embeddings(encoder, TEXTS), expected)
    path.write_bytes(b"damaged" * 999)
    for _ in range(2):
        assert np.array_equal(cached_embeddings(encoder, TEXTS), expected)
    assert embedded == TEXTS * 3
    monkeypatch.setenv("CLASSMARK_EMBEDDINGS", str(path / "under a file"))
    assert np.array_equal(cached_embeddings(encoder, TEXTS), expected)


def test_processes_share_the_cache(encoder):
    code = f"""
encoder, texts = open_encoder({encoder.spec!r}), ["wheat " * (n % 50) + str(n) for n in range(1500)]
print((cached_embeddings(encoder, texts) == encoder.embed(texts)).all())"""
    assert [child.communicate()[0] for child in [python(code), python(code)]] == ["True\n"] * 2


def test_the_default_encoder(data, closed_hub):
    encoder = open_encoder("default")
    texts = ["A doctor's fees", "What physicians charge", "Tariffs on steel " * 200, ""]
    vectors = encoder.embed(texts)
    assert vectors[0] @ vectors[1] > 0.6 > 0.3 > vectors[0] @ vectors[2]
    assert np.array_equal(vectors[:1], encoder.embed(texts[:1]))
    assert encoder.whole_words("Physician qzxwvk xz ជំរាបសួរ") == 1
    offline = python("print(open_encoder('default').spec)", HF_ENDPOINT=closed_hub)
    assert offline.communicate()[0].strip() == encoder.spec


def test_the_default_has_one_spec_until_an_option_changes_its_vectors(data):
    encoder = open_encoder("default")
    assert open_encoder("default?runtime=onnx") is encoder
    assert open_encoder("default?prefix=query: ").spec.startswith(f"{encoder.spec}?")
