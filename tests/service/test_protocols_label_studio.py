"""Requests in the shapes that Label Studio 1.23 sends, without most of the unused fields."""

import json
import sqlite3
from contextlib import closing

import pytest

from classmark.feedback import open_store
from classmark.settings import Settings
from tests.service.servers import add_version, problem, serving, until
from tests.service.test_protocols import SECRET, refusal, spoilt
from tests.training.test_tasks import set_rows, write_sets

BILL = "To amend the Higher Education Act of 1965 to expand student loan forgiveness"


def form(choices, tag="Choices", more=""):
    return f"""<View><Text name="note" value="Read this"/><Text name="body" value="$words"/>
    <Choices name="flag" toName="body"><Choice value="Unsure"/></Choices>
    <{tag} name="answer" toName="body" {more}>{choices}</{tag}></View>"""


JOY = form('<Choice value="JOY"/><Choice value="No" alias="not_joy"/><Choice value="awe"/>')


def result(values, kind="choices", name="answer"):
    return {"from_name": name, "to_name": "body", "type": kind, "value": {kind: values}}


def project(number, config=JOY, created="2027-01-02T09:55:01.482913Z"):
    return {"id": number, "title": "A", "label_config": config, "created_at": created}


def event(action, project, text, *results, id=1, **more):
    annotation = {"id": id, "task": id + 50, "completed_by": 3, "was_cancelled": False}
    return {
        "action": f"ANNOTATION_{action}",
        "annotation": annotation | {"result": [result(["Unsure"], name="flag"), *results], **more},
        "project": project,
        "task": {"id": id + 50, "data": {"words": text}, "meta": {}},
    }


def deletion(project, *ids):
    annotations = [{"id": id} for id in ids]
    return {"action": "ANNOTATIONS_DELETED", "annotations": annotations, "project": project}


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("backend"), models="joy,bill-topics") as running:
        yield running


def send(server, *events, model="joy"):
    """Events take turns, so all are done once an idle one is."""
    path = f"/label-studio/{model}/webhook"
    for each in events:
        assert server.post(path, **each).status_code in (200, 202)
    until(lambda: server.post(path, action="PROJECT_UPDATED").status_code == 200)


def items(server, number, model="joy"):
    with open_store(Settings(home=server.log.parent)) as store:
        return [i for i in store.items(model) if i.id.startswith(f"label-studio:{number}.")]


def stored(server, number, model="joy"):
    return [(item.text, item.label) for item in items(server, number, model)]


def predict(server, model, config, *texts):
    tasks = [{"id": 1, "data": {"words": text}, "annotations": []} for text in texts]
    params = {"login": None, "password": None, "context": None}
    path = f"/label-studio/{model}/predict"
    reply = server.post(path, tasks=tasks, project="1.17", label_config=config, params=params)
    return reply.json()["results"]


def test_annotations_are_stored_corrected_and_erased(backend):
    one, joy, other = project(1), result(["JOY"]), result(["not_joy"])
    send(backend, event("CREATED", one, "a", joy), event("CREATED", one, "a", joy))
    send(backend, event("CREATED", project(2), 42, other), event("CREATED", one, " ", joy, id=2))
    send(
        backend, event("CREATED", project(2, created="2026-05-05T00:00:00Z"), "b", result(["awe"]))
    )
    assert stored(backend, 1) == [("a", "joy")]
    assert items(backend, 1)[0].source == "label-studio:1.1798883701:user-3"
    for change, expected in [
        (event("UPDATED", one, "a", other), [("a", "not_joy")]),
        (event("UPDATED", one, "edited", joy), [("edited", "joy")]),
        (event("UPDATED", one, "edited"), []),
        (event("UPDATED", one, "edited", joy), [("edited", "joy")]),
        (event("UPDATED", one, "edited", joy, was_cancelled=True), []),
        (event("UPDATED", one, SECRET, joy), [(SECRET, "joy")]),
        (deletion(one, 1, 99), []),
    ]:
        send(backend, change)
        assert stored(backend, 1) == expected
    found = [(item.text, item.label, item.new_label) for item in items(backend, 2)]
    assert found == [("42", "not_joy", False), ("b", "awe", True)]


def test_annotations_in_bulk_find_their_tasks(backend):
    chosen = [["JOY"], ["JOY", "not_joy"], ["not_joy"]]
    each = [event("", None, f"text {n}", result(c), id=n) for n, c in enumerate(chosen)]
    bulk = {"annotation": [e["annotation"] for e in each], "task": [e["task"] for e in each[::-1]]}
    send(backend, {"action": "ANNOTATIONS_CREATED", "project": project(3), **bulk})
    assert stored(backend, 3) == [("text 0", "joy"), ("text 2", "not_joy")]


def test_events_wait_in_order_for_a_busy_database(backend):
    four, path = project(4), "/label-studio/joy/webhook"
    send(backend, event("CREATED", four, "a", result(["JOY"])))
    with closing(sqlite3.connect(backend.log.parent / "feedback.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        for each in (
            event("CREATED", four, "b", result(["JOY"]), id=2),
            deletion(four, 2),
            event("UPDATED", four, "a", result(["not_joy"])),
        ):
            assert backend.post(path, **each).status_code == 202
        until(lambda: "feedback database" in backend.log.read_text())
    send(backend)
    assert stored(backend, 4) == [("a", "not_joy")]


def test_a_hierarchy_as_a_taxonomy_or_as_its_top_level(backend):
    top, leaf = backend.predictions(model="bill-topics", text=BILL)[0]["path"]
    path = [top["name"], leaf["name"]]
    choices = '<Choice value="{}"><Choice value="{}"/><Choice value="Tutors"/></Choice>'
    tree = form(choices.format(*path), "Taxonomy")
    assert predict(backend, "bill-topics", tree, BILL)[0]["result"] == [result([path], "taxonomy")]
    (flat,) = predict(backend, "bill-topics", form(f'<Choice value="{path[0]}"/>'), BILL)
    assert (flat["result"], flat["score"]) == ([result(path[:1])], top["probability"])
    for id, chosen in enumerate([path, [path[0], "Tutors"]]):
        made = event("CREATED", project(5, tree), BILL, result([chosen], "taxonomy"), id=id)
        send(backend, made, model="bill-topics")
    found = [(item.label, item.parent) for item in items(backend, 5, "bill-topics")]
    assert found == [(leaf["label"], None), ("Tutors", top["label"])]


def test_several_labels(run, home, tmp_path):
    rows = set_rows(400, 0)
    run("train", write_sets(tmp_path / "a.jsonl", rows, None), "--name", "m")
    text, labels = next(row for row in rows if len(row[1]) == 2)
    config = form("".join(f'<Choice value="{x}"/>' for x in labels), more='choice="multiple"')
    with serving(home, models="m") as server:
        (found,) = predict(server, "m", config, text)[0]["result"]
        assert sorted(found["value"]["choices"]) == sorted(labels)
        # The server stops while its first event is still opening the store.
        made = event("CREATED", project(1, config), text, found)
        assert server.post("/label-studio/m/webhook", **made).is_success
    assert json.loads(stored(server, 1, "m")[0][1]) == sorted(labels)


def test_setup_names_the_version_and_keeps_no_token(backend):
    fields = {"project": "1.17", "schema": JOY, "access_token": "TOKEN", "extra_params": None}
    assert backend.post("/label-studio/joy/setup", **fields).json() == {"model_version": "joy@1"}
    assert "model's labels" in refusal(
        backend.post("/label-studio/bill-topics/setup", **fields), 422
    )
    add_version(backend.log.parent, "joy", "joy")
    until(lambda: "joy@2" in backend.post("/label-studio/joy/setup", **fields).text)
    lovely, missing = predict(backend, "joy", JOY, "What a lovely day!", None)
    assert (lovely["result"], lovely["model_version"]) == ([result(["JOY"])], "joy@2")
    assert missing["result"] == []
    assert "TOKEN" not in backend.log.read_text()


def test_xml_may_declare_nothing(backend, tmp_path):
    (tmp_path / "label").write_text("joy")
    for entity in ('"joy"', f'SYSTEM "{(tmp_path / "label").as_uri()}"'):
        xml = f"<!DOCTYPE View [<!ENTITY e {entity}>]>" + form('<Choice value="joy">&e;</Choice>')
        assert "no DTD" in refusal(backend.post("/label-studio/joy/setup", schema=xml), 422)
    deep = form('<Choice value="joy">' * 3000 + "</Choice>" * 3000)
    assert backend.post("/label-studio/joy/setup", schema=deep).is_success
    refusal(backend.post("/label-studio/joy/setup", schema=" " * (1 << 21)), 413)


def test_a_bad_event_is_refused_without_an_echo(backend):
    path, good = "/label-studio/joy/webhook", event("UPDATED", project(6), SECRET, result(["JOY"]))
    responses = [backend.client.post(path, content=json.dumps(each)) for each in spoilt(good)]
    assert {response.status_code for response in responses} <= {200, 202, 400, 422}
    assert not any(SECRET in response.text for response in responses)
    problem(backend.client.post(path, json=good, headers={"Origin": "https://site.example"}), 403)
    send(backend)
    assert SECRET not in backend.log.read_text()
    assert "Traceback" not in backend.log.read_text()
