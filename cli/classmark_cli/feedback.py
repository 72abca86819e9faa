from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.errors import InputError, NotFoundError
from classmark_cli import options
from classmark_cli.printing import report

if TYPE_CHECKING:
    from classmark.feedback.store import Store


def _store() -> "Store":
    from classmark.feedback import open_store
    from classmark.settings import Settings

    return open_store(Settings.read())


def _model(reference: str) -> str:
    """A mistyped name would otherwise look like a model without feedback."""
    from classmark.registry import Registry

    registry = Registry()
    return reference if reference in registry.names() else registry.resolve(reference).name


def _time(value: str) -> datetime:
    time = datetime.fromisoformat(value)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _selection(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        options.as_json,
        click.option("--until", type=_time, metavar="TIME", help="Written before this time."),
        click.option("--since", type=_time, metavar="TIME", help="Such as 2026-03-01T14:00 (UTC)."),
        click.option("--source", help="From this source. '' means those without one."),
        click.argument("name"),
    ):
        command = option(command)
    return command


@click.group()
def feedback() -> None:
    """See and manage the labels that callers have reported."""


@feedback.command()
@click.argument("name")
@options.output
@options.as_json
def export(name: str, output: Path, as_json: bool) -> None:
    """Write a model's feedback and pool to a table, with whatever is set aside."""
    from classmark.feedback.files import write_items
    from classmark.registry import Registry

    with _store() as store:
        items = store.items(_model(name), with_set_aside=True)
    last = Registry().last_outcome(_model(name))
    write_items(output, items, last.ranking if last else ())
    result = {"items": len(items), "output": str(output)}
    report(as_json, result, [f"Items written to {output}: {len(items):,}."])


@feedback.command("import")
@click.argument("name")
@click.argument("file", type=options.FILE)
@options.text_columns
@click.option("--label-column", metavar="COLUMN", default="label", help="The column of labels.")
@click.option("--source", default="", help="The source of rows that name none.")
@options.as_json
def import_items(name: str, file: Path, as_json: bool, **layout: Any) -> None:
    """Store a table's rows as feedback, all or none. Rows without a label join the pool."""
    from classmark.feedback.files import Layout, read_submission
    from classmark.model import Model
    from classmark.registry import Registry

    registry = Registry()
    ref = registry.resolve(name)
    submission = read_submission(file, Model(registry.artifact(ref)), Layout(**layout))
    registry.adopt(ref.name)
    with _store() as store:
        receipt = store.add(submission)
    rows, stored = len(receipt.ids), len(receipt.written)
    line = f"Rows read: {rows:,}. New or corrected: {stored:,}."
    report(as_json, {"rows": rows, "stored": stored}, [line])


@feedback.command("set-aside")
@_selection
def set_aside(name: str, as_json: bool, **chosen: Any) -> None:
    """Keep a source's or a period's items out of training, without erasing them."""
    from classmark.feedback import Selection

    if Selection(**chosen) == Selection():
        raise InputError("Say what to set aside, with --source, --since or --until.")
    with _store() as store:
        count = store.set_aside(_model(name), Selection(**chosen))
    report(as_json, {"items": count}, [f"Items set aside: {count:,}."])


@feedback.command()
@_selection
def restore(name: str, as_json: bool, **chosen: Any) -> None:
    """Bring back items that were set aside: by default, all of them."""
    from classmark.feedback import Selection

    with _store() as store:
        count = store.restore(_model(name), Selection(**chosen))
    report(as_json, {"items": count}, [f"Items restored: {count:,}."])


@feedback.command()
@click.argument("name")
@click.argument("ids", nargs=-1, required=True)
@options.as_json
def delete(name: str, ids: tuple[str, ...], as_json: bool) -> None:
    """Erase items for good, with their texts' copies in the pool."""
    with _store() as store:
        erased = store.erase(name, ids)
    if missing := sorted(set(ids) - set(erased)):
        raise NotFoundError(
            f"{name} has no feedback with the id {', '.join(map(repr, missing))}. "
            f"Items erased: {len(erased):,}."
        )
    report(as_json, {"items": len(erased)}, [f"Items erased: {len(erased):,}."])
