"""One nonlinear layer on the n-grams' coordinates: a kernel machine, or a network.

    scores = direct + head @ f(x @ layer + layer_bias),  x = coordinates / |coordinates|

`direct` and the coordinates are both linear in the text. An explanation draws each unit's f as
the straight line from the empty text to this one (DeepLIFT's rescale rule), so the score splits
exactly.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked
from classmark.errors import ArtifactError, InputError
from classmark.kernels.tree import calibrate
from classmark.kinds.base import Additions, Attributions, Columns, Reading, Scores, tree_of
from classmark.kinds.linear import Projector
from classmark.kinds.reader import Reader
from classmark.labels import LabelSet
from classmark.tasks import MAX_VALUE

EXPONENTIAL, RECTIFIER = range(2)
_ACTIVATIONS: dict[int, Any] = {EXPONENTIAL: np.exp, RECTIFIER: lambda x: np.maximum(x, 0)}


class Kernel(Reader):
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        self.layer = checked(arrays, "layer", np.float32, None, None)
        inputs, units = self.layer.shape
        self.layer_bias = checked(arrays, "layer_bias", np.float32, units)
        self.head = checked(arrays, "head", np.float64, len(labels), units)
        activation = checked(arrays, "activation", np.int64, 1).item()
        if activation not in _ACTIVATIONS:
            raise ArtifactError("activation.npy is damaged: it names no function.")
        self.activate = _ACTIVATIONS[activation]
        self.labels = labels
        self.projector = Projector(arrays, len(labels) + inputs)
        self.tree = tree_of(arrays, labels)

    def read(self, texts: Sequence[str]) -> "_Pass":
        return _Pass(self, texts)


class _Pass(Reading):
    """Multiplies row by row, since a matrix product's rounding depends on the batch's size."""

    margins: Scores

    def __init__(self, model: Kernel, texts: Sequence[str]) -> None:
        self._model, self._texts = model, texts
        found, tallies = model.projector.project(texts)
        direct, coordinates = found[:, : len(model.labels)], found[:, len(model.labels) :]
        self._lengths = np.sqrt(np.vecdot(coordinates, coordinates)).clip(1e-12)[:, None]
        self._inputs = np.vecmat(coordinates / self._lengths, model.layer)
        self._outputs = model.activate(self._inputs + model.layer_bias).astype(np.float64)
        margins = (direct + np.matvec(model.head, self._outputs)).astype(np.float32)
        self.margins = Scores(margins, tallies)
        self.scores = Scores(calibrate(margins, self.margins.tallies, model.tree), tallies)

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        model = self._model
        paths = model.labels.path_table[nodes]
        along = (paths[:, :, None] == np.arange(len(model.labels))).any(axis=1).astype(np.float64)
        heads = np.vecmat(along, model.head)
        empty = model.activate(model.layer_bias)
        rises = self._outputs - empty
        slopes = np.divide(rises, self._inputs, out=np.zeros_like(rises), where=self._inputs != 0)
        pulls = np.matvec(model.layer, (heads * slopes).astype(np.float32)) / self._lengths
        found = model.projector.attribute(self._texts, np.hstack([along, pulls]), most)
        found.totals[:, 0] += np.vecdot(heads, empty)
        return found


def number(cell: object) -> float | None:
    """A value that a model can learn, or None."""
    with suppress(ValueError, TypeError):
        value = float(str(cell).replace("\N{MINUS SIGN}", "-"))
        if math.isfinite(value) and abs(value) <= MAX_VALUE:
            return value
    return None


class Regression(Kernel):
    """Predicts a number: its only margin. Feedback stores {the value's name: a number}."""

    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        super().__init__(arrays, labels)
        self.error = checked(arrays, "error", np.float64, 1).item()

    def read(self, texts: Sequence[str]) -> "_Values":
        return _Values(self, texts)

    def spell(self, text: str, answer: Any) -> str:
        name = self.labels.ids[0]
        with suppress(orjson.JSONDecodeError, TypeError, KeyError):
            answer = orjson.loads(answer)[name]
        if (value := number(answer)) is None:
            raise InputError(f"The value must be a number within {MAX_VALUE:,.0f} of 0.")
        return orjson.dumps({name: value}).decode()


class _Values(_Pass):
    _model: Regression

    def _values(self) -> list[float | None]:
        values = self.margins.probabilities[:, 0].astype(np.float64).round(6).tolist()
        return [x if known else None for x, known in zip(values, self.scores.known, strict=True)]

    def extras(self) -> Additions:
        unlabelled: dict[str, Any] = {"label": None, "name": None, "probability": None, "top": []}
        return [{**unlabelled, "value": value} for value in self._values()]

    def columns(self, usual: Columns) -> Columns:
        return {"predicted_value": self._values(), "review": usual["review"]}

    def answers(self) -> list[str]:
        return list(map(str, self._values()))

    def agrees(self, answers: Sequence[str]) -> NDArray[np.bool_]:
        """A value agrees if it is within the model's held-out error."""
        given = [orjson.loads(self._model.spell("", answer)).popitem()[1] for answer in answers]
        near = np.abs(self.margins.probabilities[:, 0] - given) <= self._model.error
        return np.asarray(near & self.scores.known)
