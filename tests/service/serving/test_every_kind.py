"""Every route with every kind and task of model: a right answer, or a clear refusal."""

import json
from dataclasses import replace
from functools import cache

import pytest

from classmark.artifacts.manifest import About
from classmark.client import Client
from classmark.feedback import Entry, Submission, open_store
from classmark.model import Model
from classmark.registry import Registry
from classmark.settings import Settings
from classmark_training.data.dataset import assemble
from classmark_training.data.targets import with_set
from classmark_training.fitting.train import train
from classmark_training.methods.senses import building
from classmark_training.methods.senses.bootstrap import SenseOptions
from classmark_training.options import TrainOptions
from classmark_training.versions.card import card
from tests import models, shop
from tests.core.kinds import test_kinds as kinds
from tests.samples import topic_rows, write_csv
from tests.service.protocols.test_label_studio import (
    event,
    form,
    items,
    project,
    refused,
    result,
    send,
)
from tests.service.servers import problem, serving, until
from tests.training.methods import test_topics


def several():
    rows = [with_set(row, row.path) for row in models.rows(topic_rows())]
    return train("test", assemble(rows), TrainOptions(encoder="none", task="labels"), About())


def distribution():
    rows = [replace(row, shares=((row.path[0], 1.0),)) for row in models.rows(topic_rows())]
    return train("test", assemble(rows), TrainOptions(encoder="none", task="distribution"), About())


def senses():
    rows = models.rows((f"{text} plant",) for text, _ in topic_rows())
    cues = ("farm", "wheat"), ("health", "nurse")
    options = SenseOptions(words=("plant",), cues=cues, encoder="none")
    return building.build("test", rows, len(rows), options)


MAKERS = {
    "linear": models.flat,
    "hierarchy": models.tree,
    "several": cache(several),
    "distribution": cache(distribution),
    "value": kinds.regression,
    "lexicon": kinds.lexicon,
    "rules": kinds.decision_list,
    "senses": cache(senses),
    "autoencoder": kinds.autoencoder,
    "extractor": shop.artifact,
    "topics": test_topics.artifact,
    "kernel": kinds.kernel,
}
WITHOUT_LABELS = ("value", "fields")
ANSWERS = {"label": "farm", "labels": [], "uses": ["farm"], "fields": {"code": None}, "value": 4}


def stock(home):
    """Version 1 of each is in production, and version 2 is the same again."""
    registry = Registry(Settings(home=home))
    for name, make in MAKERS.items():
        artifact = make().amended(name=name)
        registry.promote(registry.add(artifact, card, {}), "For the test.")
        registry.add(artifact, card, {})


def texts_for(name):
    if name == "extractor":
        return [page["html"] for page in shop.NEW[:8]]
    return [f"{text} plant" for text in kinds.TEXTS[:8]]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    stock(home := tmp_path_factory.mktemp("kinds"))
    trials = {
        "canary": ",".join(f"{name}@2=0.5" for name in MAKERS),
        "shadow": ",".join(f"{name}@2" for name in MAKERS),
    }
    with serving(home, starters=False, **trials) as server:
        yield server


@pytest.fixture(params=MAKERS)
def model(request):
    return Model(MAKERS[request.param]().amended(name=request.param))


@pytest.fixture
def texts(model):
    return [*texts_for(model.name), "", "qzxv"]


def test_replies_are_those_of_python(site, model, texts):
    name, label = model.name, model.labels[-1]
    with Client(site.url) as client:
        assert [client.predict(name, text).predictions[0] for text in texts] == model.predict(texts)
        assert client.explain(name, texts).predictions == model.explain(texts)
        assert client.explain(name, texts, label).predictions == model.explain(texts, label)
    for path in ("/predict", "/explain"):
        promised = site.predictions(path, model=name, texts=texts, target_precision=0.9)
        expected = model.predict(texts, target_precision=0.9)
        assert [reply["review"] for reply in promised] == [reply["review"] for reply in expected]
    assert "no such label" in problem(site.post("/explain", model=name, text="a", label="?"), 422)
    assert site.metric("classmark_predictions_total", model=name, version="2")
    until(lambda: site.metric("classmark_shadow_comparisons_total", model=name), 20)
    assert not site.metric("classmark_shadow_disagreements_total", model=name)


def test_feedback_review_and_history(site, model, texts):
    name, task, pool = model.name, model.manifest.task, texts[:8]
    site.post("/feedback", model=name, items=[{"text": text} for text in pool])
    own = task if task in ANSWERS else "label"
    for field, answer in (ANSWERS | {"label": model.labels[0]}).items():
        response = site.post("/feedback", model=name, text=pool[0], source="bo", **{field: answer})
        taken = field == own or (field == "label" and task not in WITHOUT_LABELS)
        assert response.status_code == (201 if taken else 422), response.text
    queue = site.post("/review", model=name, coder="bo").json()
    assert {each["text"] for each in queue["texts"]} == set(pool[1:])
    counts = site.client.get(f"/models/{name}/history").json()["feedback"]
    assert (counts["pool"], counts["compared"]) == (7, counts["labelled"])
    assert site.client.get(f"/models/{name}").json()["task"] == task
    until(lambda: site.metric("classmark_feedback_comparisons_total", model=name), 20)


def test_shares_need_one_label_a_text(site, model, texts):
    response = site.post("/estimate", model=model.name, texts=texts)
    if model.manifest.task == "label":
        shares = [share["estimate"] for share in response.json()["proportions"].values()]
        assert sum(shares) == pytest.approx(1)
    else:
        assert "one label a text" in problem(response, 422)


@pytest.mark.parametrize("model", ["hierarchy", "value"], indirect=True)
def test_a_sheet_has_the_shares_of_its_texts(site, model, texts, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", list(enumerate(texts)), ("id", "text")).read_bytes()
    response = site.client.post(f"/sheets/code?name=a.csv&model={model.name}", content=sheet)
    summary = json.loads(response.text.splitlines()[-1])
    estimate = site.post("/estimate", model=model.name, texts=texts).json()
    assert summary["rows"] == len(texts)
    if model.manifest.task == "label":
        assert summary["shares"].items() <= estimate.items()
    else:
        assert summary["shares"] is None


def test_other_protocols_give_the_label_or_refuse(site, model, texts):
    name, tensor = model.name, {"name": "t", "datatype": "BYTES", "shape": [len(texts)]}
    choices = "".join(f'<Choice value="{label}"/>' for label in model.labels)
    config = form(choices, more='choice="multiple"' * (model.manifest.task == "labels"))
    tasks = [{"data": {"words": text}} for text in texts]
    annotated = event("CREATED", project(1, config), texts[0], result(model.labels[:1]))
    responses = v2, hf, studio, *_ = [
        site.post(f"/v2/models/{name}/infer", inputs=[tensor | {"data": texts}]),
        site.post(f"/hf/{name}", inputs=texts),
        site.post(f"/label-studio/{name}/predict", label_config=config, tasks=tasks),
        site.client.get(f"/v2/models/{name}"),
        site.post(f"/label-studio/{name}/setup", schema=config),
    ]
    if model.manifest.task in WITHOUT_LABELS:
        assert all("only labels" in response.json()["error"] for response in responses)
        site.post(f"/label-studio/{name}/webhook", **annotated)
        send(site, model=name)
        assert not items(site, 1, name)
        return
    assert {response.status_code for response in responses} == {200}
    replies = model.predict(texts)
    labels = [reply["label"] for reply in replies]
    assert v2.json()["outputs"][0]["data"] == [label or "" for label in labels]
    assert [top[0]["label"] if top else None for top in hf.json()] == labels
    for reply, found in zip(replies, studio.json()["results"], strict=True):
        chosen = [choice for each in found["result"] for choice in each["value"]["choices"]]
        assert chosen == reply.get("labels", [reply["label"]] * bool(reply["label"]))
    send(site, annotated, model=name)
    assert len(items(site, 1, name)) == 1


def test_a_sense_needs_its_word(site):
    config = project(2, form('<Choice value="farm"/>'))
    made = event("CREATED", config, "wheat and cattle", result(["farm"]))
    assert "no sense" in refused(site, made, "senses")
    assert not items(site, 2, "senses")


def test_history_outlasts_a_change_of_task(site):
    with open_store(Settings(home=site.log.parent)) as store:
        (key,) = store.add(Submission("value", [Entry("wheat", "farm")])).ids
        response = site.client.get("/models/value/history")
        store.erase("value", [key])
    assert response.json()["feedback"]["compared"] == 0
