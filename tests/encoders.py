"""A tiny sentence encoder, built on the fly, and an accurate model that uses it."""

import atexit
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from classmark.artifacts.artifact import Artifact
from classmark.encoder import open_encoder
from tests import models as trained
from tests.samples import FILLER, TOPICS

# Words of each topic that the encoder knows, and that no sample text has.
UNSEEN = {"health": "physician", "school": "pupil", "farm": "plough"}
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
DIMENSIONS, LONGEST = 16, 64


def _word_vectors(seed):
    """Each topic's words lie around an axis of their own."""
    rng = np.random.default_rng(seed)
    vectors = {word: rng.normal(0, 0.1, DIMENSIONS) for word in [*SPECIAL, *FILLER.split()]}
    for axis, (topic, words) in zip(np.eye(DIMENSIONS), TOPICS.items(), strict=False):
        for word in [topic, *words.split(), UNSEEN[topic]]:
            vectors[word] = axis + rng.normal(0, 0.1, DIMENSIONS)
    return vectors


def _graph(table):
    """As in a real int8 encoder, there are only so many positions, and the scale is dynamic."""
    node, ids = helper.make_node, ["texts", "tokens"]
    nodes = [
        node("Gather", ["table", "input_ids"], ["words"]),
        node("CumSum", ["attention_mask", "one"], ["places"], exclusive=1),
        node("Gather", ["positions", "places"], ["offsets"]),
        node("Add", ["words", "offsets"], ["exact"]),
        node("DynamicQuantizeLinear", ["exact"], ["bytes", "scale", "zero"]),
        node("DequantizeLinear", ["bytes", "scale", "zero"], ["states"]),
    ]
    constants = {
        "table": table.astype(np.float32),
        "positions": np.zeros((LONGEST, DIMENSIONS), np.float32),
        "one": np.array(1, np.int64),
    }
    value = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "tiny",
        [value(name, TensorProto.INT64, ids) for name in ("input_ids", "attention_mask")],
        [value("states", TensorProto.FLOAT, [*ids, DIMENSIONS])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def write_encoder(folder, seed=0):
    vectors = _word_vectors(seed)
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    onnx.save(_graph(np.array(list(vectors.values()))), folder / "onnx" / "model.onnx")
    tokenizer = Tokenizer(models.WordPiece({word: at for at, word in enumerate(vectors)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        [{"ids": [2]}, {"seq": "A"}, {"ids": [3]}]
    )
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.save(folder / "tokenizer.json")
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": LONGEST}))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode": "mean"}))
    return folder


@cache
def tiny_encoder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="tiny-encoder-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return write_encoder(folder)


def with_encoder(artifact, folder=None):
    """A linear artifact of the sample topics, with each label also weighing its topic's vector."""
    encoder = open_encoder(str(folder or tiny_encoder()))
    topics = [label.label.split("-")[0] for label in artifact.manifest.labels]
    arrays = {**artifact.arrays, "encoder_weights": encoder.embed(topics).T.copy()}
    return Artifact(artifact.manifest, arrays).amended(kind="accurate", encoder=encoder.spec)


@cache
def accurate_flat():
    return with_encoder(trained.flat())


@cache
def accurate_tree():
    return with_encoder(trained.tree())
