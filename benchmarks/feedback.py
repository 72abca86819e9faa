"""Durable single-item posts a second to /feedback, from one worker on SQLite."""

from benchmarks.harness import data, run
from benchmarks.harness.servers import serve_classmark
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.harness.wrk import CONNECTIONS, Route, load
from classmark.feedback import open_store
from classmark.settings import Settings

# A text that came round again would need no write, so there are more than a run can post.
TEXTS_A_SECOND = 30_000


def _body(texts: list[str]) -> object:
    return {"model": "joy", "text": texts[0], "label": "joy"}


def main() -> None:
    seconds = 1 if run.parser(__doc__).parse_args().quick else 5
    bills = data.read(data.path("bills_crs", "test")).texts
    texts = [f"{bills[n % len(bills)]} {n}" for n in range(seconds * TEXTS_A_SECOND)]
    with run.scratch(), serve_classmark() as server, open_store(Settings()) as store:
        route = Route(server, "/feedback", _body)
        load(route, ["The first post creates the database."], 1, 3)
        rate = load(route, texts, 1, seconds)
        stored, megabytes = len(store.items("joy")), server.resident_megabytes()
    if stored < 0.99 * rate.per_second * seconds:
        raise SystemExit(f"Only {stored:,} items were stored, so not every post was a write.")
    print_table(
        ["Connections", "Posts a second", "p99, ms", "Items stored", "Memory, MB"],
        [
            [
                str(CONNECTIONS),
                f"{rate.per_second:,.0f}",
                f"{rate.p99_ms:.1f}",
                f"{stored:,}",
                f"{megabytes:.0f}",
            ]
        ],
    )
    print_checks([Check("Durable posts a second", rate.per_second, at_least=2000, unit="")])


if __name__ == "__main__":
    main()
