"""Requests in the shapes that Label Studio 1.23 sends, without most of the unused fields."""

import json
import sqlite3
from contextlib import closing, contextmanager
from xml.sax.saxutils import quoteattr

import pytest

import classmark
from classmark.feedback import open_store
from classmark.settings import Settings
from tests.service.protocols.test_protocols import SECRET, refusal, spoilt
from tests.service.servers import add_version, problem, serving, until, workers_of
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


def hook(server, sent, model="joy"):
    return server.post(f"/label-studio/{model}/webhook", **sent)


def send(server, *events, model="joy"):
    for each in events:
        response = hook(server, each, model)
        assert response.status_code == 200, response.text


def refused(server, sent, model="joy"):
    """Checks that an event is refused and logged, and returns why."""
    before = len(server.log.read_text())
    why = refusal(hook(server, sent, model), 422)
    logged = [json.loads(line)["message"] for line in server.log.read_text()[before:].splitlines()]
    assert f"A Label Studio event was not stored: {why}" in logged
    return why


def send_and_leave(server, sent):
    body = json.dumps(sent).encode()
    with server.begin(f"Content-Length: {len(body)}", "/label-studio/joy/webhook") as connection:
        connection.sendall(body)


@contextmanager
def busy_database(server):
    with closing(sqlite3.connect(server.log.parent / "feedback.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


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
    send(backend, event("CREATED", project(2), 42, other))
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
    why = refused(backend, {"action": "ANNOTATIONS_CREATED", "project": project(3), **bulk})
    assert why.startswith("label-studio:3.1798883701:1: It has several choices")
    assert stored(backend, 3) == [("text 0", "joy"), ("text 2", "not_joy")]


def test_an_event_that_waits_for_the_database_gets_an_error_and_is_still_stored(backend):
    four = project(4)
    send(backend, event("CREATED", four, "a", result(["JOY"])))
    with busy_database(backend):
        send_and_leave(backend, event("CREATED", four, "b", result(["JOY"]), id=2))
        backend.samples()  # By its reply, the worker has read that event.
        send_and_leave(backend, event("UPDATED", four, "a", result(["not_joy"])))
        assert "not stored yet" in refusal(hook(backend, deletion(four, 2)), 503)
    until(lambda: hook(backend, {"action": "PROJECT_UPDATED"}).status_code == 200)
    assert stored(backend, 4) == [("a", "not_joy")]


@pytest.mark.parametrize("text", ["a", "long " * 200_000], ids=["short", "long"])
def test_an_event_is_stored_although_its_sender_hangs_up_at_once(backend, text):
    send_and_leave(backend, event("CREATED", project(len(text) + 99), text, result(["JOY"])))
    until(lambda: stored(backend, len(text) + 99) == [(text, "joy")], 60)


def test_what_was_acknowledged_survives_a_kill(home):
    with serving(home, models="joy") as server:
        made = [event("CREATED", project(1), f"text {n}", result(["JOY"]), id=n) for n in (1, 2)]
        send(server, *made, deletion(project(1), 1))
        server.process.kill()
    assert stored(server, 1) == [("text 2", "joy")]


@pytest.mark.parametrize("dies", [False, True])
def test_events_keep_their_order_between_workers(home, dies):
    def queued():
        return len(list(home.glob("*/label-studio/*")))

    with serving(home, models="joy", workers=2) as server:
        first, second = workers_of(server)
        send(server, event("CREATED", project(1), "a", result(["JOY"])))
        try:
            with busy_database(server):
                second.suspend()
                send_and_leave(server, event("UPDATED", project(1), "a", result(["awe"])))
                until(lambda: queued() == 1)
                second.resume()
                first.suspend()
                send_and_leave(server, event("UPDATED", project(1), "a", result(["not_joy"])))
                until(lambda: queued() == 2)
        finally:
            second.resume()
            first.kill() if dies else first.resume()
        until(lambda: not queued(), 60)
        assert stored(server, 1) == [("a", "not_joy")]


@pytest.mark.parametrize(
    ("value", "data", "text"),
    [
        ("$title: $body", {"title": "Lovely", "body": "A happy day"}, "Lovely: A happy day"),
        ("$a: $b", {"a": "Lovely", "b": "day", "a: $b": ""}, "Lovely: day"),
        ("Note $n. $body.", {"n": 7, "body": "I love $n"}, "Note 7. I love $n."),
        ("$title $body", {"title": None, "body": "I love it"}, " I love it"),
        ("$post.parts[1]", {"post": {"parts": ["no", "I love it"]}}, "I love it"),
        ("$my words", {"my words": "I love it"}, "I love it"),
        ("$text", {"$undefined$": "I love it"}, "I love it"),
    ],
)
def test_a_text_is_what_the_form_shows(backend, value, data, text):
    config = JOY.replace("$words", value)
    made = event("UPDATED", project(7, config), None, result(["JOY"]))
    made["task"]["data"] = data
    send(backend, made)
    assert stored(backend, 7) == [(text, "joy")]
    reply = backend.post("/label-studio/joy/predict", label_config=config, tasks=[made["task"]])
    (expected,) = backend.predictions(model="joy", text=text)
    assert reply.json()["results"][0]["score"] == pytest.approx(expected["probability"], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "results", "why"),
    [
        (" ", [result(["JOY"])], "no text"),
        (["a"], [result(["JOY"])], "no text"),
        ("a", [result(["JOY", "not_joy"])], "several choices"),
        ("a", [result(["JOY", "awe"])], "several choices"),
        ("a", [result(["JOY"], name="gone")], "form does not have"),
        ("a", [result(["JOY"], "labels")], "no `choices`"),
        ("a", [result(["joy"], name="second")], "not read"),
        ("a", [result(["x" * 501])], "500 characters"),
    ],
)
def test_an_annotation_that_is_not_understood_is_refused_and_logged(backend, text, results, why):
    second = '<Choices name="second" toName="body"><Choice value="joy"/></Choices></View>'
    eight = project(8, JOY.replace("</View>", second))
    send(backend, event("UPDATED", eight, "a", result(["not_joy"]), result(["joy"], name="second")))
    assert why in refused(backend, event("UPDATED", eight, text, *results))
    assert why in refused(backend, event("CREATED", eight, text, *results, id=2))
    assert stored(backend, 8) == [("a", "not_joy")]


@pytest.mark.parametrize("action", ["ANNOTATION_CREATED", "ANNOTATIONS_DELETED"])
def test_an_event_with_no_annotation_is_refused(backend, action):
    assert "no annotation" in refused(backend, {"action": action, "project": project(9)})


def control(name, values, more=""):
    choices = "".join(f"<Choice value={quoteattr(value)}/>" for value in values)
    return f'<Choices name="{name}" toName="body" {more}>{choices}</Choices>'


@pytest.mark.parametrize("only", [None, ("3", "6")], ids=["all topics", "two topics"])
@pytest.mark.parametrize("layout", ["one list", "a list a topic", "conditions", "views"])
def test_a_topic_and_its_subtopic_in_several_controls(backend, layout, only):
    labels = classmark.load("bill-topics").label_set.nodes
    labels = [each for each in labels if not only or (each.parent or each.label) in only]
    topics = [label for label in labels if label.parent is None]
    controls = control("topic", [topic.name for topic in topics] + ["Leisure"])
    controls += control("flag", ["Unsure", "Sure", "Other"]) + control("rating", "12345")
    if layout == "one list":
        controls += control("sub", [*{each.name for each in labels if each.parent}, "Tutors"])
    for topic in topics if layout != "one list" else ():
        names = [each.name for each in labels if each.parent == topic.label] + ["Tutors"]
        when = f'visibleWhen="choice-selected" whenChoiceValue={quoteattr(topic.name)}'
        own = control(f"sub{topic.label}", names, when * (layout == "conditions"))
        controls += f"<View {when}>{own}</View>" if layout == "views" else own
    config = f'<View><Text name="body" value="$words"/>{controls}</View>'
    top, leaf = backend.predictions(model="bill-topics", text=BILL)[0]["path"]
    sub = "sub" if layout == "one list" else f"sub{top['label']}"

    def answers(topic, *subtopics):
        return [result([topic], name="topic"), *(result([name], name=sub) for name in subtopics)]

    def update(*chosen):
        rating = result(["1"], name="rating")
        return event("UPDATED", project(10, config), BILL, *answers(*chosen), rating)

    (predicted,) = predict(backend, "bill-topics", config, BILL)
    assert predicted["result"] == answers(top["name"], leaf["name"])
    assert predicted["score"] == leaf["probability"]
    # Several topics have a subtopic of this name.
    others = [each for each in labels if each.name == "Other"]
    assert len(others) > 1
    (own,) = (each.label for each in others if each.parent == top["label"])
    for chosen, expected in [
        ([top["name"], leaf["name"]], (leaf["label"], None)),
        ([top["name"], "Other"], (own, None)),
        ([top["name"]], (top["label"], None)),
        ([top["name"], "Tutors"], ("Tutors", top["label"])),
        (["Leisure"], ("Leisure", None)),
    ]:
        send(backend, update(*chosen), model="bill-topics")
        assert [(i.label, i.parent) for i in items(backend, 10, "bill-topics")] == [expected]
    assert "several choices" in refused(backend, update("Health", leaf["name"]), "bill-topics")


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
    choices = [f'<Choice value="{x}"/>' for x in sorted({x for row in rows for x in row[1]})]
    config = form("".join(choices), more='choice="multiple"')
    with serving(home, models="m") as server:
        (found,) = predict(server, "m", config, text)[0]["result"]
        assert sorted(found["value"]["choices"]) == sorted(labels)
        send(server, event("CREATED", project(1, config), text, found), model="m")
        for partial, why in [
            (form("".join(choices[1:]), more='choice="multiple"'), "list them all"),
            (form("".join(choices)), 'choice="multiple"'),
        ]:
            assert why in refusal(server.post("/label-studio/m/setup", schema=partial), 422)
            assert why in refused(server, event("UPDATED", project(1, partial), text), "m")
    assert json.loads(stored(server, 1, "m")[0][1]) == sorted(labels)


def test_setup_names_the_version_and_keeps_no_token(backend):
    fields = {"project": "1.17", "schema": JOY, "access_token": "TOKEN", "extra_params": None}
    assert backend.post("/label-studio/joy/setup", **fields).json() == {"model_version": "joy@2"}
    assert "model's labels" in refusal(
        backend.post("/label-studio/bill-topics/setup", **fields), 422
    )
    add_version(backend.log.parent, "joy", "joy")
    until(lambda: "joy@3" in backend.post("/label-studio/joy/setup", **fields).text)
    lovely, missing = predict(backend, "joy", JOY, "What a lovely day!", None)
    assert (lovely["result"], lovely["model_version"]) == ([result(["JOY"])], "joy@3")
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
    assert {response.status_code for response in responses} <= {200, 400, 422}
    assert not any(SECRET in response.text for response in responses)
    problem(backend.client.post(path, json=good, headers={"Origin": "https://site.example"}), 403)
    assert "webhook was refused: With no key" in backend.log.read_text()
    assert SECRET not in backend.log.read_text()
    assert "Traceback" not in backend.log.read_text()
