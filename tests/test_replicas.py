"""Several machines' worth of processes, sharing only a bucket and a database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

import classmark
from classmark.errors import ConflictError, UnavailableError
from classmark.registry import Registry
from tests import models
from tests.buckets import s3  # noqa: F401
from tests.databases import postgres  # noqa: F401
from tests.samples import topic_rows, write_csv
from tests.service.servers import serving, until
from tests.test_loop import finish, start
from tests.training.versions.test_retrain import SLANG

# ruff: noqa: F811


def test_racing_writers_overwrite_nothing_in_a_bucket(s3, monkeypatch, home, run):
    monkeypatch.setenv("CLASSMARK_REGISTRY", s3.create())

    def race(_):
        registry = Registry()
        ref = registry.add(models.flat(), lambda manifest: manifest.version, {})
        with suppress(ConflictError):
            return registry.promote(ref, "race", after=0)

    models.flat()
    with ThreadPoolExecutor(8) as threads:
        (winner,) = filter(None, threads.map(race, range(8)))
    assert Registry().versions("test") == [str(n) for n in range(1, 9)]
    for copy in home.glob("cache/*/weights.npy"):
        copy.unlink()
        copy.write_bytes(b"damaged")
    assert classmark.load("test").version == winner.version
    assert len(run("models", "prune", "test", "--keep", 1, "--json")["pruned"]["test"]) >= 6


def test_an_unreadable_registry_is_never_taken_for_an_empty_one(s3, monkeypatch, home, tmp_path):
    (tmp_path / "file").touch()
    for registry in (tmp_path / "file", "s3://no-such-bucket/models"):
        monkeypatch.setenv("CLASSMARK_REGISTRY", str(registry))
        with pytest.raises(UnavailableError):
            classmark.load("joy")
    with serving(home, ready=False, registry=registry, models="joy") as server:
        assert server.post("/predict", model="joy", text="happy").status_code == 503
        assert [server.client.get(path).status_code for path in ("/healthz", "/readyz")] == [
            200,
            503,
        ]


def test_two_replicas_and_a_retraining_job(s3, postgres, run, monkeypatch, tmp_path):
    shared = {"registry": s3.create(), "database": postgres.create()}
    for name, value in shared.items():
        monkeypatch.setenv(f"CLASSMARK_{name.upper()}", value)
    run("train", write_csv(tmp_path / "a.csv", topic_rows()), "--name", "m")
    rows, acknowledged = [*SLANG, *dict(topic_rows(120, seed=7)).items()], []
    with (
        serving(tmp_path / "one", models="m", **shared) as one,
        serving(tmp_path / "two", models="m", **shared) as two,
    ):

        def send(at):
            if at == len(rows) // 2:
                one.process.kill()
            for server in (one, two) if at % 2 else (two,):
                with suppress(httpx.TransportError):
                    reply = server.post("/feedback", model="m", text=rows[at][0], label=rows[at][1])
                    if reply.status_code == 201:
                        acknowledged.append(server)
                        return

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(send, range(len(rows))))
        assert len(acknowledged) == len(rows)
        assert any(server is one for server in acknowledged)
        assert run("feedback", "export", "m", "--output", tmp_path / "f.csv", "--json")[
            "items"
        ] == len(rows)

        assert finish(start(tmp_path / "job", "m", **shared))["promoted"]
        until(lambda: two.post("/predict", model="m", text="x").json()["version"] == "2")

        s3.process.kill()
        with postgres.down():
            until(lambda: "Cannot read the registry" in two.log.read_text())
            assert two.predictions(model="m", text=SLANG[0][0])[0]["label"] == "farm"
            assert two.client.get("/readyz").status_code == 200
