"""Test accuracy with default settings, beside the best n-gram peer on each set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from sklearn.pipeline import Pipeline

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from benchmarks.peers import scikit
from classmark.sheets import write_sheet


@dataclass(frozen=True)
class Task:
    """`recorded` is the best of fastText and scikit-learn, which `peer` was, in an earlier run."""

    folder: str
    recorded: float
    peer: Callable[[], Pipeline] = scikit.words_and_characters
    label_columns: tuple[str, ...] = ("label",)


SETS = {
    "bills_crs": Task("bills_crs", 83.0),
    "bills_cap": Task("bills_cap", 82.3),
    "goemotions": Task("goemotions", 84.3),
    "banking77": Task("banking77", 91.3),
    "trec": Task("trec", 90.8),
    "thucnews_zh": Task("thucnews_zh", 87.6, scikit.characters),
    "20newsgroups": Task("20newsgroups", 86.2, scikit.words),
}
TASKS = SETS | {"subtopics": Task("bills_cap", 67.8, label_columns=("label", "subtopic"))}
STARTERS = {"policy-areas": "bills_crs", "bill-topics": "bills_cap", "joy": "goemotions"}


@dataclass(frozen=True)
class Result:
    ours: float
    recorded: float
    afresh: float | None = None

    @property
    def lead(self) -> float:
        return self.ours - max(self.recorded, self.afresh or 0)

    def cells(self) -> list[str]:
        scores = (self.ours, self.recorded, self.afresh)
        return ["" if score is None else f"{score:.1f}" for score in scores]


def _label_options(columns: Sequence[str]) -> list[str]:
    return [f"--label-column={column}" for column in columns]


def _evaluate(model: str, test: Path, columns: Sequence[str]) -> float:
    return 100 * float(run.ask("evaluate", model, test, *_label_options(columns))["accuracy"])


def _measure(name: str, folder: Path, quick: bool, peers: bool) -> Result:
    task, columns = TASKS[name], TASKS[name].label_columns
    train, test = (
        data.labelled(
            data.path(task.folder, split), folder / f"{split}.csv", columns, 10 if quick else 1
        )
        if quick or len(columns) > 1
        else data.path(task.folder, split)
        for split in ("train", "test")
    )
    # Without rows, `evaluate` keeps the test rows that repeat a training text, as the peers do.
    model = run.train(train, name.replace("_", "-"), "--no-rows", *_label_options(columns))
    afresh = None
    if peers:
        known, unseen = data.read(train, columns[-1]), data.read(test, columns[-1])
        afresh = unseen.accuracy(task.peer().fit(known.texts, known.labels).predict(unseen.texts))
    return Result(_evaluate(model, test, columns), task.recorded, afresh)


def _starter(model: str, name: str) -> Result:
    return Result(_evaluate(model, data.path(name, "test"), ["label"]), SETS[name].recorded)


def _headlines(folder: Path) -> tuple[float, float]:
    """joy's accuracy on the sign of news headlines' valence, and the commoner sign's share."""
    source = data.path("semeval2007_affective", "test")
    texts, valences = data.read_columns(source, ["text", "valence"])
    signed = [(text, float(v)) for text, v in zip(texts, valences, strict=True) if float(v)]
    labels = ["joy" if valence > 0 else "not_joy" for _, valence in signed]
    with write_sheet(folder / "headlines.csv", ["text", "label"]) as writer:
        writer.write([[text for text, _ in signed], labels])
    commoner = 100 * max(map(labels.count, set(labels))) / len(labels)
    return _evaluate("joy", folder / "headlines.csv", ["label"]), commoner


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--peers", action="store_true", help="also fit scikit-learn afresh")
    parser.add_argument("--only", nargs="+", choices=[*TASKS, *STARTERS], help="run these alone")
    options = parser.parse_args()
    names = options.only or (
        ["trec", "subtopics", *STARTERS] if options.quick else [*TASKS, *STARTERS]
    )
    results = {}
    with run.scratch() as folder:
        for name in names:
            run.progress(f"Measuring {name}")
            if name in STARTERS:
                results[name] = _starter(name, STARTERS[name])
            else:
                results[name] = _measure(name, folder, options.quick, options.peers)
        headlines = _headlines(folder) if "joy" in names else None

    print_table(
        ["Set or starter model", "classmark, %", "Best peer, recorded", "scikit-learn, this run"],
        ([name, *result.cells()] for name, result in results.items()),
    )
    checks = [
        Check(f"Lead on {name}", result.lead, -1 if name in STARTERS else -0.5, unit=" points")
        for name, result in results.items()
    ]
    if headlines:
        print_table(
            ["Outside Reddit", "joy, %", "Always the commoner sign"],
            [["Sign of semeval2007_affective's valence", *(f"{x:.1f}" for x in headlines)]],
        )
        lead = headlines[0] - headlines[1]
        checks.append(Check("Lead of joy on headlines", lead, at_least=5, unit=" points"))
    if results.keys() >= SETS.keys():
        lead = mean(results[name].lead for name in SETS)
        checks.append(Check("Mean lead on the seven sets", lead, at_least=0, unit=" points"))
    print_checks(checks)


if __name__ == "__main__":
    main()
