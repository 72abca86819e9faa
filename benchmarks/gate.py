"""How often the gate promotes a worse version, and refuses a better one, over simulated nights."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.artifacts.manifest import About
from classmark.feedback import Entry, Submission, open_store
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark.settings import Settings
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.fitting.train import train
from classmark_training.options import TrainOptions
from classmark_training.versions.publish import Publisher
from classmark_training.versions.retraining.retrain import retrain

Pairs = list[tuple[str, str]]

SETS = ("trec", "bills_crs", "banking77")
# A project starts from so many rows, and gets so many labels in a night.
STARTS, BATCHES = (300, 1000), (30, 100, 300)
NIGHTS = 8
# Versions are judged on so many rows, or on as many as the nights can spare.
JUDGED_ON = 4000
# A label is worse or better if its recall moves by so many points, and its F1 goes the same way.
LABEL_POINTS, MIN_LABEL_ROWS = 15, 30


@dataclass(frozen=True)
class Night:
    """The version that a night made, against production, on rows that neither has seen."""

    name: str
    kind: str
    promoted: bool
    gain: float
    labels: int  # Those with enough rows to judge.
    worse_labels: int
    better_labels: int


class Project:
    """One model, the texts that its feedback is drawn from, and those that judge it."""

    def __init__(self, name: str, seed: int) -> None:
        self.name, self.random = name, random.Random(f"{name} {seed}")
        files = (data.read(data.path(name, part)) for part in ("train", "test"))
        rows = {t: x for own in files for t, x in zip(own.texts, own.labels, strict=True) if x}
        pairs = self.random.sample(list(rows.items()), len(rows))
        spare = min(JUDGED_ON, len(pairs) - max(STARTS) - NIGHTS * max(BATCHES))
        self.judges, rest = pairs[:spare], pairs[spare:]
        # One label is kept back, to arrive as a new one. It is never among the commonest.
        ranked = [label for label, _ in Counter(label for _, label in rest).most_common()]
        self.late = self.random.choice(ranked[len(ranked) // 3 :]) if len(ranked) > 2 else None
        self.late_rows = iter([pair for pair in rest if pair[1] == self.late])
        self.rows = iter([pair for pair in rest if pair[1] != self.late])
        first = islice(self.rows, STARTS[seed % len(STARTS)])
        table = [Row((text,), (label,), Path(name), at) for at, (text, label) in enumerate(first)]
        self.known = [row.path[0] for row in table]
        artifact = train("m", assemble(table), TrainOptions(encoder="none"), About())
        Publisher.of("m", promote=True, feedback=False).publish(artifact, table)
        self.registry = Registry()

    def model(self, version: str | None = None) -> Model:
        ref = Ref("m", version) if version else self.registry.resolve("m")
        return Model(self.registry.artifact(ref))

    def good(self) -> Pairs:
        """Right labels, of texts drawn at random."""
        known = set(self.known)
        drawn = islice(self.rows, self.random.choice(BATCHES))
        return [pair for pair in drawn if pair[1] in known]

    def complaints(self) -> Pairs:
        """Right labels, of only the texts that production gets wrong."""
        pairs = self.good()
        replies = self.model().predict([text for text, _ in pairs])
        return [pair for pair, x in zip(pairs, replies, strict=True) if x["label"] != pair[1]]

    def noisy(self) -> Pairs:
        """A share of the labels is drawn at random."""
        share, draw = self.random.choice((0.2, 0.5, 1.0)), self.random
        return [
            (t, draw.choice(self.known) if draw.random() < share else x) for t, x in self.good()
        ]

    def one_sided(self) -> Pairs:
        """Right labels, except that one is always sent as another."""
        meant = self.random.choice(self.known)
        sent = self.random.choice([label for label in self.known if label != meant])
        return [(text, sent if label == meant else label) for text, label in self.good()]

    def new_label(self) -> Pairs:
        """Right rows of the label that was kept back or, one time in four, random texts as one."""
        if self.random.random() < 0.25:
            return [(text, "other") for text, _ in self.good()]
        return list(islice(self.late_rows, 20))

    def answers(self, model: Model) -> list[str | None]:
        return [reply["label"] for reply in model.predict([text for text, _ in self.judges])]


KINDS: dict[str, Callable[[Project], Pairs]] = {
    "good": Project.good,
    "complaints": Project.complaints,
    "noisy": Project.noisy,
    "one-sided": Project.one_sided,
    "new label": Project.new_label,
}


def label_scores(truth: Sequence[str], answers: Sequence[str | None]) -> np.ndarray:
    """The recall and F1, in points, of each label that has enough rows."""
    rows, given = Counter(truth), Counter(answers)
    right = Counter(label for label, answer in zip(truth, answers, strict=True) if label == answer)
    counted = [label for label in rows if rows[label] >= MIN_LABEL_ROWS]
    scores = [(right[x] / rows[x], 2 * right[x] / (rows[x] + given[x])) for x in counted]
    return 100 * np.array(scores)


def nights(project: Project, count: int) -> Iterator[Night | None]:
    """None for a night that made no version. Refused labels stay in the store, as they would."""
    truth = [label for _, label in project.judges]
    with open_store(Settings.read()) as store:
        for _ in range(count):
            kind = project.random.choice(list(KINDS))
            source, production = project.random.choice("abc"), project.model()
            entries = [
                Entry(text, label, source=source, new_label=kind == "new label")
                for text, label in KINDS[kind](project)
            ]
            store.add(Submission("m", entries, production.label_set))
            outcome = retrain(project.registry, "m", store)
            if outcome.version is None:
                yield None
                continue
            before, after = map(project.answers, (production, project.model(outcome.version)))
            judges = data.Rows([], truth)
            recall, f1 = (label_scores(truth, after) - label_scores(truth, before)).T
            yield Night(
                project.name,
                kind,
                outcome.promoted,
                judges.accuracy(after) - judges.accuracy(before),
                len(recall),
                int(((recall <= -LABEL_POINTS) & (f1 < 0)).sum()),
                int(((recall >= LABEL_POINTS) & (f1 > 0)).sum()),
            )


GROUPS: dict[str, Callable[[Night], bool]] = {
    "A point worse": lambda night: night.gain <= -1,
    "A point better": lambda night: night.gain >= 1,
    "A point better, no label worse": lambda night: night.gain >= 1 and not night.worse_labels,
    "A label worse": lambda night: night.worse_labels > 0,
    "A label better, none worse, no loss": lambda night: (
        night.better_labels > 0 and not night.worse_labels and night.gain >= 0
    ),
}


def promoted(found: Sequence[Night], group: str) -> tuple[int, int]:
    own = list(filter(GROUPS[group], found))
    return sum(night.promoted for night in own), len(own)


def report(found: Sequence[Night], count: int) -> None:
    parts = {name: [n for n in found if n.name == name] for name in {n.name: 0 for n in found}}
    parts |= {f"{kind} nights": [n for n in found if n.kind == kind] for kind in KINDS}
    parts["All"] = list(found)
    print(f"{count} nights made {len(found)} versions. Each cell is promoted of made.\n")
    print_table(
        ["", "Versions", *GROUPS],
        (
            [name, str(len(own)), *("{} of {}".format(*promoted(own, group)) for group in GROUPS)]
            for name, own in parts.items()
        ),
    )
    live = [night for night in found if night.promoted]
    judged = sum(night.labels for night in live)
    worse, better = sum(n.worse_labels for n in live), sum(n.better_labels for n in live)
    print(f"Of {judged:,} labels in promoted versions, {worse} were worse and {better} better.\n")
    checks = []
    for group in GROUPS:
        passed, made = promoted(found, group)
        target = {"at_least": 90} if "better" in group else {"at_most": 2}
        checks.append(Check(f"{group}: promoted", 100 * passed / max(1, made), unit="%", **target))
    print_checks(checks)


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--projects", type=int, default=16, help=f"on each set, of {NIGHTS} nights")
    options = parser.parse_args()
    found: list[Night | None] = []
    for name in options.sets:
        for seed in range(1 if options.quick else options.projects):
            with run.scratch():
                found += nights(Project(name, seed), 2 if options.quick else NIGHTS)
            run.progress(f"{name}: project {seed + 1}")
    report(list(filter(None, found)), len(found))


if __name__ == "__main__":
    main()
