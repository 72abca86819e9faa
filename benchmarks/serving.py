"""Requests a second from one worker, beside FastAPI + fastText and MLServer + scikit-learn."""

import secrets
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from benchmarks.harness import data, run
from benchmarks.harness.servers import serve_classmark
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.harness.wrk import CONNECTIONS, Rate, Route, load, texts_body
from benchmarks.peers import fast_text, fast_text_service, mlserver
from benchmarks.peers.mlserver import Batching

PREDICT, EXPLAIN = "classmark /predict", "classmark /explain"
FASTTEXT, MLSERVER = "FastAPI + fastText", "MLServer + scikit-learn"
FASTTEXT_TARGETS = {1: 2, 64: 4}  # by texts in a request
BATCHINGS = [Batching(CONNECTIONS, 0.01), Batching(CONNECTIONS, 0.002), Batching(16, 0.005)]
Rates = dict[tuple[str, int], Rate]


def _options() -> Namespace:
    def pair(text: str) -> tuple[str, str]:
        name, value = text.split("=", 1)
        return name, value

    parser = run.parser(__doc__)
    for flag, meaning in (("--env", "classmark's environment"), ("--header", "its requests")):
        parser.add_argument(
            flag,
            type=pair,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help=f"add to {meaning}",
        )
    parser.add_argument("--no-keys", action="store_true", help="serve without API keys")
    return parser.parse_args()


def _keys() -> tuple[dict[str, str], dict[str, str]]:
    """An environment with a key for each scope, and the header that may predict."""
    keys = {scope: secrets.token_urlsafe() for scope in ("PREDICT", "FEEDBACK", "ADMIN")}
    environment = {f"CLASSMARK_{scope}_KEYS": key for scope, key in keys.items()}
    return environment, {"Authorization": f"Bearer {keys['PREDICT']}"}


@contextmanager
def _routes(options: Namespace) -> Iterator[dict[str, Route]]:
    with run.scratch() as folder, ExitStack() as stack:
        source = data.bills(folder, options.quick)
        rows = data.read(source)
        run.progress("Training classmark and its peers")
        environment, headers = ({}, {}) if options.no_keys else _keys()
        environment.update(options.env)
        headers.update(options.header)
        body = texts_body(run.train(source, "bills"))
        fasttext, pipeline = fast_text.train(rows, folder), mlserver.train(rows, folder)
        command = mlserver.install()

        ours = stack.enter_context(serve_classmark(environment))
        peer = stack.enter_context(fast_text_service.serve_fasttext(fasttext))
        routes = {
            PREDICT: Route(ours, "/predict", body, headers),
            EXPLAIN: Route(ours, "/explain", body, headers),
            FASTTEXT: Route(peer, "/predict", fast_text_service.body),
        }
        for batching in BATCHINGS[:1] if options.quick else BATCHINGS:
            peer = stack.enter_context(mlserver.serve_mlserver(command, pipeline, batching))
            name = f"{MLSERVER}, batches of {batching.requests} in {batching.seconds * 1e3:g} ms"
            routes[name] = Route(peer, mlserver.PATH, mlserver.body)
        yield routes


def _best_rates(routes: Mapping[str, Route], texts: Sequence[str], quick: bool) -> Rates:
    """The routes take turns, and each keeps its best round, which leaves out its warm-up."""
    rounds, seconds = (1, 1) if quick else (3, 2)
    best: Rates = {}
    for number in range(rounds):
        run.progress(f"Round {number + 1} of {rounds}")
        for size in FASTTEXT_TARGETS:
            for name, route in routes.items():
                rate = load(route, texts, size, seconds)
                best[name, size] = max(rate, best.get((name, size), rate))
    return best


def _checks(rates: Rates) -> Iterator[Check]:
    for size, target in FASTTEXT_TARGETS.items():
        speed = {name: rate.per_second for (name, count), rate in rates.items() if count == size}
        ours, title = speed[PREDICT], f"{size} a request:"
        batched = max(value for name, value in speed.items() if name.startswith(MLSERVER))
        yield Check(f"{title} speed against {FASTTEXT}", ours / speed[FASTTEXT], at_least=target)
        yield Check(f"{title} speed against the best {MLSERVER}", ours / batched, at_least=5)
        yield Check(f"{title} cost of /explain against /predict", ours / speed[EXPLAIN], at_most=3)


def main() -> None:
    options = _options()
    texts = data.read(data.path("bills_crs", "test")).texts
    with _routes(options) as routes:
        rates = _best_rates(routes, texts, options.quick)
    print_table(
        ["Server", "Texts a request", "Requests a second", "p99, ms"],
        (
            [name, str(size), f"{rate.per_second:,.0f}", f"{rate.p99_ms:.1f}"]
            for (name, size), rate in rates.items()
        ),
    )
    print_checks(_checks(rates))


if __name__ == "__main__":
    main()
