"""Every command against every kind and task: each works, or says why it does not apply."""

import json
import subprocess
import sys

import pytest

from classmark_training.learners import LEARNERS, PROJECTIONS
from classmark_training.teachers import TEACHERS
from tests.samples import TOPICS, read_csv, tree_rows, write_csv
from tests.shop import PAGES

TRAIN = "train train.csv --encoder=none --method=supervised"
CUES = "--cue=health=doctor --cue=school=teacher --cue=farm=wheat"
COMMANDS = {
    "predict": "predict m test.csv --output=coded.csv",
    "show": "models show m",
    "list": "models list",
    "evaluate": "evaluate m test.csv",
    "promise": "evaluate m test.csv --target-precision=0.8",
    "report": "evaluate m test.csv --report=report.html --suspects=suspects.csv",
    "estimate": "estimate m test.csv",
    "compare": "compare m m test.csv",
    "calibrate": "calibrate m test.csv",
    "rules": "models rules m",
}
ONE_LABEL = "report estimate compare calibrate"
# How each is made, the column that holds its answers, and the commands that refuse it.
KINDS = {
    "linear": (TRAIN, "label", "rules"),
    "no rows": (f"{TRAIN} --no-rows", "label", "rules"),
    "hierarchy": (f"{TRAIN} --label-column=label --label-column=sub", "label", "rules"),
    "decision list": (f"{TRAIN} --learner=decision-list", "label", ""),
    "autoencoder": (f"{TRAIN} --learner=autoencoder", "label", "rules"),
    "kernel": (f"{TRAIN} --learner=kernel", "label", "rules"),
    **{
        name: (f"{TRAIN} --projection={name}", "label", "rules")
        for name in ("pca", "kernel-cca", "topics")
    },
    "labels": (
        f"{TRAIN} --multi-label --label-column=set",
        "set",
        "rules estimate compare calibrate",
    ),
    "distribution": (" --share-column=".join([TRAIN, *TOPICS]), "label", f"rules {ONE_LABEL}"),
    "value": (f"{TRAIN} --learner=kernel --value-column=n", "n", f"rules promise {ONE_LABEL}"),
    "senses": (f"senses train.csv --word=plant {CUES} --encoder=none", "label", ONE_LABEL),
    "extractor": (
        "extractor train.csv --seeds=seeds.csv --field=item",
        "fields",
        f"rules promise {ONE_LABEL}",
    ),
    "lexicon": ("train words.dic --learner=lexicon", None, "rules calibrate"),
    "lda": ("topics train.csv --count=3", None, f"rules evaluate promise {ONE_LABEL}"),
}


def records(kind, count, seed):
    if kind == "extractor":
        return [
            {"text": p["html"], "item": p["item"], "fields": json.dumps({"item": p["item"]})}
            for p in PAGES[12 * seed :][: min(count, 12)]
        ]
    return [
        {"text": f"{text} plant", "label": label, "sub": sub, "n": list(TOPICS).index(label)}
        | {"set": label + ";law" * (" law" in text)}
        | {name: 1 + 3 * (name == label) for name in TOPICS}
        for text, label, sub in tree_rows(count, seed)
    ]


class Project:
    def __init__(self, run, folder):
        self.run, self.folder = run, folder

    def write(self, name, rows):
        return write_csv(self.folder / name, [row.values() for row in rows], rows[0])

    def make(self, kind, *extra):
        for name, count, seed in (("train", 48, 0), ("test", 42, 1), ("seeds", 10, 0)):
            self.write(f"{name}.csv", records(kind, count, seed))
        (self.folder / "words.dic").write_text("%\n1\thealth\n%\ndoctor\t1\n")
        return self.run(*KINDS[kind][0].split(), "--name=m", "--promote", "--json", *extra)

    def send(self, rows):
        return self.run("feedback", "import", "m", self.write("sent.csv", rows), "--json")

    def answer(self, kind):
        rows = enumerate(records(kind, 6, 2))
        self.send([{"id": at, "text": r["text"], "label": r[KINDS[kind][1]]} for at, r in rows])

    def retrain(self, *extra):
        """What the new version says of its feedback."""
        version = self.run("retrain", "m", "--json", *extra)["version"]
        return version and self.run("models", "show", f"m@{version}", "--json")["feedback"]


@pytest.fixture
def project(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(run, tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_each_command_works_or_refuses(kind, project, run):
    project.make(kind)
    _, column, refused = KINDS[kind]
    for name, command in COMMANDS.items():
        result = run(*command.split(), code=2 * (name in refused.split()))
        assert result.stderr.startswith("Error: ") if result.exit_code else result.stdout

    project.send([{"text": row["text"], "label": ""} for row in records(kind, 4, 3)])
    if column is None:
        assert "does not learn" in run("retrain", "m", "--json")["reason"]
        return
    use = project.retrain()
    assert use is None if kind == "no rows" else use["pool"] == 4
    project.answer(kind)
    assert project.retrain("--holdout=test.csv")["labelled"] == 6
    run("feedback", "export", "m", "--output=all.csv")
    assert len(read_csv(project.folder / "all.csv")) == 10
    assert run("feedback", "import", "m", "all.csv", "--json")["stored"] == 0
    run("feedback", "delete", "m", "0")
    assert project.retrain()["labelled"] == 5
    if kind not in ("value", "extractor"):
        project.send([{"text": "army navy plant", "label": "war", "new_label": "true"}])
        assert project.retrain()["labelled"] == 6


SETS = sum(";" in row["set"] for row in records("labels", 6, 2))


@pytest.mark.parametrize("later", [False, True], ids=["train", "retrain"])
@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("linear", "labels", 6),
        ("linear", "senses", 6),
        ("labels", "linear", 6 - SETS),
        ("labels", "distribution", 6 - SETS),
        ("linear", "value", 0),
        ("value", "labels", 0),
        ("extractor", "linear", 0),
        ("labels", "extractor", 0),
    ],
)
def test_feedback_carries_over_to_another_task_where_it_can(old, new, kept, later, project, run):
    project.make(old)
    project.answer(old)
    if later:
        assert project.make(new, "--no-feedback")["feedback"] is None
        use = project.retrain() if kept else {"labelled": 0, **run("retrain", "m", "--json")}
    else:
        use = project.make(new)["feedback"]
    # An answer that converts may still be one that the gate keeps out.
    gated = [what for what in use["set_aside"] if "since with them it" in what]
    assert use["labelled"] + sum(int(what.split()[0]) for what in gated) == kept
    assert (len(use["set_aside"]) > len(gated)) == (kept < 6)


def test_sets_of_labels_do_not_break_a_patch(project):
    project.make("labels")
    project.answer("labels")
    project.make("no rows", "--no-feedback")
    assert 0 < project.retrain()["labelled"] == 6 - SETS < 6


def test_help_lists_the_tables_without_importing_what_they_name():
    script = (
        "import sys; from classmark_cli.main import main\n"
        "main(['train', '--help'], standalone_mode=False); assert 'numpy' not in sys.modules"
    )
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(name in shown for name in (*TEACHERS, *LEARNERS, *PROJECTIONS))


def test_a_subtopic_from_feedback_does_not_give_flat_labels_a_hierarchy(project):
    project.make("hierarchy")
    project.send([{"text": "x-ray", "label": "scans", "new_label": "true", "parent": "health"}])
    made = project.make("linear")
    assert {label["label"] for label in made["labels"]} == set(TOPICS)
    assert made["feedback"]["set_aside"]
