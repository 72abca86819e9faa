"""Runs an encoder with sentence-transformers, on a GPU if there is one.

Texts are batched, so a text's vector can differ in its last digits from one batch to another.
"""

import shutil
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import numpy as np

from classmark.encoder.base import MAX_CHUNK_TOKENS, Encoder, Vectors
from classmark.encoder.sources import Files
from classmark.encoder.spec import OWN, Options
from classmark.encoder.tokenizer import Tokenizer, plain

# Raise this when a text's vector changes, so that cached ones are not used.
_EMBEDDING_VERSION = 1
_LIBRARIES = "sentence-transformers", "transformers", "torch"
# The library's tokenizer is not thread-safe, and PyTorch's count of threads is the process's.
_ONE_CALL_AT_A_TIME = Lock()


class TorchEncoder(Encoder):
    def __init__(self, spec: str, files: Files, options: Options) -> None:
        with TemporaryDirectory(prefix="classmark-encoder-") as scratch:
            self._model = _load(_linked(files, Path(scratch, "model")), str(options.pooling))
            self._tokenizer = _tokenizer(self._model, Path(scratch, "tokenizer.json"))
        self.spec = spec
        versions = " ".join(map(version, _LIBRARIES))
        self.fingerprint = f"{spec} {_EMBEDDING_VERSION} {versions} {self._model.device.type}"
        self._prefix = options.prefix or ""
        chunk_tokens = int(min(self._model.max_seq_length or MAX_CHUNK_TOKENS, MAX_CHUNK_TOKENS))
        self._room = self._room_for_text(chunk_tokens, self._prefix)
        self.dimensions = self._run(["a"], threads=1).shape[1]

    def _embed(self, texts: Sequence[str], threads: int) -> Vectors:
        """Embeds each text in chunks that fit the model, and normalises their sum."""
        chunks = [list(self._chunks(plain(text))) for text in texts]
        totals = np.zeros((len(texts), self.dimensions))
        if chunks:
            rows = np.repeat(np.arange(len(texts)), [len(own) for own in chunks])
            np.add.at(totals, rows, self._run([chunk for own in chunks for chunk in own], threads))
        lengths = np.linalg.norm(totals, axis=1, keepdims=True)
        return np.asarray(totals / np.where(lengths > 0, lengths, 1), np.float32)

    def _chunks(self, text: str) -> Iterator[str]:
        """Splits a text into parts of about equal length, until each fits."""
        count = -(-len(self._tokenizer.ids(text)) // self._room)
        if count <= 1 or len(text) == 1:
            yield text
            return
        # Cuts fall between words, unless the text has too few spaces for that.
        words = text.split(" ")
        units, joint = (words, " ") if len(words) >= count else (list(text), "")
        for part in range(count):
            first, end = len(units) * part // count, len(units) * (part + 1) // count
            yield from self._chunks(joint.join(units[first:end]))

    def _run(self, chunks: list[str], threads: int) -> Vectors:
        torch = import_module("torch")
        # A model that also reads images would open a text that is an image's address.
        only_text = list(self._model.modalities) == ["text"]
        inputs = chunks if only_text else [{"text": chunk} for chunk in chunks]
        with _ONE_CALL_AT_A_TIME:
            before = torch.get_num_threads()
            torch.set_num_threads(threads)
            try:
                vectors = self._model.encode(inputs, prompt=self._prefix, show_progress_bar=False)
            finally:
                torch.set_num_threads(before)
        return np.asarray(vectors, np.float32)


def _linked(files: Files, folder: Path) -> Path:
    """Fills a folder with the pinned files alone, so that the library finds no code or others."""
    for name in files.names:
        link = folder / name
        link.parent.mkdir(parents=True, exist_ok=True)
        try:
            link.symlink_to((files.folder / name).resolve())
        except OSError:  # Windows lets few users make links.
            shutil.copyfile(files.folder / name, link)
    return folder


def _load(folder: Path, pooling: str) -> Any:
    """The library picks the device. Weights are float32, so that devices agree on a vector."""
    library = import_module("sentence_transformers")
    if pooling != OWN:
        (folder / "modules.json").unlink(missing_ok=True)
    model = library.SentenceTransformer(str(folder), trust_remote_code=False, local_files_only=True)
    if pooling != OWN:
        modules = import_module("sentence_transformers.sentence_transformer.modules")
        pool = modules.Pooling(model[0].get_embedding_dimension(), pooling)
        model = library.SentenceTransformer(modules=[model[0], pool])
    return model.float().eval()


def _tokenizer(model: Any, file: Path) -> Tokenizer:
    """Copies the model's tokenizer, to count tokens and look up words from any thread."""
    own = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
    if not hasattr(own, "to_str"):
        raise ValueError("its tokenizer is not one of the tokenizers library")
    file.write_text(own.to_str(), encoding="utf-8")
    return Tokenizer(file)
