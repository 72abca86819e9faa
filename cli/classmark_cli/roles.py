from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark_cli import options, printing

if TYPE_CHECKING:
    from classmark_training.methods.roles.likeness import Pair
    from classmark_training.methods.roles.study import Roles

_PAIRS_SHOWN = 5


@click.command()
@click.argument("messages", type=options.FILE)
@click.option(
    "--count",
    type=click.IntRange(2, 500),
    metavar="N",
    help="The number of topics.  [default: 50, or fewer under 5,000 messages]",
)
@click.option("--report", type=options.FILE, help="Write a report to this HTML file.")
@click.option("--output", type=options.FILE, help="Write a table of pairs of people.")
@click.option("--pair", nargs=2, metavar="A B", help="Compare these two senders.")
@click.option("--sender-column", "sender", metavar="COLUMN", help="[default: sender, from, author]")
@click.option(
    "--recipient-column",
    "recipients",
    multiple=True,
    metavar="COLUMN",
    help="Repeat it to join columns.  [default: to, recipients, recipient, cc, bcc]",
)
@click.option(
    "--text-column",
    "texts",
    multiple=True,
    metavar="COLUMN",
    help="Repeat it to join columns.  [default: subject, body, text]",
)
@options.seed
@options.as_json
def roles(messages: Path, as_json: bool, **given: Any) -> None:
    """Find who writes to whom about what, in a table of messages or an mbox file."""
    from classmark_training.methods.roles.messages import Columns
    from classmark_training.methods.roles.study import RoleOptions, find_roles

    columns = Columns(given.pop("sender"), given.pop("recipients"), given.pop("texts"))
    found = find_roles(messages, RoleOptions(columns, **given))
    written = [f"Wrote {given[name]}" for name in ("report", "output") if given[name]]
    printing.report(as_json, found, [*map(_printable, _lines(found)), *written])


def _printable(line: str) -> str:
    """Makes an address safe to print, since a sender could put control codes in it."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)


def _pairs(title: str, pairs: "list[Pair]") -> list[str]:
    rows = [(p.a, p.b, f"{p.network:.3f}", f"{p.topic:.3f}") for p in pairs[:_PAIRS_SHOWN]]
    return ["", *printing.table((title, "", "Network", "Topic"), rows)] if rows else []


def _lines(found: "Roles") -> Iterator[str]:
    yield f"{found.messages:,} messages from {found.senders:,} senders."
    if found.left_out:
        yield f"Left out {found.left_out:,} with no sender, other recipient or word of their own."
    if found.pair:
        yield from _pairs("Similarity", [found.pair])
        return
    rows = (
        (t.number, f"{t.share:.1%}", " ".join(t.words[:6]), f"{top.sender} > {top.recipient}")
        for t in found.topics
        for top in t.pairs[:1]
    )
    yield from ["", *printing.table(("Topic", "Share", "Words", "Most of all"), rows)]
    yield from _pairs("Closer by topic", found.closer_by_topic)
    yield from _pairs("Closer by network", found.closer_by_network)
