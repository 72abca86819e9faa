"""Fields from pages, from 10 seeds: course numbers and names, and the details of books."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import orjson

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.artifacts.manifest import LabelScores
from classmark.sheets import open_sheet
from classmark_training.methods.extraction.scoring import phrase_scores, word_scores

Records = list[dict[str, Any]]
Scores = dict[str, tuple[LabelScores, LabelScores]]
COURSE = ["number", "name"]
BOOK = ["isbn_13", "title", "author", "publisher", "publication_date"]


def _read(file: Path) -> Records:
    with open_sheet(file) as sheet:
        batch = sheet.read()
    rows = zip(*map(batch.cells, range(len(sheet.columns))), strict=True)
    return [dict(zip(sheet.columns, row, strict=True)) for row in rows]


def _write(file: Path, records: Records) -> Path:
    file.write_bytes(b"\n".join(map(orjson.dumps, records)))
    return file


def _scores(
    pool: Records, seeds: Records, test: Records, fields: Sequence[str], variant: str = "intimate"
) -> Scores:
    """Trains and predicts with the command, and scores each field by phrases and by words."""
    with run.scratch() as folder:
        pages, asked = (
            _write(folder / name, [{"id": page["id"], "html": page["html"]} for page in own])
            for name, own in (("pool.jsonl", pool), ("asked.jsonl", test))
        )
        options = ["--seeds", str(_write(folder / "seeds.jsonl", seeds)), "--variant", variant]
        options += [f"--field={name}" for name in fields]
        options += ["--scope", str(asked)] if variant == "scoped" else []
        run.call(run.CLASSMARK, "extractor", pages, "--name", "fields", *options)
        run.call(run.CLASSMARK, "predict", "fields", asked, "--output", folder / "found.jsonl")
        found = _read(folder / "found.jsonl")
    pairs = {
        f: ([row[f"predicted_{f}"] for row in found], [row[f] for row in test]) for f in fields
    }
    return {name: (phrase_scores(*pair), word_scores(*pair)) for name, pair in pairs.items()}


def _courses(quick: bool) -> list[Check]:
    file = data.path("webkb_course_pages", "pages", "jsonl.gz")
    pages, seeds = _read(file), _read(file.with_name("seeds.jsonl"))
    html = {page["id"]: page["html"] for page in pages}
    seeds, test = (
        [row | {"html": html[row["id"]]} for row in rows]
        for rows in (seeds, _read(file.with_name("test.jsonl")))
    )
    pages, tested = pages[:: 20 if quick else 1], {row["id"] for row in test}
    others = [page for page in pages if page["id"] not in tested]
    runs = {
        "Default, all pages as the pool": (pages, COURSE, "intimate"),
        "Seeds only": (seeds, COURSE, "intimate"),
        "Name alone": (others, ["name"], "intimate"),
        "Intimate": (others, COURSE, "intimate"),
        "Scoped": (others, COURSE, "scoped"),
        "Co-training": (others, COURSE, "co-training"),
    }
    rows, checks = [], []
    for title, (pool, fields, variant) in runs.items():
        run.progress(title)
        for name, both in _scores(pool, seeds, test, fields, variant).items():
            cells = (f"{100 * x:.1f}" for own in both for x in (own.precision, own.recall, own.f1))
            rows.append([title, name, *cells])
            if pool is pages:
                target = 85 if name == "number" else 70
                checks.append(Check(f"Phrase F, {name}", 100 * both[0].f1, target, unit=""))
    print_table(["Run", "Field", "Phrase P", "R", "F", "Word P", "R", "F"], rows)
    return checks


def _books(draws: int, quick: bool) -> list[Check]:
    pages = _read(data.path("swde_books", "pages", "jsonl.gz"))[:: 10 if quick else 1]
    sites, found = defaultdict(list), defaultdict(list)
    for page in pages:
        sites[page["site"]].append(page)
    for draw in range(draws):
        run.progress(f"Books, draw {draw + 1}")
        rng = random.Random(draw)
        seeds = [page for own in sites.values() for page in rng.sample(own, 5)]
        test = [page for page in pages if page not in seeds]
        for name, (phrases, _) in _scores(pages, seeds, test, BOOK).items():
            found[name].append(100 * phrases.f1)
    print_table(
        ["Field", "Mean phrase F", "Worst draw"],
        ([name, f"{mean(own):.1f}", f"{min(own):.1f}"] for name, own in found.items()),
    )
    return [Check(f"Phrase F, {name}", mean(found[name]), 90, unit="") for name in BOOK[:2]]


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--draws", type=int, default=3, help="of the books' seeds")
    options = parser.parse_args()
    checks = _courses(options.quick)
    print_checks(checks + _books(1 if options.quick else options.draws, options.quick))


if __name__ == "__main__":
    main()
