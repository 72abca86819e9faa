"""Reads and writes the string that names an encoder: `location?option=value&option=value`."""

import os
import re
from dataclasses import asdict, dataclass, fields
from urllib.parse import quote, unquote

from classmark.errors import InputError

ADVICE = "Name another folder or hub model with --encoder, or train with `--encoder none`."
ONNX, SENTENCE_TRANSFORMERS = "onnx", "sentence-transformers"
# `own` leaves the pooling to the model: to its graph, or to its list of modules.
MEAN, CLS, OWN = "mean", "cls", "own"
POOLINGS = MEAN, CLS, OWN
HASHED = "@sha256:"

_CHOICES = {"runtime": (ONNX, SENTENCE_TRANSFORMERS), "pooling": POOLINGS}
_PINNED_FOLDER = re.compile(rf"(.*?{HASHED}[0-9a-f]+)(?:\?(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Options:
    """How to run an encoder. None leaves a choice to the model's files."""

    runtime: str | None = None
    graph: str | None = None
    pooling: str | None = None
    prefix: str | None = None


def split(spec: str) -> tuple[str, Options]:
    """Returns a spec's location and its options. A folder's name may itself hold a `?`."""
    if pinned := _PINNED_FOLDER.fullmatch(spec):
        return pinned[1], _options(pinned[2] or "")
    marks = [at for at, character in enumerate(spec) if character == "?"]
    ends = [len(spec), *reversed(marks)]
    end = next((at for at in ends if is_folder(spec[:at])), ends[-1])
    return spec[:end], _options(spec[end + 1 :])


def join(location: str, options: Options) -> str:
    given = {name: value for name, value in asdict(options).items() if value is not None}
    query = "&".join(f"{name}={quote(value, safe='/:')}" for name, value in given.items())
    return f"{location}?{query}" if query else location


def is_folder(path: str) -> bool:
    # Path's methods raise for an unknown user, or for a name that is too long.
    return os.path.isdir(os.path.expanduser(path))  # noqa: PTH111, PTH112


def _options(query: str) -> Options:
    names = [field.name for field in fields(Options)]
    given: dict[str, str] = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = pair.partition("=")
        if name not in names or name in given or not equals:
            raise InputError(
                f"An encoder's options are {', '.join(names)}, each given once as name=value, "
                f"so {pair!r} cannot be read. Write an & inside a value as %26."
            )
        given[name] = unquote(value)
        if name in _CHOICES and given[name] not in _CHOICES[name]:
            raise InputError(f"An encoder's {name} is one of: {', '.join(_CHOICES[name])}.")
    if "graph" in given and given.setdefault("runtime", ONNX) != ONNX:
        raise InputError(f"An encoder's graph goes only with runtime={ONNX}. Leave one out.")
    return Options(**given)
