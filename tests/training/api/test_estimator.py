from dataclasses import fields, replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import InputTags, estimator_checks

from classmark.sklearn import TextClassifier
from classmark_training.api.arguments import TrainArguments
from classmark_training.options import TrainOptions
from tests.samples import TOPICS, topic_rows

FRAME = pd.DataFrame(topic_rows(90), columns=["text", "label"], index=range(90, 0, -1))
TEXTS, NUMBERS = FRAME["text"], np.array([10, 9, -1] * 30)


def test_in_a_pipeline_a_search_and_a_file(tmp_path):
    pipeline = make_pipeline(
        FunctionTransformer(pd.Series.sort_index), TextClassifier(encoder="none")
    )
    frame = FRAME.sort_index()
    assert cross_val_score(pipeline, frame["text"], frame["label"], cv=2).min() > 0.9
    grid = {"max_features": np.array([1, 1000])}
    search = GridSearchCV(TextClassifier(encoder="none"), grid, cv=2, scoring="neg_log_loss")
    assert search.fit(TEXTS, NUMBERS).best_params_ == {"max_features": 1000}
    joblib.dump(search, tmp_path / "search.joblib")
    restored = joblib.load(tmp_path / "search.joblib")
    assert np.array_equal(restored.predict_proba(TEXTS), search.predict_proba(TEXTS))
    assert TEXTS[1].encode() not in (tmp_path / "search.joblib").read_bytes()


@pytest.mark.parametrize(
    "y", [NUMBERS.astype(np.int8), NUMBERS * 1.0, NUMBERS > 0, NUMBERS.astype("U2")]
)
def test_labels_keep_their_type_and_order(y):
    fitted = TextClassifier(encoder="none").fit(TEXTS, y)
    np.testing.assert_array_equal(fitted.classes_, np.unique(y), strict=True)
    np.testing.assert_array_equal(fitted.predict(TEXTS), y, strict=True)


def test_unlabelled_texts_and_labels_from_a_codebook():
    codebook = dict(zip([10, 9, -1, 4], [*TOPICS.values(), "tank navy"], strict=True))
    y = [None, float("nan"), "", *NUMBERS[3:]]
    fitted = TextClassifier(encoder="none", method="supervised", codebook=codebook).fit(TEXTS, y)
    assert fitted.classes_.tolist() == [-1, 4, 9, 10]
    assert fitted.model_.manifest.data.pool == 3
    assert fitted.score(TEXTS, y) == 1


def test_its_parameters_are_the_options_for_one_label_a_text():
    tables = {
        "text_columns",
        "label_columns",
        "sheets",
        "task",
        "multi_label",
        "share_columns",
        "value_column",
    }
    assert {*TextClassifier().get_params(), *tables} == {
        "codebook",
        *TrainArguments.__annotations__,
    }
    for field in fields(TextClassifier):
        assert field.default is None or field.default == getattr(TrainOptions(), field.name)


class OnWords(TextClassifier):
    """Spells out the rows of numbers that scikit-learn's checks make."""

    @staticmethod
    def spelt(X):
        if isinstance(X, list) and isinstance(X[0], str):
            return X
        return [" ".join(f"c{at}v{x:.0f}" for at, x in enumerate(row)) for row in np.asarray(X)]

    def __sklearn_tags__(self):
        return replace(super().__sklearn_tags__(), input_tags=InputTags())

    def fit(self, X, y):
        return super().fit(self.spelt(X), y)

    def predict_proba(self, X):
        return super().predict_proba(self.spelt(X))

    def score(self, X, y):
        return super().score(self.spelt(X), y)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_data(check):
    getattr(estimator_checks, check)("TextClassifier", TextClassifier())


@pytest.mark.parametrize(
    "check",
    [
        "check_fit_score_takes_y",
        "check_estimators_overwrite_params",
        "check_dont_overwrite_parameters",
        "check_estimators_fit_returns_self",
        "check_estimators_pickle",
        "check_pipeline_consistency",
        "check_dict_unchanged",
        "check_fit_idempotent",
        "check_fit_check_is_fitted",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_classifiers_classes",
        "check_classifiers_one_label",
        "check_classifiers_regression_target",
        "check_classifier_data_not_an_array",
        "check_supervised_y_2d",
        "check_requires_y_none",
    ],
)
def test_scikit_learns_checks_on_its_data_as_words(check):
    getattr(estimator_checks, check)("TextClassifier", OnWords(encoder="none"))


def test_a_text_with_nothing_known_is_never_scored_as_right():
    texts, labels = zip(*topic_rows(30), strict=True)
    fitted = TextClassifier(encoder="none").fit(list(texts), list(labels))
    assert fitted.score(["zzqq", texts[0]], [fitted.classes_[0], labels[0]]) == 0.5
