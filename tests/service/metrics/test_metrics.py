from collections import Counter

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import classmark
from classmark.artifacts.artifact import Artifact
from classmark.kernels.tallies import all_known
from classmark.kinds.base import Scores
from classmark.labels import Label, LabelSet
from classmark.model import Model
from classmark_service.metrics import Metrics
from classmark_service.metrics.shared_counters import CounterFolder, SeriesKey
from tests.service.servers import add_version, serving, until, workers_of

TEXTS = [
    "",
    "qqqzzz",
    "farm subsidies for wheat qqqzzz",
    "Medicare drug prices",
    "a bill",
    "my cat sleeps",
]


def scraped(metrics):
    families = text_string_to_metric_families(metrics.scrape().decode())
    return [sample for family in families for sample in family.samples]


def by(samples, name, label):
    return {s.labels[label]: s.value for s in samples if s.name == f"classmark_{name}"}


def test_the_metrics_are_those_of_the_replies_on_any_worker_and_outlive_one(tmp_path):
    registry, ref = add_version(tmp_path, "mine", "bill-topics")
    model = Model(registry.artifact(ref))
    with serving(tmp_path, workers=2, starters=False, poll_seconds=0.05) as server:
        server.client.headers["Connection"] = "close"
        replies, sizes = [], (6, 3000)
        for resting, size in zip(workers := workers_of(server), sizes, strict=True):
            resting.suspend()
            try:
                replies += server.predictions(model="mine", texts=TEXTS * (size // 6))
            finally:
                resting.resume()
        words, unknown, *_ = model.kind.score(TEXTS).tallies.sum(axis=0) * len(replies) // 6
        confidences = [reply["probability"] or 0 for reply in replies]
        expected = {
            "predictions_total": 3006,
            "batch_size_count": 2,
            "batch_size_sum": 3006,
            "reviews_total": sum(reply["review"] for reply in replies),
            "unfamiliar_total": sum("unlike" in reply.get("reason", "") for reply in replies),
            "unlabelled_total": sum(reply["label"] is None for reply in replies),
            "confidence_sum": pytest.approx(sum(confidences)),
            "words_total": words,
            "unknown_words_total": unknown,
            "workers": 2,
            "version_loaded": 2,
        }

        assert expected["unfamiliar_total"]

        def check():
            assert {name: server.metric(f"classmark_{name}") for name in expected} == expected
            assert server.metric("classmark_requests_total", route="/predict") == 2
            samples = server.samples()
            labels = +Counter(by(samples, "predicted_labels_total", "label"))
            assert labels == Counter(r["path"][0]["label"] for r in replies if r["label"])
            for edge, count in by(samples, "confidence_bucket", "le").items():
                assert count == sum(each <= float(edge) for each in confidences)
            for edge, count in by(samples, "batch_size_bucket", "le").items():
                assert count == sum(size <= float(edge) for size in sizes)

        check()
        tops = {n.label: n.rows for n in model.manifest.labels if n.parent is None}
        shares = {label: rows / model.manifest.data.labelled for label, rows in tops.items()}
        assert by(server.samples(), "training_share", "label") == pytest.approx(shares)

        workers[0].kill()
        until(lambda: server.log.read_text().count("Ready: ") == 3)
        check()

        for number in range(2, 7):
            add_version(tmp_path, "mine", "joy")
            until(lambda n=number: server.metric("classmark_version_loaded", version=str(n)) == 2)
        left = {"4": 0, "5": 0, "6": 2}
        until(lambda: by(server.samples(), "version_loaded", "version") == left, 20)
        assert {s.labels.get("version") for s in server.samples()} == {None, *left}


@pytest.mark.parametrize("shared", [False, True])
def test_loading_a_version_again_and_again_carries_on_its_counts(tmp_path, shared):
    folder = CounterFolder(str(tmp_path) if shared else None)
    key = SeriesKey("version", {"model": "mine", "version": "1"})
    kept = folder.open(key, 1)
    kept.cells += 100
    for _ in range(10):
        folder.open(key, 1).cells += 1
    assert [(total.cells[0], total.holders) for total in folder.totals()] == [(110, 1)]
    assert len(list(tmp_path.glob("*.counts"))) == 2 * shared


def test_rare_labels_share_a_series():
    model, metrics = classmark.load("joy"), Metrics()
    model.label_set = LabelSet([Label(label=str(n), name="", rows=n) for n in range(500)])
    metrics.meter(model).add(Scores(np.eye(500, dtype=np.float32), all_known(np.ones(500))))
    counts = by(scraped(metrics), "predicted_labels_total", "label")
    assert counts == {"(other)": 400, **{str(n): 1 for n in range(400, 500)}}


def test_a_multi_label_model_counts_each_label_and_its_own_reviews():
    joy, metrics = classmark.load("joy"), Metrics()
    links = np.array([[1, 1], [2, 2], [0.5, 0.5]], np.float32)
    arrays = {**joy.arrays, "links": links, "never_empty": np.array([False])}
    model = Model(Artifact(joy.manifest, arrays).amended(task="labels"))
    texts = ["I love it, what a wonderful day", "I hate this awful thing", "the", ""]
    metrics.meter(model).add(model.kind.score(texts))
    replies, samples = model.predict(texts), scraped(metrics)
    labels = Counter(label for reply in replies for label in reply["labels"])
    assert labels.total() > 3
    assert by(samples, "predicted_labels_total", "label") == labels
    assert by(samples, "reviews_total", "model") == {"joy": sum(r["review"] for r in replies)}


@pytest.mark.parametrize("size", [1, 3000])
def test_other_protocols_are_counted_as_predict_is(server, size):
    names = ["predictions_total", "batch_size_count", "batch_size_sum", "reviews_total"]

    def gain(path, **fields):
        before = [server.metric(f"classmark_{name}") for name in names]
        assert server.post(path, **fields).status_code == 200
        return [server.metric(f"classmark_{n}") - b for n, b in zip(names, before, strict=True)]

    texts = (TEXTS[::-1] * size)[:size]
    inputs = [{"name": "text", "datatype": "BYTES", "shape": [size], "data": texts}]
    ours = gain("/predict", model="bill-topics", texts=texts)
    assert ours[:3] == [size, 1, size]
    assert gain("/v2/models/bill-topics/infer", inputs=inputs) == ours
