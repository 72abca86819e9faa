from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.errors import InputError
from classmark_cli import options
from classmark_cli.printing import report, table

if TYPE_CHECKING:
    from classmark.shares import Count, Estimate


@click.command()
@click.argument("model")
@click.argument("data", type=options.FILE)
@click.option("--by", metavar="COLUMN", help="Also give the shares for each of its values.")
@click.option("--level", type=click.IntRange(1), default=1, help="Of a hierarchy. The top is 1.")
@click.option("--plot", type=options.FILE, help="A picture of the shares: .svg or .png.")
@click.option("--output", type=options.FILE, help="A sheet of the shares.")
@click.option(
    "--method", type=click.Choice(["adjusted", "count", "hopkins-king"]), default="adjusted"
)
@click.option(
    "--labelled",
    type=options.FILE,
    help="Coded texts for hopkins-king.  [default: the rows that trained the model]",
)
@options.text_columns
@options.label_columns
@options.as_json
def estimate(
    model: str,
    data: Path,
    by: str | None,
    level: int,
    plot: Path | None,
    output: Path | None,
    method: str,
    labelled: Path | None,
    text_columns: tuple[str, ...],
    label_columns: tuple[str, ...],
    as_json: bool,
) -> None:
    """Estimate each label's share of a sheet of any size, corrected for the model's errors."""
    import classmark
    from classmark.shares import Count
    from classmark.shares.groups import count_sheet
    from classmark.sheets import replacing

    if plot and plot.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"{plot}: give --plot a name that ends in .svg or .png.")
    if (labelled or label_columns) and method != "hopkins-king":
        raise InputError(
            "--labelled and --label-column go with --method hopkins-king. "
            "To fit the usual corrections to coded texts, run `classmark calibrate`."
        )
    loaded = classmark.load(model)
    empty = Count.of(loaded, level)
    if method == "hopkins-king":
        from classmark_training.shares.hopkins_king import HopkinsKing, PatternCount, coded_rows

        rows = coded_rows(loaded, labelled, text_columns, label_columns)
        empty = PatternCount(HopkinsKing(rows, loaded.label_set, level))
    elif method == "adjusted" and loaded.manifest.settings["keep_rows"]:
        from classmark.registry import Registry
        from classmark_training.shares.known_labels import census

        empty = census(Registry(), loaded, level)

    def finish(count: "Count") -> "Estimate":
        return count.plain("These are plain counts.") if method == "count" else count.estimate()

    total, counts = count_sheet(loaded, empty, data, text_columns, by)
    whole, groups = finish(total), {value: finish(count) for value, count in counts.items()}
    names = dict(zip(loaded.label_set.ids, loaded.label_set.names, strict=True))
    inputs = [data, labelled] if labelled else [data]
    if output:
        _write(output, groups if by else {"": whole}, by, names, inputs)
    if plot:
        from classmark.shares.plot import draw

        with replacing(plot, inputs) as file:
            draw(file, plot.suffix[1:].lower(), whole, groups, names)
    result = {"model": loaded.name, "version": loaded.version, **dict(whole)}
    lines = list(_lines("All", whole, names))
    for value, group in groups.items():
        lines += ["", *_lines(f"{by} {value!r}", group, names)]
    report(as_json, result | ({"by": by, "groups": groups} if by else {}), lines)


def _write(
    output: Path,
    groups: Mapping[str, "Estimate"],
    by: str | None,
    names: Mapping[str, str],
    inputs: Sequence[Path],
) -> None:
    from classmark.predict import free_names
    from classmark.sheets import write_sheet

    header = ["label", "name", "estimate", "low", "high", "corrected", "texts"]
    rows: list[list[Any]] = [
        [value] * bool(by)
        + [label, names[label], s.estimate, s.low, s.high, group.corrected, group.texts]
        for value, group in groups.items()
        for label, s in group.proportions.items()
    ]
    with write_sheet(output, free_names([by] if by else [], header) + header, inputs) as writer:
        if rows:
            writer.write([list(column) for column in zip(*rows, strict=True)])


def _lines(title: str, found: "Estimate", names: Mapping[str, str]) -> Iterator[str]:
    yield f"{title}: {found.texts:,} texts, {found.blank:,} blank, {found.no_label:,} with no label"
    if found.labelled_in_training:
        yield f"{found.labelled_in_training:,} were labelled for training, and count as labelled."
    if found.reason:
        yield found.reason
    if found.unmeasured:
        yield "* No coded row has this label, so its correction is a guess."
    cells = (
        [
            label + "*" * (label in found.unmeasured),
            "" if names[label] == label else names[label],
            *("" if x is None else f"{x:.1%}" for x in (share.estimate, share.low, share.high)),
        ]
        for label, share in found.proportions.items()
    )
    yield from table(("Label", "Name", "Share", "Low", "High"), cells)
