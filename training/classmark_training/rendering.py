"""Markdown and HTML in which users' words stay words."""

import re
from collections.abc import Iterable
from importlib.metadata import version

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template

from classmark.artifacts.manifest import now


def markdown_text(text: object) -> str:
    """Escapes whatever Markdown would read as markup."""
    return re.sub(r"([\\`*\[\]<>|])", r"\\\1", " ".join(str(text).split()))


def markdown_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    names = list(header)
    lines = [names, ["---"] * len(names), *(map(markdown_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def html_template(package: str) -> Template:
    """Loads the page that is named after a package. It may use the report's templates."""
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(f"classmark_training.{x}") for x in (package, "report")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        percent="{:.1%}".format,
        score="{:.3f}".format,
        signed=lambda weight: f"{weight:+.2f}".replace("-", "−"),
        cut=lambda text, most: text if len(text) <= most else f"{text[: most - 1]}…",
    )
    environment.globals.update(release=version("classmark"), today=now().date())
    return environment.get_template(f"{package.rpartition('.')[2]}.html")
