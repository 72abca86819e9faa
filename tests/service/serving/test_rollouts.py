"""Canaries, shadows and agreement with feedback."""

import shutil
from functools import partial

import pytest

from classmark.errors import InputError
from classmark.registry import REFUSED
from classmark_service.settings import ServiceSettings
from tests.service.servers import add_version, damage, problem, serving, until
from tests.service.serving.test_predicting import BILL

TEXTS = [f"A text with the number {n}" for n in range(200)]
quick = partial(serving, starters=False, poll_seconds=0.05)


def version(server, model="mine", **fields):
    """Asks on a new connection, which any worker may take."""
    body = {"model": model, **(fields or {"text": "a"})}
    return server.client.post("/predict", json=body, headers={"Connection": "close"}).json()[
        "version"
    ]


def test_a_canary_takes_a_stable_share(tmp_path):
    add_version(tmp_path, "mine", "joy")
    add_version(tmp_path, "mine", "joy", promote=False)
    with quick(tmp_path, canary="mine@2=0.25") as server:
        taken = [text for text in TEXTS if version(server, text=text) == "2"]
    assert 30 < len(taken) < 70
    left = next(text for text in TEXTS if text not in taken)
    with quick(tmp_path, canary="mine@2=0.25", workers=2) as server:
        assert [text for text in TEXTS if version(server, text=text) == "2"] == taken
        assert version(server, texts=[taken[0], left]) == "2"
        assert version(server, texts=[left, *taken]) == version(server, texts=[]) == "1"
        assert version(server, "mine@production", text=taken[0]) == "1"
        assert server.post("/explain", model="mine", text=taken[0]).json()["version"] == "2"
        assert server.post("/feedback", model="mine", text="a", label="joy").status_code == 201


def test_an_unfit_canary_leaves_production_serving(tmp_path):
    names = ["damaged", "overtaken", "undone", "pruned", "refused"]
    refs = {}
    for name in names:
        add_version(tmp_path, name, "joy")
        registry, refs[name] = add_version(tmp_path, name, "joy", promote=False)
    damage(tmp_path, refs["damaged"])
    with quick(tmp_path, canary=",".join(f"{name}@2=1" for name in [*names, "absent"])) as server:
        assert [version(server, name) for name in names] == ["1", "2", "2", "2", "2"]
        assert server.client.get("/readyz").status_code == 200

        add_version(tmp_path, "overtaken", "joy")
        registry.promote(refs["undone"], "A test.")
        registry.rollback("undone")
        shutil.rmtree(tmp_path / "registry" / refs["pruned"].folder)
        registry.storage.create(f"{refs['refused'].folder}/{REFUSED}", b"A test.")
        until(lambda: [version(server, name) for name in names] == ["1", "3", "1", "1", "1"], 20)
        assert "Canary refused@2 is off. The gate refused it." in server.log.read_text()


@pytest.mark.parametrize("value", ["joy=0.1", "joy@3", "joy@3=10", "joy@3=nan", "a@2=.1,a@3=.1"])
def test_a_malformed_canary_stops_the_start(monkeypatch, value):
    monkeypatch.setenv("CLASSMARK_CANARY", value)
    with pytest.raises(InputError, match="CLASSMARK_CANARY"):
        ServiceSettings.read()


def test_a_shadow_counts_disagreements_and_drops_under_load(tmp_path):
    add_version(tmp_path, "mine", "joy")
    with quick(tmp_path, shadow="mine@candidate") as server:
        compared = partial(server.metric, "classmark_shadow_comparisons_total", version="1")
        differed = partial(server.metric, "classmark_shadow_disagreements_total", version="1")
        for starter, number, disagreements in [("joy", "2", 0), ("bill-topics", "3", 2)]:
            add_version(tmp_path, "mine", starter, promote=False)
            until(lambda n=number: f"is on, as mine@{n}" in server.log.read_text(), 20)
            assert version(server, texts=["I love it", BILL, ""]) == "1"
            until(lambda n=number: compared(shadow=n) == 3, 20)
            assert differed(shadow=number) == disagreements
        assert server.metric("classmark_predictions_total") == 6

        dropped, sent = partial(server.metric, "classmark_comparisons_dropped_total"), 0
        while not dropped():
            for _ in range(5):
                assert version(server, texts=[""] * 3000) == "1"
            sent += 15_000
            assert sent < 1_000_000
        until(lambda: compared() + dropped() == 6 + sent, 20)


def test_agreement_with_feedback_is_counted_by_version(tmp_path):
    add_version(tmp_path, "mine", "bill-topics")
    add_version(tmp_path, "mine", "bill-topics", promote=False)
    items = [
        {"label": "601"},
        {"label": "6", "version": "1"},
        {"label": "602"},
        {"label": "601", "version": "2"},
        {"label": "3", "version": "2"},
        *({"label": "3", "version": str(n)} for n in range(10, 30)),
        {},
    ]
    items = [{"id": str(n), "text": BILL, **item} for n, item in enumerate(items)]
    with quick(tmp_path, canary="mine@2=0.5") as server:
        for _ in range(2):  # What is sent again is not new.
            assert server.post("/feedback", model="mine", items=items).status_code == 201
        until(lambda: server.metric("classmark_feedback_comparisons_total") >= 25, 20)
        found = {
            (s.name.removeprefix("classmark_"), s.labels.get("version")): s.value
            for s in server.samples()
            if s.name.startswith("classmark_feedback") and s.labels.get("model") == "mine"
        }
        assert found == {
            ("feedback_total", None): 25,
            ("feedback_comparisons_total", "1"): 23,
            ("feedback_agreements_total", "1"): 2,
            ("feedback_comparisons_total", "2"): 2,
            ("feedback_agreements_total", "2"): 1,
        }
        assert server.metric("classmark_predictions_total") == 0
        problem(server.post("/feedback", model="guess", text="a", label="6"), 404)
        assert not [s for s in server.samples() if "guess" in s.labels.values()]
