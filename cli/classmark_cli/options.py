"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)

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
