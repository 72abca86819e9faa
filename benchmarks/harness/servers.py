"""Servers as real processes on loopback, stopped when their block ends."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter, sleep
from urllib.request import ProxyHandler, build_opener

import psutil

from benchmarks.harness.run import CLASSMARK
from benchmarks.harness.timing import two_cores

HOST = "127.0.0.1"
_START_SECONDS = 180


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    ready_seconds: float

    def _processes(self) -> list[psutil.Process]:
        process = psutil.Process(self.pid)
        return [process, *process.children(recursive=True)]

    def resident_megabytes(self) -> float:
        """Of the server and every process that it started."""
        return float(sum(process.memory_info().rss for process in self._processes())) / 1e6

    def wait_until_idle(self) -> None:
        """A slow server works off its queue after the load ends, on the next server's core."""
        while sum(process.cpu_percent(0.1) for process in self._processes()) > 20:
            pass


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def serve(
    command: Sequence[str | Path], port: int, ready_path: str, environment: Mapping[str, str]
) -> Iterator[Server]:
    """Starts a command on the server's core, and waits until `ready_path` answers."""
    url = f"http://{HOST}:{port}"
    opener = build_opener(ProxyHandler({}))
    with TemporaryFile("w+") as log:
        start = perf_counter()
        process = subprocess.Popen(
            ["taskset", "--cpu-list", str(two_cores()[1]), *command],
            env={**os.environ, **environment},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while process.poll() is None and perf_counter() - start < _START_SECONDS:
                with suppress(OSError), opener.open(url + ready_path, timeout=_START_SECONDS):
                    break
                sleep(0.01)
            else:
                log.seek(0)
                raise SystemExit(f"{command[0]} did not become ready:\n{log.read()}")
            yield Server(url, process.pid, perf_counter() - start)
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def serve_classmark(environment: Mapping[str, str] | None = None) -> AbstractContextManager[Server]:
    """`classmark serve` with its defaults: one worker, and metrics on."""
    (port,) = free_ports(1)
    command: list[str | Path] = [CLASSMARK, "serve", "--host", HOST, "--port", str(port)]
    return serve(command, port, "/readyz", environment or {})
