from pathlib import Path

import click

from classmark_cli import options
from classmark_cli.printing import report


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@options.output
@options.text_columns
@click.option(
    "--target-precision", type=float, metavar="P", help="Review all but answers this often right."
)
@options.as_json
def predict(
    model: str,
    data: Path,
    output: Path,
    text_columns: tuple[str, ...],
    target_precision: float | None,
    as_json: bool,
) -> None:
    """Code a sheet of any size: its columns, then each row's label and probability."""
    from tqdm import tqdm

    import classmark
    from classmark.coding import code_sheet
    from classmark.replies import USUAL

    loaded, rows, review = classmark.load(model), 0, 0
    promise = None if target_precision is None else loaded.promise(target_precision)
    rule = promise.rule if promise else USUAL
    with tqdm(unit=" rows", disable=None, leave=False) as progress:
        for coded in code_sheet(loaded, data, output, text_columns, rule):
            rows += len(coded["review"])
            review += sum(coded["review"])
            progress.update(len(coded["review"]))
    result = {"model": loaded.name, "version": loaded.version, "rows": rows, "review": review}
    lines = [f"Wrote {rows:,} rows to {output}, {review:,} of them for review."]
    report(
        as_json,
        {**result, "promise": promise},
        [*lines, *([promise.reason] if promise and promise.reason else [])],
    )
