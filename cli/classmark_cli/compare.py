from pathlib import Path
from typing import Any

import click

from classmark_cli import options
from classmark_cli.printing import report, table


@click.command()
@click.argument("model_a")
@click.argument("model_b")
@click.argument("data", type=options.FILE)
@options.columns
@options.as_json
def compare(model_a: str, model_b: str, data: Path, as_json: bool, **columns: Any) -> None:
    """Compare two models, row by row, on labelled texts that neither learnt from."""
    import classmark
    from classmark_training.evaluation.compare import compare

    models = classmark.load(model_a), classmark.load(model_b)
    found, overlap = compare(*models, data, **columns)
    a, b = (f"{model.name}@{model.version}" for model in models)
    rows = [
        (name, f"{own.estimate:.1%}", f"{own.low:.1%} to {own.high:.1%}", f"{alone:,}")
        for name, own, alone in (
            (a, found.accuracy_a, found.only_a_right),
            (b, found.accuracy_b, found.only_b_right),
        )
    ]
    gain = found.difference
    lines = [
        f"{found.n:,} rows: both right on {found.both_right:,}, both wrong on {found.both_wrong:,}",
        *(f"  {note}" for note in overlap.notes(found.n, "at least one model")),
        "",
        *table(("Model", "Accuracy", "95% interval", "Right alone"), rows),
        "",
        f"{b} less {a}: {100 * gain.estimate:+.1f} points "
        f"(95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})",
        f"Exact McNemar test: p = {found.p_value:.3g}",
    ]
    report(as_json, {"model_a": a, "model_b": b, **vars(found), "overlap": overlap}, lines)
