"""Learns an extractor's fields in turn, the easiest first."""

import hashlib
import logging
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import DataSummary, Manifest
from classmark.errors import InputError
from classmark.kinds.extractor import to_arrays
from classmark.kinds.extractor.pages.answers import decode, mentions
from classmark.kinds.extractor.pages.choice import Choice, Stage, choose, view_for
from classmark.kinds.extractor.pages.features import Table, tabulate
from classmark.kinds.extractor.pages.page import Ints, read_page
from classmark.kinds.extractor.pages.view import View
from classmark.labels import Label, LabelSet
from classmark_training.data.rows import Row
from classmark_training.methods.extraction.em import Seed, learn
from classmark_training.options import TrainOptions
from classmark_training.rendering import markdown_table, markdown_text

log = logging.getLogger(__name__)

MAX_FIELDS = 32
# A larger pool is sampled.
_MAX_PAGES, _MAX_TOKENS = 1000, 1_500_000
# The `document` of a kept page that is to be extracted.
SCOPE = "scope"


class ExtractorOptions(TrainOptions, frozen=True):
    learner: str = "extractor"
    encoder: str = "none"
    fields: tuple[str, ...]  # The easiest first.
    variant: Literal["intimate", "scoped", "co-training", "alone"] = "intimate"


@dataclass(frozen=True)
class Parsed:
    row: Row
    table: Table
    known: dict[str, Ints]  # Where its known fields' values are.

    @classmethod
    def of(cls, row: Row) -> "Parsed":
        page = read_page(row.text)
        answer = decode(row.path[-1]) if row.path else {}
        try:
            known = {name: mentions(page, name, own) for name, own in answer.items()}
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from None
        return cls(row, tabulate(page), known)


def sample(rows: Iterable[Row]) -> list[Parsed]:
    """Samples distinct pages for EM. Their order in the file makes no difference."""
    distinct = sorted({row.text: row for row in rows}.values(), key=lambda row: row.text)
    random.Random(0).shuffle(distinct)
    pages: list[Parsed] = []
    tokens = 0
    for page in map(Parsed.of, distinct):
        if count := len(page.table.page):
            pages.append(page)
            tokens += count
        if len(pages) == _MAX_PAGES or tokens > _MAX_TOKENS:
            break
    return pages


def gather(
    seeds: Sequence[Row], pages: Sequence[Row], scope: Sequence[Row], options: ExtractorOptions
) -> list[Parsed]:
    """The seeds, then the pool, then the pages to be extracted."""
    if len(options.fields) > MAX_FIELDS:
        raise InputError(f"An extractor takes up to {MAX_FIELDS} fields. Train two.")
    if scope and options.variant != "scoped":
        raise InputError("--scope goes with --variant scoped alone.")
    taught = [page for page in map(Parsed.of, seeds) if len(page.table.page)]
    for name in options.fields:
        if not any(len(page.known[name]) for page in taught):
            raise InputError(f"No seed has a value for {name!r}. Add some that do.")
    texts = {row.text for row in seeds}
    pools = (
        sample(replace(row, document=mark) for row in rows if row.text not in texts)
        for rows, mark in ((pages, ""), (scope, SCOPE))
    )
    return [*taught, *(page for pool in pools for page in pool)]


def in_turn(
    pages: Sequence[Parsed],
    turns: Iterable[tuple[int, bool]],
    make: Callable[[int, list[View]], Stage],
) -> list[Stage]:
    """Makes a stage for each (field, leans), from the pages as the stages before leave them."""
    stages: list[Stage] = []
    chosen: list[dict[int, Choice]] = [{} for _ in pages]
    views: list[View] = []
    for field, leans in turns:
        for own, view in zip(chosen, views, strict=False):
            own[stages[-1].field] = choose(view, stages[-1])
        pairs = zip(pages, chosen, strict=True)
        views = [view_for(field, leans, page.table, own) for page, own in pairs]
        stages.append(make(len(stages), views))
    return stages


def seeds_for(name: str, pages: Sequence[Parsed], views: Sequence[View]) -> list[Seed]:
    pairs = zip(pages, views, strict=True)
    return [Seed(view, p.known[name], p.row.weight) for p, view in pairs if name in p.known]


def learn_stages(pages: Sequence[Parsed], options: ExtractorOptions) -> list[Stage]:
    nodes = LabelSet([Label(label=name, name=name) for name in options.fields]).index
    # Co-training is a second sweep, in which the easier fields lean on the harder ones too.
    names = options.fields * (2 if options.variant == "co-training" and len(nodes) > 1 else 1)
    leans = options.variant != "alone"

    def make(turn: int, views: list[View]) -> Stage:
        name = names[turn]
        log.info("Learning %s", name)
        free = [(p.row, v) for p, v in zip(pages, views, strict=True) if name not in p.known]
        pool = [view for row, view in free if row.document != SCOPE]
        scope = [view for row, view in free if row.document == SCOPE]
        scope = (scope or pool) if options.variant == "scoped" else []
        return learn(nodes[name], len(nodes), leans, seeds_for(name, pages, views), pool, scope)

    return in_turn(pages, [(nodes[name], leans) for name in names], make)


def labels_of(pages: Sequence[Parsed], fields: Sequence[str]) -> list[Label]:
    return [
        Label(label=name, name=name, rows=sum(len(p.known.get(name, ())) > 0 for p in pages))
        for name in fields
    ]


def train(
    name: str, pages: Sequence[Parsed], given: Sequence[Row], options: ExtractorOptions
) -> Artifact:
    """`given` holds every unlabelled row, sampled or not."""
    digest = hashlib.sha256()
    seeds = {page.row.text for page in pages if page.known}
    for page in pages:
        digest.update(repr((page.row.views, page.row.path)).encode())
    others = [row.text for row in given if row.text not in seeds]
    filled = [text for text in others if text.strip()]
    labelled = sum(bool(p.known) for p in pages)
    data = DataSummary(
        rows=labelled + len(others),
        labelled=labelled,
        unlabelled=len(filled),
        pool=len(pages) - labelled,
        blank_texts=len(others) - len(filled),
        duplicates=len(filled) - len(set(filled)),
        near_duplicates=0,
        rare_labels=[],
    )
    manifest = Manifest(
        name=name,
        kind="extractor",
        task="fields",
        labels=labels_of(pages, options.fields),
        settings=options.model_dump(mode="json"),
        chosen={"variant": options.variant},
        seed=options.seed,
        data_hash=digest.hexdigest(),
        data=data,
        scores=None,
    )
    return Artifact(manifest, to_arrays(learn_stages(pages, options)))


def card_sections(manifest: Manifest) -> dict[str, str]:
    settings = manifest.settings
    return {
        "Training": f"An extractor, of the variant {settings['variant']}. Its fields, the easiest "
        f"first: {markdown_text(', '.join(settings['fields']))}.",
        "Scores": "None: seeds are too few to hold out. Run `classmark evaluate` on other pages.",
        "Labels": markdown_table(
            ("Field", "Known values"), ((x.label, x.rows) for x in manifest.labels)
        ),
    }
