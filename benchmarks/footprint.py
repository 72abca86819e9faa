"""One worker's memory after traffic, and its time until ready, beside MLServer's."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from benchmarks.harness import data, run
from benchmarks.harness.servers import Server, serve_classmark
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.harness.wrk import Route, load, texts_body
from benchmarks.peers import mlserver

OURS, PEER = "classmark, three starter models", "MLServer, one scikit-learn model"
STARTERS = ["bill-topics", "policy-areas", "joy"]


def _megabytes(routes: Sequence[Route], texts: Sequence[str], quick: bool) -> float:
    for route in routes:
        for size in (64,) if quick else (1, 64):
            load(route, texts, size, 1 if quick else 2)
    return routes[0].server.resident_megabytes()


def main() -> None:
    quick = run.parser(__doc__).parse_args().quick
    texts = data.read(data.path("bills_crs", "test")).texts
    with run.scratch() as folder:
        pipeline = mlserver.train(data.read(data.bills(folder, quick)), folder)
        command = mlserver.install()
        starts: dict[str, Callable[[], AbstractContextManager[Server]]] = {
            OURS: serve_classmark,
            PEER: lambda: mlserver.serve_mlserver(command, pipeline, mlserver.Batching()),
        }
        times: dict[str, list[float]] = {name: [] for name in starts}
        for _ in range(2 if quick else 4):
            for name, start in starts.items():
                with start() as server:
                    times[name].append(server.ready_seconds)
        # The first start may compile code, and fills the disk cache.
        ready = {name: min(seconds[1:]) for name, seconds in times.items()}

        with starts[OURS]() as server:
            paths = ("/predict", "/explain")
            routes = [Route(server, path, texts_body(name)) for name in STARTERS for path in paths]
            memory = {OURS: _megabytes(routes, texts, quick)}
        with starts[PEER]() as server:
            memory[PEER] = _megabytes([Route(server, mlserver.PATH, mlserver.body)], texts, quick)

    print_table(
        ["Server", "Resident after traffic, MB", "Ready after the first start, s"],
        ([name, f"{memory[name]:.0f}", f"{ready[name]:.2f}"] for name in starts),
    )
    print_checks(
        [
            Check("Resident memory", memory[OURS], at_most=250, unit=" MB"),
            Check("Time until ready against MLServer", ready[OURS] / ready[PEER], at_most=1),
        ]
    )


if __name__ == "__main__":
    main()
