from pathlib import Path

import click

from classmark_cli import options
from classmark_cli.printing import report


@click.command()
@click.option("--output", type=options.FILE, required=True, help="The SQLite file to write.")
@options.as_json
def backup(output: Path, as_json: bool) -> None:
    """Copy every model's feedback to a SQLite file, even while serving."""
    from classmark.feedback.store.backup import back_up
    from classmark.settings import Settings

    rows = back_up(Settings.read(), output)
    line = f"The feedback database is copied to {output}. Rows: {sum(rows.values()):,}."
    report(as_json, {"rows": rows, "output": str(output)}, [line])
