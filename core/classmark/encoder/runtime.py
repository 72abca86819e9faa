"""Embeds texts as unit vectors.

Chunks are never batched. An int8 graph scales its activations by their range over the whole input,
so in a batch a text's vector would depend on the other texts.
"""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.encoder import sources
from classmark.encoder.sources import ADVICE, Source
from classmark.errors import InputError
from classmark.system import cpus

Vectors = NDArray[np.float32]

_MAX_CHUNK_TOKENS = 256
_MIN_TEXTS_FOR_THREADS = 16
_SURROGATE = re.compile("[\ud800-\udfff]")
# A vocabulary holds most pairs of letters, so shorter words prove nothing.
_WORD = re.compile(r"\b[^\W\d_]{3,}\b")
# Raise this when a text's vector changes, so that cached ones are not used.
_EMBEDDING_VERSION = 1


def _config(source: Source, name: str) -> dict[str, Any]:
    return orjson.loads((source.folder / name).read_bytes()) if name in source.files else {}


def _pools_first_token(source: Source) -> bool:
    config = _config(source, sources.POOLING)
    modes = {key for key, on in config.items() if key.startswith("pooling_mode_") and on}
    mode = "+".join(sorted(modes)).removeprefix("pooling_mode_") or config.get("pooling_mode")
    if mode not in (None, "mean", "mean_tokens", "cls", "cls_token"):
        raise ValueError(f"it pools by {mode}, and only mean and CLS pooling are supported")
    return mode in ("cls", "cls_token")


def _chunk_size(source: Source) -> int:
    trained = _config(source, sources.SENTENCE_CONFIG).get("max_seq_length")
    possible = _config(source, sources.TOKENIZER_CONFIG).get("model_max_length")
    return int(min(limit for limit in (trained, possible, _MAX_CHUNK_TOKENS) if limit))


def _session(source: Source) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read on import.
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # The caller's thread does all the work, so that no idle thread pool burns CPU.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    graph = str(source.folder / source.files[0])
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Encoder:
    """A sentence encoder, immutable and thread-safe. `open_encoder(spec)` reopens the same one."""

    def __init__(self, source: Source) -> None:
        from importlib.metadata import version

        from tokenizers import Tokenizer

        self.spec = source.spec
        self.fingerprint = f"{self.spec} {_EMBEDDING_VERSION} {version('onnxruntime')}"
        tokenizer = Tokenizer.from_file(source.folder / sources.TOKENIZER)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        bare, framed = self._tokens("a"), self._tokenizer.encode("a").ids
        start = framed.index(bare[0])
        self._opening, self._closing = framed[:start], framed[start + len(bare) :]
        self._room = _chunk_size(source) - len(self._opening) - len(self._closing)
        self._first_token = _pools_first_token(source)
        self._session = _session(source)
        self._inputs = [put.name for put in self._session.get_inputs()]
        self._outputs = [self._session.get_outputs()[0].name]
        self.dimensions = len(self._run(bare))

    def embed(self, texts: Sequence[str], threads: int | None = None) -> Vectors:
        """Returns a unit vector for each text. By default, a large batch uses every processor."""
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        threads = threads or (cpus.available() if len(texts) >= _MIN_TEXTS_FOR_THREADS else 1)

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

    def whole_words(self, text: str) -> int:
        """How many of a text's distinct words are single entries of the vocabulary."""
        # Decoding drops the token for an unknown word, which is a special one.
        pieces = map(self._tokens, set(_WORD.findall(text)))
        return sum(len(ids) == 1 and bool(self._tokenizer.decode(ids)) for ids in pieces)

    def _tokens(self, text: str) -> list[int]:
        """Tokenises a text, collapsing whitespace and treating a literal [SEP] as ordinary text."""
        plain = " ".join(_SURROGATE.sub("\ufffd", text).split())
        found = self._tokenizer.encode(plain, add_special_tokens=False, encode_special_tokens=True)
        return found.ids

    def _vector(self, text: str) -> NDArray[np.float64]:
        """Embeds a text in equal chunks that fit the model, and normalises their sum."""
        tokens = self._tokens(text)
        count = -(-len(tokens) // self._room) or 1
        total = np.zeros(self.dimensions)
        for chunk in range(count):
            first, end = len(tokens) * chunk // count, len(tokens) * (chunk + 1) // count
            total += self._run(tokens[first:end])
        return total / (np.linalg.norm(total) or 1.0)

    def _run(self, tokens: list[int]) -> Vectors:
        ids = np.array([self._opening + tokens + self._closing or self._tokens(".")], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = self._session.run(self._outputs, {name: given[name] for name in self._inputs})
        states = outputs[0][0]
        if states.ndim == 2:  # Otherwise the graph has pooled them itself.
            states = states[0] if self._first_token else states.mean(axis=0)
        return np.asarray(states, np.float32)


@lru_cache(maxsize=4)  # A model's versions share one copy.
def _load(source: Source) -> Encoder:
    try:
        return Encoder(source)
    except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no base class.
        raise InputError(f"The encoder in {source.folder} cannot run: {error}. {ADVICE}") from error


def open_encoder(spec: str) -> Encoder:
    """Opens "default", a hub name with an optional @revision, a folder, or an `Encoder.spec`."""
    return _load(sources.locate(spec))
