from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.errors import InputError, NotFoundError
from classmark_cli import options
from classmark_cli.printing import report

if TYPE_CHECKING:
    from classmark.feedback.store import Store
    from classmark_training.versions.erase import Matches

_MATCHES_SHOWN = 20


def _store() -> "Store":
    from classmark.feedback import open_store
    from classmark.settings import Settings

    return open_store(Settings.read())


def _model(reference: str) -> str:
    """Returns the model's name, and refuses an unknown one rather than show no feedback."""
    from classmark.registry import Registry

    registry, name = Registry(), reference.partition("@")[0]
    return name if name in registry.names() else registry.resolve(name).name


def _time(value: str) -> datetime:
    time = datetime.fromisoformat(value)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


_selection = options.together(
    click.argument("name"),
    click.option("--source", help="From this source. '' means those without one."),
    click.option("--since", type=_time, metavar="TIME", help="Such as 2026-03-01T14:00 (UTC)."),
    click.option("--until", type=_time, metavar="TIME", help="Written before this time."),
    options.as_json,
)


@click.group()
def feedback() -> None:
    """See and manage the labels that callers have reported."""


@feedback.command()
@click.argument("name")
@options.output
@options.as_json
def export(name: str, output: Path, as_json: bool) -> None:
    """Write a model's feedback and pool to a table, with whatever is set aside."""
    from classmark.feedback.erasures import read_feedback
    from classmark.feedback.files import write_snapshot
    from classmark.registry import Registry

    name = _model(name)
    with _store() as store:
        snapshot = read_feedback(Registry(), store, name)
    last, count = Registry().last_outcome(name), len(snapshot.items)
    write_snapshot(output, name, snapshot, last.ranking if last else ())
    result = {"items": count, "output": str(output)}
    report(as_json, result, [f"Items written to {output}: {count:,}."])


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
    model = Model(registry.artifact(ref))
    submission, provenance = read_submission(file, model, Layout(**layout))
    registry.adopt(ref.name)
    with _store() as store:
        receipt = store.merge(submission, provenance)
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
@click.option("--held", is_flag=True, help="Instead, labels that a rollback or the gate holds.")
def restore(name: str, held: bool, as_json: bool, **chosen: Any) -> None:
    """Bring back items that were set aside: by default, all of them."""
    from classmark.feedback import Selection
    from classmark.feedback.holds import held_ids
    from classmark.registry import Registry

    name, selection = _model(name), Selection(**chosen)
    with _store() as store:
        if held:
            count = store.resend(name, selection, held_ids(Registry(), name, store.snapshot(name)))
        else:
            count = store.restore(name, selection)
    report(as_json, {"items": count}, [f"Items restored: {count:,}."])


@feedback.command()
@click.argument("name")
@click.argument("ids", nargs=-1)
@click.option(
    "--containing",
    metavar="TEXT",
    help="In place of ids: all feedback, pool texts and stored rows that contain this.",
)
@click.option("--yes", "-y", is_flag=True, help="With --containing: erase without asking.")
@options.as_json
def delete(
    name: str, ids: tuple[str, ...], containing: str | None, yes: bool, as_json: bool
) -> None:
    """Erase texts for good, and withdraw the versions that learnt them."""
    from classmark.feedback.erasures import follow_erasures
    from classmark.registry import Registry

    if bool(ids) == (containing is not None):
        raise InputError("Give either ids or --containing.")
    if containing is not None:
        return _delete_containing(_model(name), containing, yes, as_json)
    name, registry = name.partition("@")[0], Registry()
    with _store() as store:
        erased = store.erase(name, ids)
        follow_erasures(registry, store, name)
    if missing := sorted(set(ids) - set(erased)):
        raise NotFoundError(
            f"{name} has no feedback with the id {', '.join(map(repr, missing))}. "
            f"Items erased: {len(erased):,}."
        )
    lines = [f"Items erased: {len(erased):,}.", *_next_steps(name)]
    return report(as_json, {"items": len(erased)}, lines)


def _delete_containing(name: str, words: str, yes: bool, as_json: bool) -> None:
    from classmark.registry import Registry
    from classmark_training.versions import erase

    registry = Registry()
    with _store() as store:
        matches = erase.find(registry, store, name, words)
        for line in _preview(matches):
            click.echo(line, err=True)
        if (matches.items or matches.kept or matches.untraced) and not yes:
            click.confirm("Erase these for good?", abort=True, err=True)
        erase.erase(registry, store, matches)
    items, rows = len(matches.items), sum(len(found.rows) for found in matches.kept)
    lines = [f"Items erased: {items:,}. Stored rows erased: {rows:,}.", *_next_steps(name)]
    report(as_json, {"items": items, "rows": rows}, lines)


def _preview(matches: "Matches") -> list[str]:
    """Lists what would be erased. Texts are quoted, so that none can act on the terminal."""
    places = [("Feedback and pool", [item.text for item in matches.items], matches.stored)]
    for found in matches.kept:
        texts = [row.text for row in found.rows]
        places.append((f"{found.ref}, stored {found.which}", texts, found.stored))
    lines = []
    for place, texts, stored in places:
        lines.append(f"{place}: {len(texts):,} of {stored:,} to erase")
        lines += (f"  {text[:200]!r}" for text in texts[:_MATCHES_SHOWN])
        if len(texts) > _MATCHES_SHOWN:
            lines.append(f"  and {len(texts) - _MATCHES_SHOWN:,} more")
    if matches.untraced:
        versions = ", ".join(map(str, matches.untraced))
        lines.append(f"To withdraw, since the pool has dropped texts that they learnt: {versions}")
    if matches.unsearched:
        lines.append("Production's training rows were not kept, so they cannot be searched.")
    return lines


def _next_steps(name: str) -> list[str]:
    from classmark.registry import Ref, Registry

    registry = Registry()
    production = registry.production(name)
    if not production or not registry.withdrawn(Ref(name, production.version)):
        return []
    return [
        f"Production has learnt from that. `classmark retrain {name}` replaces it, and "
        f"`classmark models prune {name}` then deletes its weights."
    ]
