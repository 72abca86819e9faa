"""Projections and kernels: the served arrays, the map, and a value from file to feedback."""

import random

import numpy as np
import pytest

from classmark.errors import InputError
from classmark.kinds import kind_class
from classmark_training.fitting.cross_validation import CrossValidation
from classmark_training.learners import PROJECTIONS
from classmark_training.learners.dispatch import kind_of
from classmark_training.learners.projections import corpus_map
from classmark_training.learners.projections.classifier import learn
from classmark_training.metrics.calibration import usual
from classmark_training.options import TrainOptions
from classmark_training.teachers.distillation import SUPERVISED
from tests import models
from tests.samples import read_csv, topic_rows, write_csv
from tests.service.servers import problem, serving

DENSE = [name for name in PROJECTIONS if name != "topics"]
CHOICES = [{"learner": "kernel"}, *({"projection": name, "dimensions": 12} for name in DENSE)]
MOODS = {"superb": 4, "good": 2, "fine": 1, "poor": -2, "awful": -4}


@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: next(iter(choice.values())))
def test_served_arrays_match_the_fitted_objects_on_unseen_texts(choice):
    pool = [(text,) for text, _ in topic_rows(60, seed=5)]
    dataset, options = models.dataset([*topic_rows(), *pool]), TrainOptions(**choice)
    held = np.arange(20)
    fitted = learn(CrossValidation(dataset, options).examples(SUPERVISED, held), options)
    arrays = {**fitted.arrays(), "calibration": usual(dataset.labels)}
    served = kind_class(kind_of(options))(arrays, dataset.labels).margins(dataset.texts[:20])
    assert served.probabilities == pytest.approx(fitted.scores(held), abs=1e-4)
    assert (served.probabilities.argmax(axis=1) == dataset.nodes[held]).mean() >= 0.9


@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: next(iter(choice.values())))
def test_a_handful_of_repeated_rows_trains(choice):
    rows = [("red apple pie", "a"), ("red apple pie", "a"), ("blue sky day", "b"), ("sky", "c")]
    assert models.model(rows, **choice).predict("red apple pie")[0]["label"] == "a"


def test_a_projection_learns_from_the_pool():
    pool = [(text,) for text, _ in topic_rows(300, seed=2)]
    few = [("wheat", "farm"), ("hospital", "health"), ("teacher", "school")]
    model = models.model([*few, *pool], projection="pca", dimensions=2)
    assert [r["label"] for r in model.predict(["dairy cattle", "doctor nurse"])] == [
        "farm",
        "health",
    ]


@pytest.mark.parametrize("name", DENSE)
def test_a_map_keeps_a_topic_s_texts_together(name):
    texts, labels = zip(*topic_rows(), strict=True)
    nodes = np.unique(labels, return_inverse=True)[1]
    places = corpus_map([(text,) for text in texts], nodes, name, 0)
    centres = np.array([places[nodes == node].mean(axis=0) for node in range(3)])
    nearest = ((places[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    assert (nearest == nodes).mean() > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"projection": "svd", "learner": "kernel"}, "linear learner alone"),
        ({"dimensions": 5}, "--projection alone"),
        ({"projection": "svd", "tier": "accurate"}, "takes no --tier"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        models.artifact(topic_rows(), **options)


def reviews(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        words = rng.sample(list(MOODS), 2)
        filler = rng.sample(
            ["film", "plot", "cast", "music", "scene", "story", "pace"],
            3,
        )
        yield " ".join([*words, *filler]), str(sum(map(MOODS.get, words)) / 2)


def test_a_value_from_file_to_reply_to_feedback(run, home, tmp_path):
    data = write_csv(tmp_path / "in.csv", [*reviews(400, 0), ("no value", "")], ("text", "mood"))
    run("train", data, "--name", "mood", "--learner", "kernel", "--value-column", "mood")
    fresh = write_csv(tmp_path / "new.csv", [*reviews(50, 1), ("", "")], ("text", "mood"))
    assert run("evaluate", "mood", fresh, "--json")["correlation"] > 0.98
    run("predict", "mood", fresh, "--output", tmp_path / "out.csv")
    coded = read_csv(tmp_path / "out.csv")
    assert float(coded[0]["predicted_value"]) == pytest.approx(float(coded[0]["mood"]), abs=0.5)
    with serving(home, models="mood") as server:
        reply, blank = server.predictions("/explain", model="mood", texts=["superb good plot", ""])
        assert reply["value"] == pytest.approx(reply["explanation"]["score"], abs=1e-4)
        assert (reply["label"], reply["review"], reply["value"] > 2) == (None, False, True)
        assert (blank["value"], blank["review"]) == (None, True)
        wrong = server.post("/feedback", model="mood", text="dire film", label="low")
        assert "must be a number" in problem(wrong, 422)
        items = [{"text": f"dire {word}", "value": -3} for word in ("film", "plot", "cast")]
        assert server.post("/feedback", model="mood", items=items).status_code == 201
        assert run("retrain", "mood", "--json")["promoted"]
        assert server.predictions(model="mood@2", text="dire music")[0]["value"] < -1
    run("feedback", "export", "mood", "--output", tmp_path / "items.csv")
    again = run("feedback", "import", "mood", tmp_path / "items.csv", "--json")
    assert again == {"rows": 3, "stored": 0}


def test_a_value_that_is_no_number_is_named_by_its_row(run, tmp_path):
    data = write_csv(tmp_path / "in.csv", [("a b", "1"), ("b c", "high")], ("text", "mood"))
    command = "train", data, "--name", "mood", "--learner", "kernel", "--value-column", "mood"
    assert "row 3: mood is not a number" in run(*command, code=2).stderr
