import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from classmark.model import Model
from classmark.registry import Registry
from classmark.settings import Settings

BILL = (
    "To amend the Higher Education Act of 1965 to prevent sex offenders subject to involuntary "
    "civil commitments from receiving Federal student financial aid"
)
TEXTS = [BILL, "", "A bill to protect wetlands", 'Tax "relief" for farmers\\', "Medicare 🏥 costs"]


def test_a_bill_gets_its_topic_and_subtopic(server):
    reply = server.post("/predict", model="bill-topics", text=BILL).json()
    assert list(reply) == ["model", "version", "predictions"]
    assert reply["model"] == "bill-topics"
    (prediction,) = reply["predictions"]
    assert [step["label"] for step in prediction["path"]] == ["6", "601"]
    assert prediction["label"] == prediction["top"][0]["label"] == "601"
    assert len(prediction["top"]) == 3


def test_joy_its_negation_and_a_blank(server):
    found = server.predictions(model="joy", texts=["I am so happy", "I am not happy", " "])
    assert [each["label"] for each in found] == ["joy", "not_joy", None]
    assert found[2]["review"]
    assert found[2]["reason"]
    assert server.predictions(model="joy", texts=[]) == []


@pytest.mark.parametrize("repeats", [1, 800], ids=["on the loop", "in slices"])
def test_replies_match_the_library(server, tmp_path, repeats):
    registry = Registry(Settings(home=tmp_path))
    model = Model(registry.artifact(registry.resolve("bill-topics")))
    texts = [f"{text} {n}" if text else text for n in range(repeats) for text in TEXTS]
    asked = {"model": "bill-topics", "texts": texts, "top_k": 2}
    assert server.predictions(**asked) == model.predict(texts, top_k=2)
    explained = server.predictions("/explain", **asked, label="6", max_contributions=2)
    assert explained == model.explain(texts, "6", top_k=2, max_contributions=2)


@pytest.mark.parametrize("most", [1, 100])
def test_explanations_add_up_and_count_code_points(server, most):
    text = "👨‍👩‍👧 𝒳 cafe\u0301 😀 I love this, but the ending was awful"
    (found,) = server.predictions(
        "/explain", model="joy", text=text, label="joy", max_contributions=most
    )
    explanation = found["explanation"]
    spans = explanation["contributions"]
    assert 0 < len(spans) <= most
    assert all(text[span["start"] : span["end"]] == span["text"] for span in spans)
    total = explanation["bias"] + explanation["rest"] + sum(span["weight"] for span in spans)
    assert total == pytest.approx(explanation["score"])
    if most > 1:
        assert explanation["rest"] == pytest.approx(0, abs=1e-9)
        assert any("love" in span["text"] and span["weight"] > 0 for span in spans)
        assert any("awful" in span["text"] and span["weight"] < 0 for span in spans)


def test_concurrent_calls_match_the_same_calls_alone(server):
    calls = [
        (path, {"model": model, "texts": TEXTS[top_k:] * repeats, "top_k": top_k})
        for path in ("/predict", "/explain")
        for model in ("joy", "bill-topics", "policy-areas")
        for top_k in (1, 2, 4)
        for repeats in (1, 150)
    ]

    def call(item):
        return server.predictions(item[0], **item[1])

    alone = list(map(call, calls))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, calls * 2)) == alone * 2


@pytest.mark.parametrize("kind", [None, "text/plain", "application/x-www-form-urlencoded"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_any_content_type_is_json(server, kind, encoding):
    body = json.dumps({"model": "joy", "text": "I love it"}).encode(encoding)
    headers = {"Content-Type": kind} if kind else {}
    response = server.client.post("/predict", content=body, headers=headers)
    assert response.json()["predictions"][0]["label"] == "joy"


def test_small_requests_overtake_a_huge_one(server):
    """Several whole requests fit between the first byte of the huge reply and its last."""
    huge = {"model": "bill-topics", "texts": [BILL] * 10_000, "top_k": 1000}
    with (
        server.client.stream("POST", "/predict", json=huge) as response,
        ThreadPoolExecutor(1) as pool,
    ):
        size = pool.submit(lambda: sum(map(len, response.iter_raw())))
        for _ in range(3):
            assert server.client.get("/healthz").status_code == 200
            assert server.predictions(model="joy", text="I love it")[0]["label"] == "joy"
        assert not size.done()
        assert size.result() > 10_000_000


def test_models_are_listed_and_described(server):
    listed = server.client.get("/models").json()["models"]
    assert [model["name"] for model in listed] == ["bill-topics", "joy", "policy-areas"]
    joy = server.client.get("/models/joy").json()
    assert joy["labels"] == ["joy", "not_joy"]
    assert joy["versions"] == [joy["version"]] == [joy["production"]]
    assert joy["candidate"] is None
    assert joy["answer_field"] == "label"
    assert joy["manifest"]["name"] == "joy"
    assert "joy" in joy["card"]
