import random

import numpy as np
import pytest

from classmark.kinds.linear import Linear, untrained_rows
from classmark.model import Model
from classmark_training.features.corpus import featurise
from classmark_training.features.near_duplicates import fold_of
from classmark_training.fitting import model_selection as search
from classmark_training.fitting.cross_validation import CrossValidation
from classmark_training.learners.examples import Tuning
from classmark_training.learners.linear import fit
from classmark_training.options import TrainOptions
from tests import models
from tests.samples import topic_rows, tree_rows


def labels_of(model, texts):
    return [reply["label"] for reply in model.predict(texts)]


def noise_rows(count, seed=0):
    """Texts whose labels are random, so that only memory can beat a coin."""
    rng = random.Random(seed)
    return [
        (" ".join(f"w{rng.randrange(2000)}" for _ in range(20)), rng.choice("ab"))
        for _ in range(count)
    ]


@pytest.mark.parametrize("loss", ["svm", "logistic"])
def test_a_model_learns_and_is_calibrated(loss):
    model = models.model(topic_rows(), loss=loss)
    texts, labels = zip(*topic_rows(60, seed=1), strict=True)
    assert labels_of(model, texts) == list(labels)
    assert model.manifest.scores.ece < 0.03


def test_the_same_data_and_seed_give_the_same_weights():
    again = models.artifact(topic_rows())
    assert all(np.array_equal(again.arrays[k], array) for k, array in models.flat().arrays.items())


def test_near_duplicates_do_not_flatter_the_scores():
    rows = [(f"{text} {end}", label) for text, label in noise_rows(300) for end in ("x", "y", "z")]
    manifest = models.artifact(rows).manifest
    assert manifest.data.near_duplicates == 600
    assert manifest.scores.accuracy < 0.6
    assert manifest.scores.ece < 0.1


def test_the_fixed_set_grows_and_never_moves():
    texts = [text for text, _ in noise_rows(500)]
    more = [*texts, *(text + " again" for text in texts), *(text for text, _ in noise_rows(500, 1))]
    before, after = (fold_of(featurise(some).groups) for some in (texts, more))
    assert after[:1000].tolist() == 2 * before.tolist()
    assert 0.15 < (after == 0).mean() < 0.25


def test_the_served_model_is_fitted_on_every_row():
    rows = noise_rows(300)
    texts, labels = zip(*rows, strict=True)
    assert np.mean(np.array(labels_of(models.model(rows), texts)) == labels) > 0.97


def test_what_one_text_alone_says_is_not_stored():
    secret = "account 4929183377015562"
    rows = [*topic_rows(), *[(f"nurse {secret}", "health")] * 2]
    arrays = models.artifact(rows, keep_rows=False).arrays
    innocent = featurise([*(text for text, _ in topic_rows()), "health"]).keys
    telling = np.isin(arrays["keys"], np.setdiff1d(featurise([secret]).keys, innocent))
    # "account" has a vector, so it has a row whatever the texts say.
    assert np.flatnonzero(telling).item() < untrained_rows(arrays)
    assert not arrays["moments"][telling].any()


def test_rare_labels_train_and_are_named():
    rare = [("comet orbit telescope", "space"), ("violin opera", "music"), ("opera choir", "music")]
    model = models.model(topic_rows() + rare)
    assert model.manifest.data.rare_labels == ["music", "space"]
    assert labels_of(model, ["comet orbit telescope", "violin opera"]) == ["space", "music"]


@pytest.mark.parametrize(
    "rows",
    [[("good", "a"), ("bad", "b")], [("same", "a"), ("same", "b")], [("...", "a"), ("--", "b")]],
)
def test_two_rows_are_enough(rows):
    assert np.isfinite(models.model(rows).predict_proba(["good", "same"])).all()


def test_a_subtopic_lies_under_its_topic():
    model = Model(models.tree())
    assert model.labels == ["farm", "health-1", "health-2", "school-1", "school-2"]
    rows = tree_rows(60, seed=1)
    for (_, topic, subtopic), reply in zip(
        rows, model.predict([r[0] for r in rows], top_k=9), strict=True
    ):
        path = [step["label"] for step in reply["path"]]
        assert path == ([topic] if topic == "farm" else [topic, subtopic or reply["label"]])
        leaves = sum(c["probability"] for c in reply["top"] if c["label"].startswith(topic))
        assert reply["path"][0]["probability"] == pytest.approx(leaves, abs=1e-5)


def test_scripts_without_spaces():
    rng = random.Random(0)
    words = {
        "sport": ["足球", "比赛", "冠军", "サッカー", "ฟุตบอล"],
        "money": ["股票", "银行", "基金", "ぎんこう", "ธนาคาร"],
    }

    def rows(count):
        return [
            ("".join(["今天的", *rng.sample(own, 2), "新闻"]), k)
            for _ in range(count)
            for k, own in words.items()
        ]

    model, (texts, labels) = models.model(rows(10)), zip(*rows(20), strict=True)
    assert labels_of(model, texts) == list(labels)


def test_max_features_bounds_the_model():
    model = models.artifact(topic_rows(), max_features=60)
    assert len(model.arrays["keys"]) == 60
    assert model.manifest.scores.accuracy > 0.95


def test_a_large_set_is_searched_on_a_sample_and_fitted_on_every_row(monkeypatch):
    monkeypatch.setattr(search, "_MAX_TO_SEARCH", 200)
    monkeypatch.setattr(search, "_SAMPLE", 100)
    manifest = models.artifact(topic_rows(300)).manifest
    assert (manifest.data.labelled, manifest.scores.n) == (300, 300)
    assert manifest.scores.accuracy > 0.95


def test_the_order_of_the_solver_s_steps_does_not_shift_every_score():
    dataset, probes = models.dataset(noise_rows(400)), [text for text, _ in topic_rows(60)]
    examples = CrossValidation(dataset, TrainOptions()).examples("supervised", np.empty(0, int))
    fits = (fit(examples, Tuning(), TrainOptions(seed=seed)) for seed in range(6))
    means = [Linear(own, dataset.labels).margins(probes).probabilities.mean(axis=0) for own in fits]
    assert np.std(means, axis=0).max() < 0.008
