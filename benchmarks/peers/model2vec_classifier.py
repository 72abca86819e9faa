"""model2vec, distilled from MiniLM. A `Worker` runs this in an environment of its own."""

import os
import sys
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from model2vec import StaticModel, __version__
from model2vec.inference import StaticModelPipeline
from model2vec.inference.mlp import Activation, Layer, MLPHead
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

# The weights that classmark's default encoder was exported from.
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_COMMIT = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_DEFAULT_DIMENSIONS = 256

# What `train` made, and the texts that it is timed on, so that a timed call carries no data.
_pipelines: dict[bool, StaticModelPipeline] = {}
_texts: list[str] = []


@cache
def _distilled(dimensions: int | None = None) -> StaticModel:
    """Distils once, with every dimension, and keeps the result in this environment's folder."""
    folder = Path(sys.prefix, f"distilled-{__version__}-{_COMMIT}")
    if not folder.exists():
        from model2vec.distill import distill_from_model
        from transformers import AutoModel, AutoTokenizer

        parts = (
            kind.from_pretrained(_ENCODER, revision=_COMMIT) for kind in (AutoModel, AutoTokenizer)
        )
        draft = folder.with_name(f"draft-{os.getpid()}")
        distill_from_model(*parts, pca_dims="auto").save_pretrained(draft)
        draft.rename(folder)
    return StaticModel.from_pretrained(folder, dimensionality=dimensions)


def _fine_tuned(model: StaticModel, texts: list[str], labels: list[str]) -> StaticModelPipeline:
    """Runs the library's trainer with its defaults: it tunes the vectors, under a hidden layer.

    Only the tokens of these texts get a gradient, so it is given only their vectors. That is the
    same fit at a fraction of the cost.
    """
    import torch
    from model2vec.train import StaticModelForClassification

    used = sorted({0, *chain.from_iterable(model.tokenize(texts))})
    places = np.zeros(len(model.embedding), int)
    places[used] = range(len(used))
    classifier = StaticModelForClassification(
        vectors=torch.tensor(model.embedding[used]),
        tokenizer=model.tokenizer,
        token_mapping=places.tolist(),
    )
    tuned = classifier.fit(texts, labels, device="cpu").to_pipeline()
    vectors = model.embedding.copy()
    vectors[used] = tuned.model.embedding
    return StaticModelPipeline(StaticModel(vectors, model.tokenizer, normalize=True), tuned.head)


def _linear(model: StaticModel, texts: list[str], labels: list[str]) -> StaticModelPipeline:
    """Puts logistic regression in the library's pipeline. It needs three labels or more."""
    fitted = LogisticRegression(C=30, max_iter=2000).fit(model.encode(texts), labels)
    layer = Layer(fitted.coef_.astype(np.float32), fitted.intercept_.astype(np.float32))
    return StaticModelPipeline(model, MLPHead([layer], Activation.SOFTMAX, fitted.classes_))


def predictions(texts: list[str], labels: list[str], unseen: list[str]) -> list[list[str]]:
    """Returns the labels of `unseen` under two linear classifiers, and the library's own."""
    model = _distilled()
    known, test = model.encode(texts), model.encode(unseen)
    linear = LogisticRegression(C=10, max_iter=2000), LinearSVC(C=3, dual=True, random_state=0)
    found = [each.fit(known, labels).predict(test) for each in linear]
    found.append(_fine_tuned(model, texts, labels).predict(unseen))
    return [each.tolist() for each in found]


def train(fine_tuned: bool, texts: list[str], labels: list[str]) -> None:
    fit = _fine_tuned if fine_tuned else _linear
    _pipelines[fine_tuned] = fit(_distilled(_DEFAULT_DIMENSIONS), texts, labels)


def predict(fine_tuned: bool, texts: list[str]) -> list[str]:
    return _pipelines[fine_tuned].predict(texts).tolist()


def hold(texts: list[str]) -> None:
    _texts[:] = texts


def score_batch(fine_tuned: bool) -> None:
    _pipelines[fine_tuned].predict_proba(_texts)


def score_each(fine_tuned: bool) -> None:
    score = _pipelines[fine_tuned].predict_proba
    for text in _texts:
        score(text)
