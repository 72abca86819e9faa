from pathlib import Path

import click

from classmark_cli import options
from classmark_cli.printing import report


@click.command()
@click.argument("model")
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="A file, whose extension sets its format. For a folder of DATA, it may be a folder.",
)
@options.text_columns
@click.option(
    "--target-precision", type=float, metavar="P", help="Review all but answers this often right."
)
@options.target_recall
@options.scheduler
@options.as_json
def predict(
    model: str,
    data: Path,
    output: Path,
    text_columns: tuple[str, ...],
    target_precision: float | None,
    target_recall: dict[str, float],
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Code a sheet of any size, or a folder of them, adding each row's label and probability."""
    from tqdm import tqdm

    from classmark.predict import FileScorer
    from classmark.promise import Promises
    from classmark.registry import Registry
    from classmark.review import Targets, recall_targets
    from classmark.system.cluster import open_cluster
    from classmark.system.startup import start_numba_without_blas

    start_numba_without_blas()
    registry = Registry()
    rows = review = 0
    ref = registry.resolve(model)
    artifact = registry.artifact(ref)
    promises, targets = Promises(artifact), Targets(target_precision, recall_targets(target_recall))
    promise = None if target_precision is None else promises.at(target_precision)
    recalls = promises.recalls(targets)
    with open_cluster(scheduler) as cluster, tqdm(unit=" rows", disable=None, leave=False) as bar:
        coder = FileScorer(artifact, targets, text_columns, cluster)
        for coded in coder.code(data, output):
            rows += len(coded["review"])
            review += sum(coded["review"])
            bar.update(len(coded["review"]))
    result = {"model": ref.name, "version": ref.version, "rows": rows, "review": review}
    lines = [f"Wrote {rows:,} rows to {output}, {review:,} of them for review."]
    lines += [own.reason for own in (promise, *recalls.values()) if own and own.reason]
    report(as_json, {**result, "promise": promise, "recall_promises": recalls}, lines)
