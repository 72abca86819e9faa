"""An altered model is refused as damaged, or else it answers in valid JSON."""

import io
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import orjson
from hypothesis import strategies as st

from classmark.artifacts.artifact import MANIFEST, read_artifact
from classmark.errors import ArtifactError
from classmark.kinds import KINDS
from classmark.model import Model, Options
from fuzz.samples import TEXTS, resealed, store

MODELS = Path(os.environ["FUZZ_FOLDER"], "models")
NUMBERS = [0, 1, -1, 2, 3, 100, -100, 1e-30, 1e6, 1e9, -1e9, 1e19, 3e38, -3e38, 1e300, np.nan]
VALUES = [None, "", "farm", "health", "labels", "value", *KINDS, 0, -1, 2**62, 0.5, [], {}, [[]]]
FIELDS = ["labels", "labels", "chosen", "chosen", "kind", "task", "settings", "format", "name"]
RESHAPES = {
    "empty": lambda array: array[:0],
    "no columns": lambda array: array[..., :0],
    "one row": lambda array: array[:1],
    "shorter": lambda array: array[1:],
    "doubled": lambda array: np.concatenate((array, array)),
    "reversed": lambda array: array[::-1],
    "transposed": np.transpose,
    "by columns": np.asfortranarray,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "floats": lambda array: array.astype(np.float32),
    "flat": np.ravel,
}

places = st.integers(0, 255)
changes = st.one_of(
    st.tuples(st.just("fill"), places, st.sampled_from(NUMBERS), st.sampled_from([1, 2, 7, 9999])),
    st.tuples(st.just("reshape"), places, st.sampled_from(list(RESHAPES))),
    st.tuples(st.just("bytes"), places, st.integers(0, 140), st.binary(max_size=3)),
    st.tuples(st.just("drop"), places),
    st.tuples(
        st.just("field"),
        st.sampled_from(FIELDS),
        st.lists(places, max_size=2),
        st.sampled_from([..., *VALUES]),
    ),
)
names = st.sampled_from(sorted(path.parent.name for path in MODELS.glob(f"*/{MANIFEST}")))
cases = st.tuples(names, st.lists(changes, min_size=1, max_size=3))


@cache
def _files(name):
    return {path.name: path.read_bytes() for path in sorted((MODELS / name).iterdir())}


def _set(holder, key, path, value):
    """Replaces what lies down the path. `...` deletes it."""
    if path and holder[key] and isinstance(inner := holder[key], dict | list):
        keys = list(inner) if isinstance(inner, dict) else range(len(inner))
        _set(inner, keys[path[0] % len(keys)], path[1:], value)
    elif value is ...:
        del holder[key]
    else:
        holder[key] = value


def _altered(data, how, *details):
    if how == "bytes":
        at, new = details
        return data[:at] + new + data[at + len(new) :] if new else data[:at]
    array, buffer = np.load(io.BytesIO(data)), io.BytesIO()
    if how == "fill":
        array.flat[:: details[1]] = np.array(details[0]).astype(array.dtype)
    np.save(buffer, RESHAPES[details[0]](array) if how == "reshape" else array)
    return buffer.getvalue()


def _alter(name, changes):
    files = dict(_files(name))
    fields = orjson.loads(files[MANIFEST])
    for how, place, *details in changes:
        # An earlier change may have left nothing for this one to work on.
        with suppress(Exception), np.errstate(all="ignore"):
            if how == "field":
                _set(fields, place, *details)
                continue
            arrays = [name for name in files if name.endswith(".npy")]
            data = files.pop(chosen := arrays[place % len(arrays)])
            if how != "drop":
                files[chosen] = _altered(data, how, *details)
    return resealed(files, fields)


def check(case):
    with tempfile.TemporaryDirectory() as folder, suppress(ArtifactError):
        model = Model(read_artifact(store(_alter(*case), Path(folder))))
        for options in (Options(), Options(9, True), Options(1, True, model.labels[-1], 2, 0.9)):
            assert len(orjson.loads(model.answer(TEXTS, options)[0])) == len(TEXTS)
