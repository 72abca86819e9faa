"""Load from wrk, on a core of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shutil import which
from tempfile import NamedTemporaryFile

import orjson

from benchmarks.harness.run import call
from benchmarks.harness.servers import Server
from benchmarks.harness.timing import two_cores

CONNECTIONS = 32
Body = Callable[[list[str]], object]


@dataclass(frozen=True)
class Route:
    server: Server
    path: str
    body: Body
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, order=True)
class Rate:
    per_second: float
    p99_ms: float


def texts_body(model: str) -> Body:
    """A request to classmark's /predict or /explain."""
    return lambda texts: {"model": model, "texts": texts}


def load(route: Route, texts: Sequence[str], size: int, seconds: int) -> Rate:
    """Posts all of `texts` over and over, `size` in a request. Any failure ends the run."""
    if not which("wrk"):
        raise SystemExit("This benchmark needs wrk. On Debian: apt-get install wrk")
    url = route.server.url + route.path
    with NamedTemporaryFile() as bodies:
        for at in range(0, len(texts) - size + 1, size):
            bodies.write(orjson.dumps(route.body(list(texts[at : at + size]))) + b"\n")
        bodies.flush()
        output = call(
            *("taskset", "--cpu-list", str(two_cores()[0]), "wrk", "--threads=1", "--timeout=60s"),
            *(f"--connections={CONNECTIONS}", f"--duration={seconds}s"),
            *(f"--header={name}: {value}" for name, value in route.headers.items()),
            *("--script", Path(__file__).with_suffix(".lua"), url, "--", bodies.name),
        )
    totals = orjson.loads(output.splitlines()[-1])
    if totals["refused"] or totals["lost"] or not totals["replies"]:
        raise SystemExit(f"{url} did not answer every request with a 2xx status: {totals}")
    route.server.wait_until_idle()
    return Rate(totals["replies"] / totals["seconds"], totals["p99_ms"])
