"""Finds an encoder's files, in a folder or on the Hugging Face Hub, and pins them."""

import hashlib
import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from classmark.errors import InputError, UnavailableError

DEFAULT = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"
SENTENCE_CONFIG, TOKENIZER_CONFIG = "sentence_bert_config.json", "tokenizer_config.json"
ADVICE = "Name another folder or hub model with --encoder, or train with `--encoder none`."

# The first of these is used. int8 takes about a third of the time of float32.
_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_DEFAULT_FILES = (_GRAPHS[0], TOKENIZER, TOKENIZER_CONFIG)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")
_HASHED = "@sha256:"
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Source:
    spec: str
    folder: Path
    files: tuple[str, ...]  # The graph is first.


def locate(spec: str) -> Source:
    spec = DEFAULT if spec == "default" else spec
    path, hashed, digest = spec.partition(_HASHED)
    folder = Path(os.path.expanduser(path))  # noqa: PTH111 - Path's raises for an unknown user.
    try:
        if path and folder.is_dir():
            return _in_folder(folder.resolve(), digest)
    except OSError as error:
        raise InputError(f"The encoder {path} cannot be read: {error}. {ADVICE}") from error
    if hashed or not _HUB_NAME.fullmatch(spec):
        raise InputError(f"There is no encoder folder {path!r}, nor is that a hub name. {ADVICE}")
    return _on_hub(spec)


def _needed(present: Collection[str], where: object) -> tuple[str, ...]:
    graph = next((name for name in _GRAPHS if name in present), None)
    if graph is None or TOKENIZER not in present:
        raise InputError(f"The encoder {where} needs {TOKENIZER} and onnx/model.onnx. {ADVICE}")
    weights = f"{graph}_data", f"{graph}.data"  # A large graph keeps its weights in one of these.
    others = TOKENIZER, TOKENIZER_CONFIG, SENTENCE_CONFIG, POOLING, *weights
    return graph, *(name for name in others if name in present)


def _in_folder(folder: Path, expected: str) -> Source:
    paths = (path for pattern in ("*", "*/*") for path in folder.glob(pattern))
    files = _needed({path.relative_to(folder).as_posix() for path in paths}, folder)
    content = hashlib.sha256()
    for name in files:
        with (folder / name).open("rb") as file:
            content.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    if expected and expected != content.hexdigest():
        raise InputError(
            f"The encoder in {folder} has changed since training. Restore it, or train again."
        )
    return Source(f"{folder}{_HASHED}{content.hexdigest()}", folder, files)


def _on_hub(spec: str) -> Source:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # The client reads it on import.
    try:
        pinned, files = (spec, _DEFAULT_FILES) if spec == DEFAULT else _listing(spec)
        paths = [_fetched(pinned, name) for name in files]
    except InputError:
        raise
    except Exception as error:  # The client's errors, and its transport's, share no base.
        why = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UnavailableError(f"Cannot download the encoder {spec}: {why}. {ADVICE}") from error
    return Source(pinned, paths[files.index(TOKENIZER)].parent, files)


def _listing(spec: str) -> tuple[str, tuple[str, ...]]:
    """Returns a hub model's name@commit and its files. The hub's answer is cached on disk."""
    from huggingface_hub import constants, model_info

    def record(name: str) -> Path:
        digest = hashlib.sha256(name.encode()).hexdigest()
        return Path(constants.HF_ASSETS_CACHE, "classmark", digest)

    with suppress(OSError, ValueError):
        pinned, kept = orjson.loads(record(spec).read_bytes())
        return pinned, tuple(kept)
    name, _, revision = spec.partition("@")
    info = model_info(name, revision=revision or None, timeout=_TIMEOUT_SECONDS)
    pinned = f"{name}@{info.sha}"
    files = _needed({file.rfilename for file in info.siblings or ()}, spec)
    with suppress(OSError):
        for path in map(record, (spec, pinned)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(orjson.dumps((pinned, files)))
    return pinned, files


def _fetched(pinned: str, file: str) -> Path:
    import huggingface_hub as hub

    name, _, commit = pinned.partition("@")
    if isinstance(kept := hub.try_to_load_from_cache(name, file, revision=commit), str):
        return Path(kept)
    # A download keeps retrying an unreachable hub, so first make a request that fails fast.
    hub.get_hf_file_metadata(hub.hf_hub_url(name, file, revision=commit), timeout=_TIMEOUT_SECONDS)
    return Path(hub.hf_hub_download(name, file, revision=commit))
