"""Random sequences of the loop's commands, against a plain model of its rules.

Each item's text is a made-up word of its own, so a version's weights show which items it learnt.
"""

import json
import os
import random
import shutil
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import classmark
from classmark.errors import NotFoundError
from classmark.feedback import open_store
from classmark.registry import Registry
from classmark.settings import Settings
from classmark_cli.main import main
from classmark_training.features.corpus import TOKEN, featurise
from tests.samples import TOPICS, topic_rows, write_csv

LABELS, SOURCES = st.sampled_from(list(TOPICS)), st.sampled_from(["ana", "bo"])
PICK = st.integers(0, 50)
TRAIN = ("train", "sheet.csv", "--name=m", "--encoder=none")
# Every text of a batch of wrong labels has this word.
POISON = "xqzzvw"


def command(*arguments, codes=(0,)):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in codes, result.output
    return result


def word(number):
    return "".join(random.Random(number).choices("bcdfghjklmnpqrstvwxz", k=9))


@cache
def key_of(text):
    corpus = featurise([text])
    return corpus.keys[corpus.kinds == TOKEN].item()


def knows(model, text):
    return key_of(text) in model.arrays["keys"]


@dataclass
class Sent:
    label: str
    source: str
    aside: bool = False


class Loop(RuleBasedStateMachine):
    def __init__(self, trained):
        super().__init__()
        self.folder, self.numbers = Path(mkdtemp(dir=Path.cwd())), count()
        shutil.copytree(trained, self.folder / "home")
        os.environ["CLASSMARK_HOME"] = str(self.folder / "home")
        self.use_new_database()
        self.sent, self.wrong, self.erased = {}, {}, set()
        self.held = {}  # For each rolled-back version, the words and labels that went with it.

    def use_new_database(self):
        os.environ["CLASSMARK_DATABASE"] = f"sqlite:///{self.folder}/{next(self.numbers)}.db"

    def send(self, rows):
        sheet = write_csv(self.folder / "sent.csv", rows, ("id", "text", "label", "source"))
        command("feedback", "import", "m", sheet)

    def label(self, text, label, source):
        self.send([(text, text, label, source)])
        old = self.sent.get(text)
        if not old or old.label != label:
            self.sent[text] = Sent(label, source)
        for pairs in self.held.values():
            pairs -= {(text, own) for own in TOPICS}

    def pick(self, at):
        return list(self.sent)[at % len(self.sent)]

    def learnt(self):
        """The words that production knows, with the label that it gives each."""
        model = classmark.load("m")
        known = [text for text in self.sent if knows(model, text)]
        return {
            (text, reply["label"]) for text, reply in zip(known, model.predict(known), strict=True)
        }

    def wanted(self, accepted):
        """A label that is held gives way to the one that production has learnt, if any."""
        held, earlier = set().union(*self.held.values()), dict(accepted)
        active = [(text, own.label) for text, own in self.sent.items() if not own.aside]
        pairs = {(text, earlier.get(text) if (text, x) in held else x) for text, x in active}
        return {(text, label) for text, label in pairs if label}

    def check_new_production(self):
        model = classmark.load("m")
        aside = [text for text, own in self.sent.items() if own.aside]
        assert not [text for text in (*self.erased, *aside, POISON) if knows(model, text)]

    @initialize(label=LABELS, source=SOURCES)
    def start(self, label, source):
        self.feedback(label, source)
        self.retrain()

    @rule(label=LABELS, source=SOURCES)
    def feedback(self, label, source):
        self.label(word(next(self.numbers)), label, source)

    @precondition(lambda self: self.sent)
    @rule(at=PICK, label=LABELS)
    def correct_or_send_again(self, at, label):
        text = self.pick(at)
        self.label(text, label, self.sent[text].source)

    @rule()
    def wrong_labels(self):
        seed, turn = next(self.numbers), dict(zip(TOPICS, [*TOPICS, *TOPICS][1:], strict=False))
        rows = enumerate(topic_rows(45, seed=100 + seed))
        rows = [(f"{seed}/{at}", f"{text} {POISON}", turn[x], "bot") for at, (text, x) in rows]
        self.send(rows)
        self.wrong |= {id_: label for id_, _, label, _ in rows}

    @precondition(lambda self: self.sent)
    @rule(at=PICK, by_id=st.booleans())
    def erase(self, at, by_id):
        text = self.pick(at)
        command("feedback", "delete", "m", *([text] if by_id else ["--containing", text, "--yes"]))
        del self.sent[text]
        self.erased.add(text)

    @rule(source=SOURCES, aside=st.booleans())
    def set_aside_or_restore(self, source, aside):
        command("feedback", "set-aside" if aside else "restore", "m", "--source", source)
        for own in self.sent.values():
            own.aside = aside if own.source == source else own.aside

    @rule()
    def retrain(self):
        wanted = self.wanted(self.learnt())
        command("retrain", "m")
        self.check_new_production()
        assert self.learnt() == wanted

    @rule(promote=st.booleans())
    def train(self, promote):
        before, wanted = Registry().resolve("m"), self.wanted(self.learnt())
        command(*TRAIN, *["--promote"] * promote)
        if promote:
            self.check_new_production()
            assert self.learnt() == wanted
        else:
            assert Registry().resolve("m") == before

    @rule(at=PICK)
    def promote(self, at):
        versions = Registry().versions("m")
        version = versions[-1 - at % len(versions)]
        served = list(dict.fromkeys(entry.version for entry in Registry().history("m")))
        older = served[: served.index(Registry().resolve("m").version)]
        self.switch(["promote", f"m@{version}"], goes_back=version in older)

    @rule()
    def rollback(self):
        self.switch(["rollback", "m"], goes_back=True)

    def switch(self, arguments, goes_back):
        undone, had = Registry().resolve("m").version, self.learnt()
        if command("models", *arguments, codes=(0, 2)).exit_code == 0:
            self.check_new_production()
            self.held.pop(Registry().resolve("m").version, None)
            if goes_back:
                self.held[undone] = had - self.learnt()

    @rule()
    def prune(self):
        command("models", "prune", "m", "--keep=1")

    @rule(form=st.sampled_from(["csv", "jsonl", "backup"]))
    def move_to_another_database(self, form):
        file = self.folder / f"{next(self.numbers)}.{form}"
        if form == "backup":
            command("feedback", "backup", "--output", file)
            os.environ["CLASSMARK_DATABASE"] = f"sqlite:///{file}"
        else:
            command("feedback", "export", "m", "--output", file)
            self.use_new_database()
            command("feedback", "import", "m", file)

    @rule(training=st.booleans())
    def run_with_the_wrong_database(self, training):
        right, before = os.environ["CLASSMARK_DATABASE"], self.learnt()
        self.use_new_database()
        command(*((*TRAIN, "--promote") if training and before else ("retrain", "m")), codes=(0, 2))
        os.environ["CLASSMARK_DATABASE"] = right
        assert self.learnt() == before

    @invariant()
    def no_label_is_lost(self):
        with open_store(Settings.read()) as store:
            stored = {i.id: (i.label, i.set_aside) for i in store.items("m", with_set_aside=True)}
        sent = {text: (own.label, own.aside) for text, own in self.sent.items()}
        assert stored == sent | {id_: (label, False) for id_, label in self.wrong.items()}

    @invariant()
    def nothing_erased_can_be_pinned(self):
        (listed,) = json.loads(command("models", "list", "--json").stdout)["models"]
        for version in {*listed["versions"]} - {listed["production"]} if self.erased else ():
            try:
                model = classmark.load(f"m@{version}")
            except NotFoundError:
                continue
            assert not [text for text in self.erased if knows(model, text)]


def test_the_loop_keeps_its_rules(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLASSMARK_STARTERS", "false")
    monkeypatch.setenv("CLASSMARK_DATABASE", "")
    write_csv(tmp_path / "sheet.csv", topic_rows(120))
    command(*TRAIN)
    effort = settings(
        max_examples=int(os.environ.get("CLASSMARK_TEST_SEQUENCES", 12)),
        stateful_step_count=25,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(lambda: Loop(home), settings=effort)
