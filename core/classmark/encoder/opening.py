"""Opens the encoder that a spec names, with the library that suits it.

An opened encoder's `spec` records every choice that was made for it. Reopening makes none afresh,
so a stored model gets the same vectors whatever is installed later.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from classmark.encoder import onnx_choices, torch_choices
from classmark.encoder.base import Encoder
from classmark.encoder.onnx_encoder import OnnxEncoder
from classmark.encoder.sources import DEFAULT, Files, Source, locate
from classmark.encoder.spec import ADVICE, HASHED, ONNX, SENTENCE_TRANSFORMERS, Options, join, split
from classmark.encoder.torch_encoder import TorchEncoder
from classmark.errors import ClassmarkError, InputError

log = logging.getLogger(__name__)

_CHOOSERS = {ONNX: onnx_choices.choose, SENTENCE_TRANSFORMERS: torch_choices.choose}
_PINNED = re.compile(rf"(@[0-9a-f]{{40}}|{HASHED}[0-9a-f]+)$")


def open_encoder(spec: str) -> Encoder:
    """Opens "default", a hub name with an optional @revision, a folder, or an `Encoder.spec`.

    Options may follow, as in "intfloat/e5-small-v2?prefix=query: ".
    """
    location, options = split(spec)
    location = DEFAULT if location == "default" else location
    # Release 0.1.0 pinned an encoder without options, and the default is still pinned so.
    early = options == Options() and bool(_PINNED.search(location))
    with _refusing(location):
        source = locate(location, offline_first=early)
        if early and (chosen := onnx_choices.early_choices(source)):
            return _load(chosen[0].location, *chosen)
        *preferred, last = _runtimes(source, options)
    for runtime in preferred:
        try:
            return _open(source, runtime, options)
        except InputError as error:
            log.warning("Trying %s, since %s failed: %s", last, runtime, error.__cause__ or error)
    return _open(source, last, options)


def _runtimes(source: Source, options: Options) -> list[str]:
    """Returns the libraries to try, in order."""
    if options.runtime:
        return [options.runtime]
    if not torch_choices.has_weights(source):
        return [ONNX]
    if not onnx_choices.best_graph(source):
        return [SENTENCE_TRANSFORMERS]
    return [SENTENCE_TRANSFORMERS, ONNX] if torch_choices.is_installed() else [ONNX]


def _open(source: Source, runtime: str, options: Options) -> Encoder:
    with _refusing(source.location):
        files, chosen = _CHOOSERS[runtime](source, options)
        # The default has one spec by whichever name it is opened, since saved files trust that one.
        is_default = files.location == DEFAULT and (files, chosen) == _default()
        return _load(DEFAULT if is_default else join(files.location, chosen), files, chosen)


def _default() -> tuple[Files, Options] | None:
    return onnx_choices.early_choices(locate(DEFAULT))


@lru_cache(maxsize=4)  # A model's versions share one copy.
def _load(spec: str, files: Files, options: Options) -> Encoder:
    if options.runtime == ONNX:
        return OnnxEncoder(spec, files, options)
    return TorchEncoder(spec, files, options)


@contextmanager
def _refusing(location: str) -> Iterator[None]:
    try:
        yield
    except ClassmarkError:
        raise
    except Exception as error:  # The libraries' errors share no base class.
        why = str(error).strip().rstrip(".")
        raise InputError(f"The encoder {location} cannot run: {why}. {ADVICE}") from error
