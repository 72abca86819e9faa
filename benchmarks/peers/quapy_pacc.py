"""QuaPy's PACC. It brings pandas and more, so it runs as a script in its own environment."""

import sys
from pathlib import Path

import numpy as np


def _given(held: np.ndarray, truth: np.ndarray, test: np.ndarray, samples: np.ndarray) -> dict:
    """With each way to solve, on the held-out and test probabilities that classmark has."""
    from quapy.method.aggregative import PACC
    from sklearn.linear_model import LogisticRegression

    # PACC asks its classifier for nothing but the classes, once it has the probabilities.
    classifier = LogisticRegression()
    classifier.classes_ = np.arange(held.shape[1])
    found = {}
    for solver, norm in [("minimize", "clip"), ("exact-cc", "clip"), ("exact-cc", "mapsimplex")]:
        peer = PACC(classifier, fit_classifier=False, solver=solver, norm=norm)
        peer.aggregation_fit(held, truth)
        found[f"given {solver} {norm}"] = [peer.aggregate(test[rows]) for rows in samples]
    return found


def _own(
    known: list[str], labels: np.ndarray, unseen: list[str], samples: np.ndarray, characters: bool
) -> dict:
    """As it is usually run: over TF-IDF and logistic regression, with its own five folds."""
    from quapy.method.aggregative import PACC
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier

    analyzer = "char" if characters else "word"
    terms = TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    logistic = LogisticRegression(
        C=10, class_weight="balanced", solver="liblinear", dual=True, random_state=0
    )
    peer = PACC(OneVsRestClassifier(logistic))
    peer.fit(terms.fit_transform(known), labels)
    test = peer.classify(terms.transform(unseen))
    return {"own": [peer.aggregate(test[rows]) for rows in samples]}


def main(source: Path, target: Path) -> None:
    given = np.load(source, allow_pickle=True)
    found = _given(*(given[name] for name in ("held", "truth", "test", "samples")))
    found |= _own(*(given[name] for name in ("known", "labels", "unseen", "samples", "characters")))
    np.savez(target, **found)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
