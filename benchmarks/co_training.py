"""Error on the WebKB course pages from 12 labels: 3 course pages and 9 others.

The two text columns are a page's words and those of the links to it. Each draw holds out 263 pages.
A teacher is scored on its pool, which is all that it labels. A served model is scored on the pages
held out, which neither it nor its teacher saw.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.harness import run
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.sgt import draw, public_file
from classmark.artifacts.manifest import About
from classmark.model import Model
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row, read_rows
from classmark_training.fitting.train import train
from classmark_training.options import TrainOptions
from classmark_training.teachers import TEACHERS
from classmark_training.teachers.base import Lesson
from classmark_training.teachers.self_training import classify
from classmark_training.teachers.views import Views

COLUMNS = ("html", "inlinks")
METHODS = ("supervised", "co-training", "sgt")
LABELS, HELD_OUT = 12, 263


def _pages() -> list[Row]:
    rows = read_rows(public_file("webkb_cotrain", "pages.jsonl.gz"), COLUMNS, ["label"])
    return [
        replace(row, views=tuple(html.unescape(re.sub("<[^>]*>", " ", v)) for v in row.views))
        for row in rows
    ]


def _errors(pages: list[Row], seed: int, served: bool) -> Iterator[tuple[str, str, float]]:
    random = np.random.default_rng(seed)
    shuffled = [pages[at] for at in random.permutation(len(pages))]
    held, rest = shuffled[:HELD_OUT], shuffled[HELD_OUT:]
    chosen = draw(np.array([row.path == ("course",) for row in rest]), LABELS, random).tolist()
    pool = [row for at, row in enumerate(rest) if at not in chosen]
    dataset = assemble([*(rest[at] for at in chosen), *(replace(row, path=()) for row in pool)])
    labelled, unlabelled = np.split(np.arange(len(rest)), [LABELS])
    views, labels, groups = Views(dataset), dataset.labels, dataset.corpus.groups
    lesson = Lesson(views, labels, groups, labelled, dataset.nodes, np.ones(LABELS), unlabelled)
    truth = np.array([labels.index[row.path[0]] for row in pool])
    taught = {name: TEACHERS[name](lesson) for name in ("co-training", "sgt")}
    taught["supervised"] = classify(views.ngrams, lesson)[unlabelled]
    for method, found in taught.items():
        yield method, "pool", np.mean((found.argmax(axis=1) != truth) | ~found.any(axis=1))
    for method in METHODS if served else ():
        options = TrainOptions(text_columns=COLUMNS, method=method, encoder="none")
        model = Model(train("pages", dataset, options, About()))
        said = model.predict([row.text for row in held])
        wrong = [own["label"] != row.path[0] for own, row in zip(said, held, strict=True)]
        yield method, "served", np.mean(wrong)


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--teachers-only", action="store_true", help="train no served model")
    options, pages, errors = parser.parse_args(), _pages(), defaultdict(list)
    for seed in range(1 if options.quick else options.draws):
        run.progress(f"Draw {seed + 1}")
        for method, where, error in _errors(pages, seed, not options.teachers_only):
            errors[method, where].append(100 * error)

    def cell(values: list[float]) -> str:
        return f"{np.mean(values):.1f} (worst {max(values):.1f})" if values else ""

    print_table(
        ["Method", "Error on the pool, %", "Served model's error on held-out pages, %"],
        ([name, cell(errors[name, "pool"]), cell(errors[name, "served"])] for name in METHODS),
    )
    checks = []
    for where in ["pool"] if options.teachers_only else ["pool", "served"]:
        means = {name: np.mean(errors[name, where]) for name in METHODS if errors[name, where]}
        ratio = means["co-training"] / means["supervised"]
        checks.append(Check(f"Co-training's error over supervised, {where}", ratio, at_most=0.5))
        checks.append(Check(f"Best error, {where}", min(means.values()), at_most=5, unit="%"))
    print_checks(checks)


if __name__ == "__main__":
    main()
