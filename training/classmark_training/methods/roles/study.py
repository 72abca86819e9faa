"""One run of `classmark roles`, from the file of messages to the report and the table."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from classmark.errors import InputError
from classmark.sheets import SheetWriter, replacing, write_sheet
from classmark_training.methods.roles import likeness, model
from classmark_training.methods.roles.likeness import Pair, Pairs
from classmark_training.methods.roles.messages import Columns, read_messages
from classmark_training.methods.roles.model import Mail, Topic
from classmark_training.methods.roles.sampler import sample

log = logging.getLogger(__name__)

_COLUMNS = ("a", "b", "messages_a", "messages_b", "network", "topic", "gap")
_MAX_TOPICS = 50


@dataclass(frozen=True)
class RoleOptions:
    columns: Columns = field(default_factory=Columns)
    count: int | None = None
    pair: tuple[str, str] | None = None
    report: Path | None = None
    output: Path | None = None
    seed: int = 0


@dataclass(frozen=True)
class Roles:
    messages: int
    left_out: int  # Those without a sender, another recipient or a word of their own.
    words: int
    people: int
    senders: int
    ranked: int
    topics: list[Topic]
    closer_by_topic: list[Pair]
    closer_by_network: list[Pair]
    pair: Pair | None


def topic_count(mail: Mail) -> int:
    """The paper's 50, or fewer where there is too little mail to fill them."""
    return int(np.clip(np.sqrt(len(mail.senders) / 2), 2, _MAX_TOPICS))


def _write_pairs(writer: SheetWriter, mail: Mail, pairs: Pairs) -> None:
    names, sent = np.array(mail.people, object), mail.sent
    order = np.argsort(-abs(pairs.gap), kind="stable")
    people = [names[pairs.a], names[pairs.b], sent[pairs.a], sent[pairs.b]]
    scores = [pairs.network, pairs.topic, pairs.gap.round(6)]
    writer.write([column[order].tolist() for column in (*people, *scores)])


def find_roles(source: Path, options: RoleOptions) -> Roles:
    report, output = options.report, options.output
    if report and output and report.resolve() == output.resolve():
        raise InputError(f"--report and --output are both {report}. Give each its own file.")
    with ExitStack() as stack:  # First, so that a bad path is refused at once.
        page = report and stack.enter_context(replacing(report, [source]))
        table = output and stack.enter_context(write_sheet(output, _COLUMNS, [source]))
        messages = read_messages(source, options.columns)
        mail = model.encode(messages)
        asked = np.array([likeness.find(mail, name) for name in options.pair or ()])
        count = options.count or topic_count(mail)
        log.info(f"Fitting {count} topics to {len(mail.words.ids):,} words")
        counts = sample(mail.words, mail.pairs, count, options.seed)
        views = model.by_network(mail), model.by_topic(mail, counts)
        ranked = likeness.regulars(mail)
        pairs = likeness.compare(*views, ranked)
        roles = Roles(
            messages=len(mail.senders),
            left_out=len(messages) - len(mail.senders),
            words=len(mail.words.ids),
            people=len(mail.people),
            senders=int(np.count_nonzero(mail.sent)),
            ranked=len(ranked),
            topics=model.topics(mail, counts),
            closer_by_topic=pairs.widest(1, mail.people),
            closer_by_network=pairs.widest(-1, mail.people),
            pair=likeness.compare(*views, asked).at(0, mail.people) if options.pair else None,
        )
        if table:
            _write_pairs(table, mail, pairs)
        if page:
            from classmark_training.methods.roles.page import render

            page.write(render(source.name, roles, mail, *views).encode(errors="replace"))
    return roles
