"""Runs an encoder's ONNX graph on the CPU.

Chunks are never batched. An int8 graph scales its activations by their range over the whole input,
so in a batch a text's vector would depend on the other texts.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.encoder.base import MAX_CHUNK_TOKENS, Encoder, Vectors
from classmark.encoder.sources import Files
from classmark.encoder.spec import CLS, OWN, Options
from classmark.encoder.tokenizer import Tokenizer

TOKENIZER = "tokenizer.json"
SENTENCE_CONFIG, TOKENIZER_CONFIG = "sentence_bert_config.json", "tokenizer_config.json"
# Raise this when a text's vector changes, so that cached ones are not used.
_EMBEDDING_VERSION = 1


class OnnxEncoder(Encoder):
    def __init__(self, spec: str, files: Files, options: Options) -> None:
        from importlib.metadata import version

        self.spec = spec
        self.fingerprint = f"{spec} {_EMBEDDING_VERSION} {version('onnxruntime')}"
        self._tokenizer = Tokenizer(files.folder / TOKENIZER)
        self._prefix = options.prefix or ""
        self._prefix_tokens = self._tokenizer.ids(self._prefix)
        self._room = self._room_for_text(_chunk_size(files), self._prefix)
        self._first_token = options.pooling == CLS
        self._session = _session(files.folder / str(options.graph))
        self._inputs = [put.name for put in self._session.get_inputs()]
        first_output = self._session.get_outputs()[0].name
        self._output = _pooled_output(self._session) if options.pooling == OWN else first_output
        if self._output is None:
            raise ValueError("its graph does not pool, so it needs pooling=mean or pooling=cls")
        self.dimensions = len(self._run(self._tokenizer.ids("a")))

    def _embed(self, texts: Sequence[str], threads: int) -> Vectors:
        vectors = np.empty((len(texts), self.dimensions), np.float32)

        def fill(row: int) -> None:
            vectors[row] = self._vector(texts[row])

        if threads == 1:
            for row in range(len(texts)):
                fill(row)
            return vectors
        with ThreadPoolExecutor(threads, "encoder") as pool:
            for first in range(0, len(texts), 1024):  # Bounds the futures that are waiting.
                list(pool.map(fill, range(len(texts))[first : first + 1024]))
        return vectors

    def _vector(self, text: str) -> NDArray[np.float64]:
        """Embeds a text in equal chunks, each after the prefix, and normalises their sum."""
        # They are tokenised together, since the prefix's end can change the text's first token.
        joined = self._tokenizer.ids(self._prefix + text)
        pairs = zip(self._prefix_tokens, joined, strict=False)
        lead = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        tokens = joined[len(lead) :]
        count = -(-len(tokens) // self._room) or 1
        total = np.zeros(self.dimensions)
        for chunk in range(count):
            first, end = len(tokens) * chunk // count, len(tokens) * (chunk + 1) // count
            total += self._run(lead + tokens[first:end])
        return total / (np.linalg.norm(total) or 1.0)

    def _run(self, tokens: list[int]) -> Vectors:
        framed = self._tokenizer.opening + tokens + self._tokenizer.closing
        ids = np.array([framed or self._tokenizer.ids(".")], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = self._session.run([self._output], {name: given[name] for name in self._inputs})
        states = outputs[0][0]
        if states.ndim == 2:  # Otherwise the graph has pooled them itself.
            states = states[0] if self._first_token else states.mean(axis=0)
        return np.asarray(states, np.float32)


def pools_itself(graph: Path) -> bool:
    """Whether a graph gives one vector for a whole text."""
    return _pooled_output(_session(graph)) is not None


def _pooled_output(session: Any) -> str | None:
    outputs = session.get_outputs()
    if any(output.name == "sentence_embedding" for output in outputs):
        return "sentence_embedding"
    first = outputs[0]
    return first.name if len(first.shape) == 2 and first.name != "logits" else None


def _chunk_size(files: Files) -> int:
    def setting(file: str, name: str) -> Any:
        return file in files.names and orjson.loads((files.folder / file).read_bytes()).get(name)

    trained = setting(SENTENCE_CONFIG, "max_seq_length")
    possible = setting(TOKENIZER_CONFIG, "model_max_length")
    return int(min(limit for limit in (trained, possible, MAX_CHUNK_TOKENS) if limit))


def _session(graph: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read on import.
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # The caller's thread does all the work, so that no idle thread pool burns CPU.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
