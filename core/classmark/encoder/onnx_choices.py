"""Chooses how ONNX Runtime runs a model: its graph, its pooling and its prefix."""

import logging
import platform
from fnmatch import fnmatchcase
from functools import cache

from classmark.encoder import configs
from classmark.encoder.onnx_encoder import (
    SENTENCE_CONFIG,
    TOKENIZER,
    TOKENIZER_CONFIG,
    pools_itself,
)
from classmark.encoder.sources import DEFAULT, Files, Source
from classmark.encoder.spec import CLS, MEAN, ONNX, OWN, Options

log = logging.getLogger(__name__)

_EARLY_GRAPHS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
_INSTALL = "install sentence-transformers and name a model that has PyTorch weights"


def choose(source: Source, given: Options) -> tuple[Files, Options]:
    """Fills in what the spec leaves open. Raises ValueError if the vectors could be wrong."""
    graph = given.graph or best_graph(source)
    if graph is None or not {graph, TOKENIZER} <= source.names:
        needed = graph or "onnx/model.onnx"
        raise ValueError(f"it needs {TOKENIZER} and {needed}. Without them, {_INSTALL}")
    files = _pin(source, graph)
    if given.pooling and given.prefix is not None:
        return files, Options(ONNX, graph, given.pooling, given.prefix)
    # An export often leaves out the files that describe the model.
    described = source if configs.pooling(source) else configs.original(source) or source
    own_prefix = configs.prefix(source) or configs.prefix(described)
    prefix = own_prefix if given.prefix is None else given.prefix
    if prefix and not given.pooling and not configs.pools_the_prefix(described):
        raise ValueError(f"it leaves its prefix out of the pooling. To run it, {_INSTALL}")
    return files, Options(ONNX, graph, given.pooling or _pooling(source, described, files), prefix)


def early_choices(source: Source) -> tuple[Files, Options] | None:
    """Returns how release 0.1.0 ran a model, or None if it could not. This must never change."""
    graph = next((name for name in _EARLY_GRAPHS if name in source.names), None)
    if graph is None or TOKENIZER not in source.names:
        return None
    config = source.config(configs.POOLING)
    flags = sorted(key for key, on in config.items() if key.startswith("pooling_mode_") and on)
    mode = "+".join(flags).removeprefix("pooling_mode_") or config.get("pooling_mode")
    if mode not in (None, "mean", "mean_tokens", "cls", "cls_token"):
        return None
    files = _pin(source, graph)
    if mode is None and source.location != DEFAULT:
        _warn_of_the_mean(source.location)
    return files, Options(ONNX, graph, CLS if mode in ("cls", "cls_token") else MEAN, "")


def best_graph(source: Source) -> str | None:
    """Prefers int8, which takes about a third of the time of float32."""
    # On x86 without VNNI, signed weights can overflow, and the graph for AVX2 has unsigned ones.
    on_arm = platform.machine().lower() in ("arm64", "aarch64")
    native = ("model_qint8_arm64",) if on_arm else ("model_quint8_avx2", "model_qint8_avx*")
    for stem in ("model_quantized", *native, "model_*int8*", "model"):
        for pattern in (f"onnx/{stem}.onnx", f"{stem}.onnx"):
            if found := [name for name in source.names if fnmatchcase(name, pattern)]:
                return min(found)
    return None


def _pin(source: Source, graph: str) -> Files:
    """A folder's hash covers these files in this order, so stored models depend on the list."""
    weights = f"{graph}_data", f"{graph}.data"  # A large graph keeps its weights in one of these.
    others = TOKENIZER, TOKENIZER_CONFIG, SENTENCE_CONFIG, configs.POOLING, *weights
    return source.pin([graph, *(name for name in others if name in source.names)])


def _pooling(source: Source, described: Source, files: Files) -> str:
    mode = MEAN if source.location == DEFAULT else configs.pooling(described)
    extra = configs.extra_modules(source) or configs.extra_modules(described)
    if mode in (MEAN, CLS) and not extra:
        return str(mode)
    if pools_itself(files.folder / files.names[0]):
        return OWN
    if extra:
        raise ValueError(f"its graph leaves out its {extra[0]} module. To run that, {_INSTALL}")
    if mode:
        raise ValueError(f"it pools by {mode}, not by the mean or CLS. To run it, {_INSTALL}")
    if configs.MODEL in source.names:
        raise ValueError(configs.UNKNOWN_POOLING)
    _warn_of_the_mean(source.location)  # A bare graph and tokenizer are documented to get it.
    return MEAN


@cache  # Training opens its encoder many times.
def _warn_of_the_mean(location: str) -> None:
    log.warning(
        "The encoder %s does not say how its tokens are pooled, so their mean is used. "
        "To train with it, add ?pooling=mean or ?pooling=cls to its name.",
        location,
    )
