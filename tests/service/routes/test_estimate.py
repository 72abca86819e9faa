import pytest

from classmark.model import Model
from classmark.registry import Registry
from classmark.settings import Settings
from classmark.shares import Count
from tests.encoders import accurate_tree
from tests.samples import topic_rows
from tests.service.servers import problem, serving

TEXTS = ["A bill to protect wetlands", "", "Medicare costs", "To lower the income tax"]


@pytest.mark.parametrize(("name", "level"), [("policy-areas", 1), ("bill-topics", 2)])
def test_slices_add_up_to_the_librarys_estimate(server, tmp_path, name, level):
    registry, texts = Registry(Settings(home=tmp_path)), TEXTS * 1200
    model = Model(registry.artifact(registry.resolve(name)))
    count = Count.of(model, level)
    count.add(model.kind.score(texts), texts)
    expected = count.estimate()
    before = server.metric("classmark_predictions_total", model=name)
    reply = server.post("/estimate", model=name, texts=texts, level=level).json()
    assert server.metric("classmark_predictions_total", model=name) == before + len(texts)
    assert (reply["blank"], reply["corrected"]) == (1200, expected.corrected)
    for label, share in expected.proportions.items():
        assert reply["proportions"][label] == pytest.approx(dict(share), abs=1e-6)
    assert sum(s["estimate"] for s in reply["proportions"].values()) == pytest.approx(1)


def test_no_texts_and_refusals(server):
    reply = server.post("/estimate", model="joy", texts=[]).json()
    assert reply["proportions"]["joy"] == {"estimate": None, "low": None, "high": None}
    problem(server.post("/estimate", model="joy", texts=["a"], level=2), 422)
    problem(server.post("/estimate", model="nothing", texts=["a"]), 404)
    problem(server.post("/estimate", model="joy", texts=["a"] * 100_001), 413)


def test_a_model_with_an_encoder(home):
    registry, texts = Registry(Settings(home=home)), [text for text, _ in topic_rows(90, seed=1)]
    registry.promote(registry.add(accurate_tree(), lambda _: "A card.", {}), "A test.")
    with serving(home, models="test") as server:
        found = server.post("/estimate", model="test", texts=texts).json()["proportions"]
    assert [share["estimate"] for share in found.values()] == pytest.approx([1 / 3] * 3, abs=0.1)
