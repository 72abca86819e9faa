"""scikit-learn: TF-IDF and a linear SVM."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import LinearSVC


def _tfidf(analyzer: str, shortest: int, longest: int, min_df: int = 1) -> TfidfVectorizer:
    return TfidfVectorizer(
        analyzer=analyzer, ngram_range=(shortest, longest), min_df=min_df, sublinear_tf=True
    )


def words() -> Pipeline:
    return make_pipeline(_tfidf("word", 1, 2), LinearSVC(random_state=0))


def words_and_characters() -> Pipeline:
    """The more accurate pipeline."""
    features = make_union(_tfidf("word", 1, 2), _tfidf("char_wb", 3, 5, min_df=2))
    return make_pipeline(features, LinearSVC(C=0.5, random_state=0))


def characters() -> Pipeline:
    """For text without spaces."""
    return make_pipeline(_tfidf("char", 1, 2), LinearSVC(random_state=0))


def for_scoring(texts: Sequence[str], labels: Sequence[str | int]) -> Pipeline:
    """The fastest pipeline, fitted."""
    pipeline = words().fit(texts, labels)
    # In column order, the sparse product does not copy the weights on every call.
    pipeline[-1].coef_ = pipeline[-1].coef_.copy(order="F")
    return pipeline


if __name__ == "__main__":
    with Path(sys.argv[1]).open(newline="") as file:
        given = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    words_and_characters().fit(*zip(*given, strict=True))
