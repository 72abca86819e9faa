import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from classmark.registry import Promotion
from tests.service.servers import (
    COMMAND,
    add_version,
    damage,
    environment,
    problem,
    serving,
    until,
    workers_of,
)


def test_guessed_paths_and_names_add_no_series(server):
    def series_after(guesses):
        for guess in guesses:
            server.client.get(f"/{guess}")
            server.client.get(f"/models/{guess}")
            server.client.request("PATCH", f"/models/{guess}")
            server.post("/predict", model=guess, text="a")
            server.post("/predict", model=f"joy@{guess}", text="a")
        server.samples()
        return {(s.name, *sorted(s.labels.items())) for s in server.samples()}

    assert series_after(["first"]) == series_after(f"guess{n}" for n in range(20))
    assert server.metric("classmark_requests_total", route="/models/{name}", status="404") >= 21


def test_one_worker_is_one_process(server):
    assert psutil.Process(server.process.pid).children() == []


@pytest.mark.parametrize(("quota", "workers"), [("max", 8), ("200000", 2), ("50000", 1)])
def test_workers_and_threads_follow_the_cpu_quota(tmp_path, quota, workers):
    """On what looks like a machine of 64 processors, with the quota in its cgroup's file."""
    script = f"""
import builtins, io, os, sys, uvicorn
from classmark_service import server
LIMIT, real_open, real_exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists
builtins.open = lambda path, *more, **named: (
    io.StringIO("{quota} 100000") if path == LIMIT else real_open(path, *more, **named)
)
os.path.exists = lambda path: path == LIMIT or real_exists(path)
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(64))
def report(config, *_):
    print(config.workers, os.environ["OPENBLAS_NUM_THREADS"])
    sys.exit()
server._supervise = uvicorn.Server = report
server.run("127.0.0.1", 0, None)
"""
    variables = {k: v for k, v in environment(tmp_path).items() if k != "OPENBLAS_NUM_THREADS"}
    output = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert output.split() == [str(workers), "1"]


def test_serving_leaves_the_training_stack_unimported(tmp_path):
    script = (
        "import sys, classmark, classmark_service.app as app, classmark_service.server\n"
        "app.create_app(); classmark.load('joy').explain('good')\n"
        "print({'sklearn', 'scipy.sparse', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=environment(tmp_path))
    assert output.strip() == b"set()"


def test_two_workers_share_metrics_and_finish_requests_on_sigterm(tmp_path):
    with serving(tmp_path, workers=2, models="joy") as server:
        body = json.dumps({"model": "joy", "text": "I love it"}).encode()
        workers = workers_of(server)
        assert len(workers) == 2
        for resting in workers:  # The other worker then takes every connection.
            resting.suspend()
            try:
                for _ in range(100):
                    server.client.post("/predict", content=body, headers={"Connection": "close"})
            finally:
                resting.resume()
        for _ in range(5):
            assert server.metric("classmark_predictions_total", model="joy") == 200
            assert server.metric("classmark_requests_total", route="/predict", status="200") == 200
            assert (
                server.metric("classmark_request_duration_seconds_count", route="/predict") == 200
            )
        assert "Models: joy." in problem(server.post("/predict", model="bill-topics", text=""), 404)

        assert list(tmp_path.glob("classmark-metrics-*"))
        with server.begin(f"Content-Length: {len(body)}\r\nExpect: 100-continue") as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            until(lambda: not all(w.is_running() and w.status() != "zombie" for w in workers))
            connection.sendall(body)
            with connection.makefile("rb") as reply:
                assert b'"label":"joy"' in reply.read()
        assert server.process.wait(60) == 0
    assert not list(tmp_path.glob("classmark-metrics-*"))


def test_the_service_follows_the_registry(tmp_path):
    registry, first = add_version(tmp_path, "mine", "joy")
    repair = damage(tmp_path, first)
    with serving(tmp_path, ready=False, starters=False) as server:

        def answer(model="mine"):
            reply = server.post("/predict", model=model, text="I love farm subsidies").json()
            return reply["version"], "path" in reply["predictions"][0]

        assert "mine@1" in problem(server.post("/predict", model="mine", text="a"), 503)
        assert "mine" in problem(server.client.get("/readyz"), 503)
        assert server.client.get("/healthz").status_code == 200
        assert "weights.npy is damaged" in server.log.read_text()
        repair()
        until(lambda: server.client.get("/readyz").status_code == 200)

        _, second = add_version(tmp_path, "mine", "bill-topics", promote=False)
        assert answer("mine@candidate") == answer("mine@2") == ("2", True)
        assert answer() == ("1", False)
        assert server.client.get("/models/mine").json()["candidate"] == "2"

        seen = set()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(registry.promote, second, "A test.")
            until(lambda: seen.add(answer()) or ("2", True) in seen)
        assert seen <= {("1", False), ("2", True)}

        _, third = add_version(tmp_path, "mine", "joy", promote=False)
        damage(tmp_path, third)
        entry = Promotion(number=3, version=third.version, reason="Past the registry's own check.")
        registry.storage.create("mine/promotions/3", entry.model_dump_json().encode())
        until(lambda: "Cannot load mine@3" in server.log.read_text())
        assert answer() == ("2", True)
        assert server.client.get("/readyz").status_code == 200

        add_version(tmp_path, "another", "joy")
        until(lambda: len(server.client.get("/models").json()["models"]) == 2)
    assert server.process.returncode == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "is in use"),
        ({"models": "joy, jot"}, "lacks: jot."),
        ({"max_texts": "many"}, "CLASSMARK_MAX_TEXTS"),
        ({"canary": "joy@candidate=0.1"}, "CLASSMARK_CANARY: Give a numbered version"),
    ],
)
def test_mistakes_at_start_exit_with_a_message(server, tmp_path, settings, message):
    result = subprocess.run(
        [*COMMAND, "--port", str(server.port)],
        env=environment(tmp_path, **settings),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr
