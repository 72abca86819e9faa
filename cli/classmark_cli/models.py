from pathlib import Path
from typing import TYPE_CHECKING

import click

from classmark_cli import options
from classmark_cli.printing import report, table

if TYPE_CHECKING:
    from classmark.registry import Promotion, Registry


_force = click.option(
    "--force", is_flag=True, help="Even if the gate refused it, or its feedback is set aside."
)


def _registry() -> "Registry":
    from classmark.registry import Registry

    return Registry()


@click.group()
def models() -> None:
    """See and manage the versions of models."""


@models.command("list")
@options.as_json
def list_models(as_json: bool) -> None:
    """List the models and their versions."""
    registry = _registry()
    names = registry.names()
    rows = [
        (n, registry.resolve(n).version, registry.candidate(n), registry.versions(n)) for n in names
    ]
    keys = ("name", "production", "candidate", "versions")
    cells = (
        (name, live, candidate or "", " ".join(every)) for name, live, candidate, every in rows
    )
    result = {"models": [dict(zip(keys, row, strict=True)) for row in rows]}
    report(as_json, result, table([key.title() for key in keys], cells))


@models.command()
@click.argument("model")
@options.as_json
def show(model: str, as_json: bool) -> None:
    """Show a version's card, and the model's promotions."""
    from classmark.artifacts.artifact import CARD

    registry = _registry()
    ref = registry.resolve(model)
    manifest, history = registry.manifest(ref), registry.history(ref.name)
    card = (registry.file(ref, CARD) or b"").decode(errors="replace")
    rows = ((f"{entry.time:%Y-%m-%d %H:%M}", entry.version, entry.reason) for entry in history)
    lines = [card, "## Promotions\n", *table(("Time (UTC)", "Version", "Reason"), rows)]
    if last := registry.last_outcome(ref.name):
        lines.append(f"\nLast retraining, {last.time:%Y-%m-%d %H:%M}: {last.reason}")
    report(
        as_json, {**dict(manifest), "card": card, "promotions": history, "retraining": last}, lines
    )


@models.command()
@click.argument("model")
@click.option("--output", type=options.FILE, help="Write the rules to this table.")
@click.option("--top", type=click.IntRange(1), help="Only so many of the strongest.")
@options.as_json
def rules(model: str, output: Path | None, top: int | None, as_json: bool) -> None:
    """Show a decision list's rules, strongest first."""
    from classmark.errors import InputError
    from classmark.kinds.decision_list import DecisionList
    from classmark.model import Model
    from classmark.sheets import write_sheet

    registry = _registry()
    ref = registry.resolve(model)
    kind = Model(registry.artifact(ref)).kind
    if not isinstance(kind, DecisionList):
        raise InputError(f"{ref} has no rules. `senses` and `--learner decision-list` make those.")
    columns = {name: list(cells[:top]) for name, cells in kind.table().items()}
    rows = list(zip(*columns.values(), strict=True))
    if output:
        with write_sheet(output, list(columns)) as writer:
            writer.write(list(columns.values()))
    lines = [f"Wrote {len(rows):,} rules to {output}"] if output else table(list(columns), rows)
    report(as_json, {"rules": [dict(zip(columns, row, strict=True)) for row in rows]}, lines)


@models.command()
@click.argument("model")
@click.option("--reason", default="Promoted by hand.", help="Recorded with the promotion.")
@_force
@options.as_json
def promote(model: str, reason: str, force: bool, as_json: bool) -> None:
    """Put NAME@VERSION in production. NAME alone means its candidate."""
    from classmark import promotion

    registry = _registry()
    ref = registry.resolve(model if "@" in model else f"{model}@candidate")
    _announce(ref.name, promotion.promote(registry, ref, reason, force), as_json)


@models.command()
@click.argument("name")
@_force
@options.as_json
def rollback(name: str, force: bool, as_json: bool) -> None:
    """Undo the last promotion."""
    from classmark import promotion

    _announce(name, promotion.rollback(_registry(), name, force), as_json)


@models.command()
@click.argument("names", nargs=-1)
@click.option("--keep", type=click.IntRange(1), default=5, help="How many of the newest to keep.")
@options.as_json
def prune(names: tuple[str, ...], keep: int, as_json: bool) -> None:
    """Delete old versions, of the models named or of all. Those still needed stay."""
    from classmark.registry.pruning import prune

    registry = _registry()
    pruned = {name: prune(registry, name, keep) for name in names or registry.names()}
    lines = [f"{name}: deleted {', '.join(gone) or 'nothing'}" for name, gone in pruned.items()]
    report(as_json, {"pruned": pruned}, lines)


def _announce(name: str, promotion: "Promotion", as_json: bool) -> None:
    line = f"{name}@{promotion.version} is in production."
    report(as_json, {"name": name, **dict(promotion)}, [line])
