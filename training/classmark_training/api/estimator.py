"""classmark as a scikit-learn classifier of texts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from classmark.errors import InputError
from classmark.interop.columns import as_column, as_text_list
from classmark.sheets.cells import as_code, as_text
from classmark_training.api.verbs import train


class FitError(InputError, ValueError):
    """Data or a parameter that `fit` cannot use. scikit-learn expects a ValueError."""


@dataclass(kw_only=True, repr=False, eq=False)
class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Gives each text one label. The parameters are the options of `classmark.train`.

    `X` is a column of texts. In `y`, None, NaN or "" leaves a text unlabelled. After `fit`,
    `classes_` holds the labels in the caller's own type, and `model_` the classmark model.
    """

    codebook: Any = None
    method: str = "auto"
    encoder: str | Path = "default"
    tier: str = "fast"
    loss: str = "svm"
    seed: int = 0
    max_features: int | None = None
    learner: str = "linear"
    lexicon: str | Path | Sequence[str | Path] | None = None
    positive: str | None = None
    vectors: str | Path | None = None
    words: str | Sequence[str] | None = None
    projection: str | None = None
    dimensions: int | None = None
    skewed: bool = False
    keep_rows: bool = True
    scheduler: str | None = None
    description: str | None = None
    credit: str | None = None
    licence: str | None = None
    limits: str | Sequence[str] | None = None

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """Trains on the texts `X`, and on any `unlabelled` ones."""
        try:
            labels = _one_label_each(y)
            own = {code: label for label in labels if (code := _code(label))}
            if len(own) == 1 and self.codebook is None and self.lexicon is None:
                raise InputError("`y` has only one class, and training needs at least two.")
            model = train(
                as_text_list(as_column(X, "X"), "X"), labels, unlabelled, **self._changed()
            )
        except InputError as error:
            message = str(error).replace("`texts`", "`X`").replace("`labels`", "`y`")
            raise FitError(message) from None
        # A codebook or a lexicon may bring labels that `y` lacks.
        kind = type(next(iter(own.values()), ""))
        own |= {code: _as_kind(code, kind) for code in model.labels if code not in own}
        codes = sorted(own, key=own.__getitem__)
        dtype = getattr(y, "dtype", None)
        keep_dtype = isinstance(dtype, np.dtype) and dtype.kind in "iufO"
        self.classes_ = np.array([own[code] for code in codes], dtype if keep_dtype else None)
        self._columns = [codes.index(code) for code in model.labels]
        self.model_ = model
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each text and a column for each of `classes_`."""
        check_is_fitted(self)
        found = self.model_.predict_proba(as_text_list(as_column(X, "X"), "X"))
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self._columns] = found
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """Each text's most probable label. A text with nothing known gets the first class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the texts that have a label. A text with nothing known counts as wrong."""
        check_is_fitted(self)
        known = self.model_.kind.score(as_text_list(as_column(X, "X"), "X")).known
        answers = zip(self.predict(X).tolist(), known, strict=True)
        predicted = [_code(label) if answered else "" for label, answered in answers]
        truth = list(map(_code, _one_label_each(y)))
        weights = np.array(list(map(bool, truth))) * (
            1 if sample_weight is None else np.asarray(sample_weight)
        )
        return float(accuracy_score(truth, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def _changed(self) -> dict[str, Any]:
        """The parameters that are not at their defaults. A lexicon refuses most of the others."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in values
            if field.default is None or value != field.default
        }


def _code(label: Any) -> str:
    """A label as the model spells it. It is blank for an unlabelled text."""
    return as_code(as_text(label))


def _one_label_each(y: Any) -> list[Any]:
    if y is None:
        raise FitError("TextClassifier requires y to be passed, but the target y is None.")
    if hasattr(y, "__array__") and not isinstance(y, Iterable):
        y = np.asarray(y)
    if len(getattr(y, "shape", ())) > 1:
        y = column_or_1d(y, warn=True)
    labels = as_column(y, "y")
    given = [label for label in labels if _code(label)]
    kinds = {isinstance(label, str) for label in given}
    if len(kinds) > 1 or any(isinstance(label, list | dict) for label in given):
        raise FitError("`y` must hold one label a text, and all strings or all numbers.")
    if kinds == {False}:
        check_classification_targets(given)
    return labels


def _as_kind(code: str, kind: type) -> Any:
    try:
        if _code(label := kind(code)) == code:
            return label
    except ValueError:
        pass
    raise FitError(f"The model's label {code!r} is no {kind.__name__}, as those in `y` are.")
