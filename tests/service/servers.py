"""Real `classmark serve` processes on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from classmark.registry import Registry
from classmark.settings import Settings

COMMAND = [str(Path(sys.executable).with_name("classmark")), "serve"]


def until(condition, seconds=180):
    """Waits for a true value, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return value


def environment(home, **settings):
    """This process's environment, with no classmark settings but the ones given."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("CLASSMARK_")}
    own = {f"CLASSMARK_{name.upper()}": str(value) for name, value in settings.items()}
    return {**inherited, **own, "CLASSMARK_HOME": str(home), "TMPDIR": str(home)}


def add_version(home, name, starter, promote=True):
    """Stores a starter model's weights as the next version of `name`."""
    registry = Registry(Settings(home=home, registry=None, starters=True))
    artifact = registry.artifact(registry.resolve(starter))
    renamed = replace(artifact, manifest=artifact.manifest.model_copy(update={"name": name}))
    ref = registry.add(renamed, lambda manifest: f"# {name} {manifest.version}", {})
    if promote:
        registry.promote(ref, "A test.")
    return registry, ref


def damage(home, ref):
    """Spoils a version's weights, and returns what repairs them."""
    path = home / "registry" / ref.folder / "weights.npy"
    kept = path.rename(home / "kept.npy")
    path.write_bytes(b"damaged")
    return lambda: kept.replace(path)


@dataclass
class Server:
    process: subprocess.Popen
    client: httpx.Client
    port: int
    log: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def post(self, path, **fields):
        return self.client.post(path, json=fields)

    def predictions(self, path="/predict", **fields):
        response = self.post(path, **fields)
        assert response.status_code == 200, response.text
        return response.json()["predictions"]

    def samples(self):
        """A scrape on a new connection, which any worker may take."""
        text = self.client.get("/metrics", headers={"Connection": "close"}).text
        return [s for family in text_string_to_metric_families(text) for s in family.samples]

    def metric(self, name, **labels):
        chosen = (s for s in self.samples() if labels.items() <= s.labels.items())
        return sum(s.value for s in chosen if s.name == name)

    def begin(self, header, path="/predict"):
        """A connection on which only the head of a POST has been sent."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n".encode())
        return connection


@contextmanager
def serving(home, *, workers=1, port=0, ready=True, command=COMMAND, **settings):
    """Starts a server on a free port. `settings` become CLASSMARK_ variables."""
    home.mkdir(exist_ok=True)
    log = home / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--port", str(port), "--workers", str(workers)],
            env=environment(home, **settings),
            stdout=output,
            stderr=output,
        )

    def logged(pattern):
        assert process.poll() is None, log.read_text()
        return re.findall(pattern, log.read_text())

    try:
        url, port = until(lambda: logged(r"Listening on (http://127\.0\.0\.1:(\d+))"))[0]
        if ready:
            until(lambda: len(logged("Ready: ")) == workers)
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            yield Server(process, client, int(port), log)
    finally:
        process.terminate()
        process.wait(90)


def workers_of(server):
    return [p for p in psutil.Process(server.process.pid).children() if p.net_connections()]


def problem(response, status):
    """Checks that a response is a problem document, and returns its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document.keys() == {"type", "title", "status", "detail"}
    assert document["status"] == status
    return document["detail"]
