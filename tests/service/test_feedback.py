# ruff: noqa: F811
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count

import httpx
import psutil

from classmark.feedback import open_store
from classmark.registry import Registry
from classmark.settings import Settings
from tests.databases import PASSWORD, database, postgres  # noqa: F401
from tests.models import artifact
from tests.service.servers import problem, serving, until

SECRET = "my private words"


def stored(model="joy", **database):
    with open_store(Settings(**database)) as store:
        return store.items(model)


def send(server, text, label="joy", **fields):
    return server.post("/feedback", model="joy", text=text, label=label, **fields)


def processes(server):
    main = psutil.Process(server.process.pid)
    return [main, *main.children(recursive=True)]


def holding(home, text):
    return [p for p in home.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def test_from_a_reply_to_feedback_to_erasure(home, database):
    words = {"NA": "apple", "None": "hammer", "01": "river", "1": "violin"}
    rows = [(f"{word} number {n}", label) for label, word in words.items() for n in range(12)]
    registry = Registry()
    registry.promote(registry.add(artifact(rows, "odd"), lambda _: "", {}), "A test.")
    with serving(home, models="joy,odd", **database) as server:
        server.predictions(model="joy", text=SECRET)
        assert not list(home.glob("feedback.db*"))

        replies = server.predictions(model="odd", texts=list(words.values()))
        items = [{"text": "a\0", "label": r["label"], "id": r["label"]} for r in replies]
        response = server.post("/feedback", model="odd@1", source="ana", items=items)
        assert response.status_code == 201
        assert response.json() == {"model": "odd", "ids": list(words), "stored": 4}
        found = [(i.label, i.source, i.version) for i in stored("odd", **database)]
        assert found == [(label, "ana", "1") for label in words]

        assert not list(home.rglob("joy/promotions/1"))
        assert send(server, "erase me", id="a/b é").json()["stored"] == 1
        assert list(home.rglob("joy/promotions/1"))
        assert send(server, "erase me", id="a/b é").json()["stored"] == 0
        assert send(server, "erase me", None).json()["stored"] == 1
        for status, response in [
            (409, send(server, SECRET, id="a/b é")),
            (422, send(server, SECRET, SECRET)),
            (422, send(server, SECRET, 1)),
            (422, send(server, " \n")),
            (422, server.post("/feedback", model="joy", label="joy", items=[{"text": SECRET}])),
            (422, server.post("/feedback", model="joy", items=[{"text": SECRET}, {"text": ""}])),
            (413, server.post("/feedback", model="joy", items=[{"text": "a"}] * 10_001)),
            (404, server.post("/feedback", model="jo", text=SECRET)),
            (404, server.client.delete("/feedback/odd/a/b é")),
        ]:
            assert SECRET not in problem(response, status)
        assert server.client.delete("/feedback/joy/a/b é").status_code == 204
        assert holding(home, "erase me") == stored(**database) == []
    assert holding(home, SECRET) == []


def test_sampling_fills_the_pool_and_a_stop_flushes_it(home):
    with serving(home, models="joy", pool_sample=1, max_pool=3) as server:
        server.predictions(model="joy", texts=["a", "b", " ", "a"])
        until(stored, 30)
        assert send(server, "c", id="1").status_code == 201
        server.predictions(model="joy", text="c")
        assert server.client.delete("/feedback/joy/1").status_code == 204
        server.predictions(model="joy", texts=["d", "e"])
    assert [(item.text, item.label) for item in stored()] == [(text, None) for text in "bde"]


def test_nothing_acknowledged_is_lost_or_doubled_by_a_kill(home, database):
    sent, acknowledged = [], []

    def post(client, text):
        items = [{"text": f"{text} {half}", "label": "joy"} for half in "ab"]
        return client.post("/feedback", json={"model": "joy", "items": items})

    def write(url, writer):
        with httpx.Client(base_url=url, trust_env=False) as client, suppress(httpx.TransportError):
            for n in count():
                sent.append(text := f"{writer}-{n}")
                if post(client, text).status_code == 201:
                    acknowledged.append(text)

    def whole(texts):
        return sorted(f"{text} {half}" for text in texts for half in "ab")

    with (
        ThreadPoolExecutor(8) as pool,
        serving(home, workers=2, models="joy", **database) as server,
    ):
        writers = [pool.submit(write, server.url, writer) for writer in range(8)]
        until(lambda: len(acknowledged) > 300, 60)
        for process in processes(server):
            process.kill()
    for writer in writers:
        writer.result()
    survivors = sorted(item.text for item in stored(**database))
    batches = {text.split()[0] for text in survivors}
    assert survivors == whole(batches)
    assert batches >= set(acknowledged)
    with serving(home, models="joy", **database) as server:
        assert {post(server.client, text).status_code for text in sent} == {201}
    assert sorted(item.text for item in stored(**database)) == whole(sent)


def survives(server, outage, name):
    with outage:
        for _ in range(2):
            refusal = send(server, f"{SECRET} {name}")
            assert "feedback database" in problem(refusal, 503)
            assert refusal.headers["retry-after"]
        assert server.predictions(model="joy", text="Lovely")
        assert server.client.get("/readyz").status_code == 200
    until(lambda: send(server, f"{SECRET} {name}").status_code == 201, 30)
    log = server.log.read_text()
    assert [secret for secret in (SECRET, PASSWORD, "Traceback") if secret in log] == []


def test_postgres_down_at_the_start_then_crashed_then_hung(home, postgres):
    url = postgres.create()
    with ExitStack() as outage:
        outage.enter_context(postgres.down())
        with serving(home, models="joy", database=url) as server:
            survives(server, outage, "start")
            survives(server, postgres.down(), "crash")
            survives(server, postgres.frozen(), "hang")
    assert [item.text.split()[-1] for item in stored(database=url)] == ["start", "crash", "hang"]


def test_sqlite_unable_to_grow_then_locked(home):
    @contextmanager
    def full(server):
        limits = {each: each.rlimit(resource.RLIMIT_FSIZE) for each in processes(server)}
        for process, (_, hard) in limits.items():
            process.rlimit(resource.RLIMIT_FSIZE, (8192, hard))
        yield
        for process, limit in limits.items():
            process.rlimit(resource.RLIMIT_FSIZE, limit)

    @contextmanager
    def locked():
        with closing(sqlite3.connect(home / "feedback.db")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    with serving(home, models="joy") as server:
        assert send(server, "first").status_code == 201
        survives(server, full(server), "full")
        survives(server, locked(), "locked")
    assert [item.text.split()[-1] for item in stored()] == ["first", "full", "locked"]
