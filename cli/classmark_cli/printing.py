"""Prints a result, as text or as JSON. Nothing else goes to standard output."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from classmark.interop.results import table
from classmark_training.api.summaries import status_line

if TYPE_CHECKING:
    from classmark.artifacts.manifest import Manifest
    from classmark_training.versions.publish import Published

__all__ = ["announce", "feedback_lines", "report", "table"]


def report(as_json: bool, result: object, lines: Iterable[str]) -> None:
    from pydantic_core import to_json

    click.echo(to_json(result, indent=2).decode() if as_json else "\n".join(lines))


def announce(as_json: bool, new: "Published", lines: Iterable[str], **more: object) -> None:
    """Reports a new version, and whether it is in production."""
    result = {**dict(new.manifest), "promoted": new.promoted, **more}
    report(as_json, result, [*lines, status_line(str(new.ref), new.promoted)])


def feedback_lines(manifest: "Manifest", start: str = "These include feedback") -> list[str]:
    if not (use := manifest.feedback):
        return []
    counts = f"{start}: {use.labelled:,} labelled, {use.pool:,} unlabelled"
    return [counts, *(f"Set aside: {what}" for what in use.set_aside)]
