"""Estimating shares of a table, for `classmark estimate` and `classmark.estimate`."""

from collections.abc import Sequence
from pathlib import Path

from classmark.errors import InputError
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark.shares import Count, Estimate
from classmark.shares.counting import Method
from classmark.shares.groups import count_sheet
from classmark.sheets import replacing, write_sheet
from classmark_training.api.results import Shares
from classmark_training.api.train import TrainedModel
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import restore
from classmark_training.shares.known_labels import census


def estimate_shares(
    model: Model,
    data: Path,
    by: str | None = None,
    level: int = 1,
    method: Method = "adjusted",
    labelled: Path | None = None,
    text_columns: Sequence[str] = (),
    label_columns: Sequence[str] = (),
    plot: Path | None = None,
    output: Path | None = None,
) -> Shares:
    """Estimates each label's share of `data`, and writes the `plot` and `output` files if named."""
    if plot and plot.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"{plot}: give --plot a name that ends in .svg or .png.")
    if (labelled or label_columns) and method != "hopkins-king":
        raise InputError(
            "--labelled and --label-column go with --method hopkins-king. "
            "To fit the usual corrections to coded texts, run `classmark calibrate`."
        )
    empty = Count.of(model, level)
    if method == "hopkins-king":
        from classmark_training.shares.hopkins_king import HopkinsKing, PatternCount, coded_rows

        if isinstance(model, TrainedModel) and model.rows and not labelled:
            rows = [row for row in model.rows if row.origin != "active"]
        else:
            rows = coded_rows(model, labelled, text_columns, label_columns)
        empty = PatternCount(HopkinsKing(rows, model.label_set, level))
    elif method == "adjusted":
        empty = census(model, _training_rows(model), level)

    def estimate(count: Count) -> Estimate:
        return count.plain("These are plain counts.") if method == "count" else count.estimate()

    total, counts = count_sheet(model, empty, data, text_columns, by)
    shares = Shares(
        **dict(estimate(total)),
        by=by,
        groups={value: estimate(count) for value, count in counts.items()},
        names=dict(zip(model.label_set.ids, model.label_set.names, strict=True)),
    )
    inputs = [data, labelled] if labelled else [data]
    if output:
        records = [list(record.values()) for record in shares.to_records()]
        with write_sheet(output, shares.header(), inputs) as writer:
            if records:
                writer.write(list(zip(*records, strict=True)))
    if plot:
        from classmark.shares.plot import draw

        with replacing(plot, inputs) as file:
            draw(file, plot.suffix[1:].lower(), shares, shares.groups, shares.names)
    return shares


def _training_rows(model: Model) -> Sequence[Row]:
    if not model.manifest.settings["keep_rows"]:
        return []
    if isinstance(model, TrainedModel):
        return model.rows or []
    return restore(Registry(), Ref(model.name, model.manifest.base or model.version))
