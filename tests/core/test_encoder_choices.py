"""How a spec and a model's files decide the runtime, the graph, the pooling and the prefix."""

import hashlib
import json
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from classmark.encoder import open_encoder, torch_choices
from classmark.errors import InputError
from tests.encoders import DIMENSIONS, tiny_encoder, write_encoder

TEXTS = ["doctor", "wheat exam"]
POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
COMMIT = "c" * 40


@pytest.fixture
def folder(tmp_path):
    return write_encoder(tmp_path / "encoder")


def write(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(content))


def write_modules(folder, *names, package="sentence_transformers.models"):
    paths = ["", *(f"{at}_{name}" for at, name in enumerate(names[1:], 1))]
    listed = zip(paths, names, strict=True)
    write(folder, "modules.json", [{"path": p, "type": f"{package}.{name}"} for p, name in listed])


def as_export(folder, **config):
    """Leaves what an ONNX export holds: a model's config, and nothing on its pooling."""
    (folder / POOLING).unlink()
    write(folder, "config.json", config)


def vectors(spec, texts=TEXTS):
    return open_encoder(str(spec)).embed(texts)


def pooling_of(spec):
    """The tiny encoder has no attention, so its first token is the same in every text."""
    health, farm = vectors(spec)
    return "cls" if health @ farm > 0.99 else "mean"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves each folder in `hub.models` from the client's cache, and notes who was listed."""
    hub = SimpleNamespace(models={}, listed=[])

    def model_info(name, **_):
        hub.listed.append(name)
        root = hub.models[name]
        files = [SimpleNamespace(rfilename=str(path.relative_to(root))) for path in root.rglob("*")]
        return SimpleNamespace(sha=COMMIT, siblings=files)

    def cached(name, file, revision):
        return str(hub.models[name] / file)

    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", tmp_path / "assets")
    return hub


def test_unknown_pooling_is_refused_until_it_is_named(folder):
    as_export(folder)
    with pytest.raises(InputError, match=r"\?pooling=mean or \?pooling=cls"):
        open_encoder(str(folder))
    assert [pooling_of(f"{folder}?pooling={mode}") for mode in ("cls", "mean")] == ["cls", "mean"]


def test_a_bare_graph_and_tokenizer_get_the_mean_with_a_warning(folder, caplog):
    (folder / POOLING).unlink()
    assert pooling_of(folder) == "mean"
    assert "?pooling=cls" in caplog.text


def test_an_export_follows_its_original_and_then_needs_it_no_more(folder, hub, tmp_path):
    as_export(folder, _name_or_path="maker/original")
    with pytest.raises(InputError, match=r"\?pooling=cls"):
        open_encoder(str(folder))
    original = hub.models["maker/original"] = tmp_path / "original"
    write(original, POOLING, {"pooling_mode_cls_token": True})
    write(original, PROMPTS, {"prompts": {"classification": "exam "}})
    spec = open_encoder(str(folder)).spec
    hub.models.clear()
    assert spec.endswith("prefix=exam%20")
    assert pooling_of(spec) == "cls"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda f: write_modules(f, "Transformer", "Pooling", "Dense"), "Dense module"),
        (lambda f: write(f, POOLING, {"pooling_mode": "lasttoken"}), "lasttoken"),
        (lambda f: write(f, POOLING, {"pooling_mode": ["mean", "max"]}), r"mean\+max"),
        (lambda f: write(f, POOLING, {"pooling_mode": "mean", "include_prompt": False}), "prefix"),
    ],
)
def test_what_a_graph_cannot_pool_rightly_is_refused(folder, change, reason):
    change(folder)
    with pytest.raises(InputError, match=f"{reason}.*install sentence-transformers"):
        open_encoder(f"{folder}?prefix=exam ")


def test_a_graph_that_pools_itself_is_trusted_with_its_modules(folder):
    with pytest.raises(InputError, match="does not pool"):
        open_encoder(f"{folder}?pooling=own")
    model = onnx.load(folder / "onnx" / "model.onnx")
    name = "sentence_embedding"
    model.graph.node.append(helper.make_node("ReduceMean", ["states"], ["m"], axes=[1], keepdims=0))
    model.graph.node.append(helper.make_node("Neg", ["m"], [name]))
    output = helper.make_tensor_value_info(name, TensorProto.FLOAT, ["texts", DIMENSIONS])
    model.graph.output.append(output)
    onnx.save(model, folder / "onnx" / "model.onnx")
    write_modules(folder, "Transformer", "Pooling", "Dense")
    assert np.allclose(vectors(folder), -vectors(tiny_encoder()), atol=1e-6)


@pytest.mark.parametrize(
    ("config", "prefix"),
    [
        ({"prompts": {"query": "exam ", "document": "nurse "}}, "exam "),
        ({"prompts": {"query": "exam ", "document": ""}}, ""),
        ({"prompts": {"own": "exam "}, "default_prompt_name": "own"}, "exam "),
        (
            {"prompts": {"Classification": "nurse ", "a": "exam "}, "default_prompt_name": "a"},
            "nurse ",
        ),
    ],
)
def test_the_prefix_comes_from_the_config_unless_one_is_given(folder, config, prefix):
    write(folder, PROMPTS, config)
    for options, expected in [("", prefix), ("?prefix=dairy ", "dairy "), ("?prefix=", "")]:
        bare = vectors(tiny_encoder(), [expected + text for text in TEXTS])
        assert np.array_equal(vectors(f"{folder}{options}"), bare)


def test_each_chunk_of_a_long_text_gets_the_prefix(folder):
    long = vectors(f"{folder}?prefix={'nurse ' * 20}", ["wheat " * 120])
    assert np.allclose(long, vectors(folder, ["nurse " * 20 + "wheat " * 40]), atol=1e-6)
    with pytest.raises(InputError, match="prefix has 40 tokens"):
        open_encoder(f"{folder}?prefix={'nurse ' * 40}")


def test_a_spec_survives_odd_names_and_keeps_prefixes_apart(tmp_path):
    folder = write_encoder(tmp_path / "what?prefix=this")
    plain, odd = open_encoder(str(folder)), open_encoder(f"{folder}?prefix=C++ %26 é? a=\n")
    assert open_encoder(odd.spec) is odd
    assert odd.spec.endswith("prefix=C%2B%2B%20%26%20%C3%A9%3F%20a%3D%0A")
    assert plain.fingerprint != odd.fingerprint


@pytest.mark.parametrize(
    "options",
    [
        "prefx=a",
        "prefix",
        "prefix=a&prefix=b",
        "pooling=max",
        "runtime=torch",
        "graph=../other.onnx",
        "graph=onnx/model.onnx&runtime=sentence-transformers",
    ],
)
def test_a_bad_option_is_refused(folder, options):
    with pytest.raises(InputError):
        open_encoder(f"{folder}?{options}")


@pytest.mark.parametrize(
    ("machine", "graph"), [("x86_64", "model_quint8_avx2"), ("aarch64", "model_qint8_arm64")]
)
def test_the_processors_int8_graph_is_chosen_and_kept(folder, monkeypatch, machine, graph):
    graphs = folder / "onnx"
    for name in ("model_qint8_arm64", "model_qint8_avx512", "model_quint8_avx2", "model_O4"):
        (graphs / f"{name}.onnx").write_bytes((graphs / "model.onnx").read_bytes())
    monkeypatch.setattr("platform.machine", lambda: machine)
    spec = open_encoder(str(folder)).spec
    assert f"graph=onnx/{graph}.onnx" in spec
    (graphs / "model_quantized.onnx").write_text("added later")
    assert open_encoder(spec).spec == spec


def test_a_lone_qint8_graph_is_found(folder):
    (folder / "onnx" / "model.onnx").rename(folder / "onnx" / "model_qint8_arm64.onnx")
    assert np.array_equal(vectors(folder), vectors(tiny_encoder()))


def add_what_is_now_heeded(folder):
    as_export(folder)
    write_modules(folder, "Transformer", "Pooling", "Dense")
    write(folder, PROMPTS, {"prompts": {"classification": "exam "}})
    for name in ("onnx/model_qint8_avx512.onnx", "model.safetensors"):
        (folder / name).write_text("not to be read")


def test_a_folder_that_the_first_release_pinned_runs_as_it_did(folder, monkeypatch):
    add_what_is_now_heeded(folder)
    monkeypatch.setattr(torch_choices, "is_installed", lambda: True)
    content = hashlib.sha256()
    for name in ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"):
        content.update(name.encode() + hashlib.sha256((folder / name).read_bytes()).digest())
    spec = f"{folder}@sha256:{content.hexdigest()}"
    assert open_encoder(spec).spec == spec
    assert np.array_equal(vectors(spec), vectors(tiny_encoder()))


def test_a_hub_model_that_the_first_release_pinned_opens_offline(folder, hub, tmp_path):
    add_what_is_now_heeded(folder)
    hub.models["maker/model"], spec = folder, f"maker/model@{COMMIT}"
    files = ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"]
    write(tmp_path / "assets/classmark", hashlib.sha256(spec.encode()).hexdigest(), [spec, files])
    assert open_encoder(spec).spec == spec
    assert np.array_equal(vectors(spec), vectors(tiny_encoder()))
    assert not hub.listed


def test_a_hub_model_is_listed_once(folder, hub):
    hub.models["maker/model"] = folder
    encoder = open_encoder("maker/model")
    assert encoder.spec.startswith(f"maker/model@{COMMIT}?runtime=onnx&")
    assert open_encoder(encoder.spec) is open_encoder("maker/model") is encoder
    assert hub.listed == ["maker/model"]


def test_without_the_library_its_models_say_how_to_get_it(folder, monkeypatch):
    monkeypatch.setattr(torch_choices, "is_installed", lambda: False)
    (folder / "model.safetensors").touch()
    assert "runtime=onnx" in open_encoder(str(folder)).spec
    with pytest.raises(InputError, match="pip install"):
        open_encoder(f"{folder}?runtime=sentence-transformers")
    (folder / "onnx" / "model.onnx").unlink()
    with pytest.raises(InputError, match="pip install"):
        open_encoder(str(folder))


def test_a_model_with_code_of_its_own_falls_back_on_its_graph(folder, monkeypatch, caplog):
    monkeypatch.setattr(torch_choices, "is_installed", lambda: True)
    (folder / "model.safetensors").touch()
    write_modules(folder, "Transformer", "Pooling", package="custom")
    assert "runtime=onnx" in open_encoder(str(folder)).spec
    assert "code of its own" in caplog.text


@pytest.mark.parametrize("content", ["not JSON", "[1]", '{"a": 1}'])
def test_a_damaged_config_is_refused(folder, content):
    (folder / "modules.json").write_text(content)
    with pytest.raises(InputError, match="--encoder none"):
        open_encoder(str(folder))
