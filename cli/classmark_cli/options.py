"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)
METHODS = (
    "auto",
    "supervised",
    "self-training",
    "co-training",
    "sgt",
    "kernel-ridge",
    "ngram-ridge",
)
PROJECTIONS = ("pca", "svd", "ica", "cca", "topics", "kernel-pca", "kernel-cca", "fisher", "hidden")


class Share(click.FloatRange):
    """A number from 0 to 1. A plain range lets NaN through."""

    def __init__(self, ends: bool = True) -> None:
        super().__init__(0, 1, min_open=not ends, max_open=not ends)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        share = super().convert(value, param, ctx)
        return share if 0 <= share <= 1 else self.fail(f"{value} is no share.", param, ctx)


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
output = click.option("--output", type=FILE, required=True, help="Its extension sets its format.")
text_columns = click.option(
    "--text-column",
    "text_columns",
    multiple=True,
    metavar="COLUMN",
    help="The column of texts. Repeat it to join columns.  [default: text]",
)
label_columns = click.option(
    "--label-column",
    "label_columns",
    multiple=True,
    metavar="COLUMN",
    help="The column of labels. Repeat it, top level first, for a hierarchy.  [default: label]",
)
codebook = click.option(
    "--codebook", type=FILE, help="A table of label, name and optionally parent and description."
)
labels = click.option(
    "--labels",
    "sheets",
    type=FILE,
    multiple=True,
    metavar="SHEET",
    help="A sheet from `suggest`, filled in. Repeat it for every round.",
)
encoder = click.option(
    "--encoder", default="default", help="The sentence encoder: a hub name, a folder, or none."
)
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
unlabelled = click.option("--unlabelled", type=FILE, multiple=True, help="More texts for the pool.")
method = click.option(
    "--method", type=click.Choice(METHODS), default="auto", help="How to use the pool."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
name = click.option("--name", required=True, help="The model's name.")
promote = click.option("--promote", is_flag=True, help="Put this version in production.")
feedback = click.option(
    "--feedback/--no-feedback", default=True, help="Include the name's feedback."
)


def present(given: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out, so that the library's defaults apply."""
    return {key: value for key, value in given.items() if value not in (None, ())}
