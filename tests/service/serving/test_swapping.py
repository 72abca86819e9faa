import json
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.service.servers import add_version, problem, serving, until

BODY = json.dumps({"model": "mine", "text": "I love farm subsidies"}).encode()
REQUEST = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (
    len(BODY),
    BODY,
)
PIPELINED, CLIENTS, SWAPS = 50, 4, 50


def version(server):
    return server.post("/predict", model="mine", text="a").json()["version"]


def loaded(server):
    """The versions that the process holds."""
    held = (s for s in server.samples() if s.name == "classmark_version_loaded" and s.value)
    return {sample.labels["version"] for sample in held}


def hammer(port, least, stop):
    """Keeps one connection busy. Returns the versions that answered, in order."""
    versions, sent = [], 0
    with (
        socket.create_connection(("127.0.0.1", port), timeout=60) as connection,
        connection.makefile("rb") as replies,
    ):
        while sent < least or not stop.is_set():
            connection.sendall(REQUEST * PIPELINED)
            sent += PIPELINED
            for _ in range(PIPELINED):
                head = b"".join(iter(lambda: replies.readline().strip(), b""))
                assert head.startswith(b"HTTP/1.1 200"), head
                reply = json.loads(replies.read(int(re.search(rb"length: (\d+)", head)[1])))
                number = int(reply["version"])
                # Even versions are hierarchies, so a reply that mixed two would show.
                assert ("path" in reply["predictions"][0]) == (number % 2 == 0)
                if versions[-1:] != [number]:
                    versions.append(number)
    return versions


def swap_under_load(server, home, numbers, requests):
    stop = threading.Event()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            pool.submit(hammer, server.port, requests // CLIENTS, stop) for _ in range(CLIENTS)
        ]
        try:
            for number in numbers:
                add_version(home, "mine", "joy" if number % 2 else "bill-topics")
                # Pruned while it may still be the one that is serving.
                shutil.rmtree(home / f"registry/mine/versions/{number - 1}")
                until(lambda n=number: version(server) == str(n), 30)
        finally:
            stop.set()
    return [client.result() for client in clients]


def test_swaps_under_load_lose_no_request_and_no_memory(tmp_path):
    add_version(tmp_path, "mine", "joy")
    with serving(tmp_path, starters=False, poll_seconds=0.02) as server:
        process = psutil.Process(server.process.pid)
        swap_under_load(server, tmp_path, range(2, 6), 5000)
        memory, files = process.memory_info().rss, process.num_fds()

        for seen in swap_under_load(server, tmp_path, range(6, 6 + SWAPS), 100_000):
            assert seen == sorted(seen)
            assert len(seen) > SWAPS / 2
        assert server.metric("classmark_requests_total", status="200") > 105_000
        # A leak of 100 bytes a request would exceed this.
        assert process.memory_info().rss - memory < 8 << 20
        until(lambda: loaded(server) == {str(5 + SWAPS)}, 10)
        assert len({s.labels["version"] for s in server.samples() if "version" in s.labels}) == 3
        until(lambda: process.num_fds() <= files, 10)
        assert "ERROR" not in server.log.read_text()


def test_by_default_a_swap_comes_within_five_seconds_and_pruned_versions_are_let_go(tmp_path):
    registry, first = add_version(tmp_path, "mine", "joy")
    with serving(tmp_path, starters=False) as server:
        add_version(tmp_path, "mine", "joy")
        until(lambda: version(server) == "2", 5)
        registry.rollback("mine")
        until(lambda: version(server) == "1", 5)
        add_version(tmp_path, "mine", "joy")
        until(lambda: version(server) == "3", 5)

        assert server.predictions(model="mine@2", text="I love it")[0]["label"] == "joy"
        assert "2" in loaded(server)
        for number in (first.version, "2"):
            shutil.rmtree(tmp_path / "registry/mine/versions" / number)
        until(lambda: loaded(server) == {"3"}, 10)
        until(lambda: server.post("/predict", model="mine@2", text="a").status_code != 200, 10)
        assert "versions: 3" in problem(server.post("/predict", model="mine@2", text="a"), 404)
