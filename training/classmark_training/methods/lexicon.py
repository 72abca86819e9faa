"""Makes a model of a dictionary. Nothing is learnt: labelled rows only score its rule."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import orjson

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import About, DataSummary, Manifest
from classmark.errors import InputError
from classmark.kernels.lexicon import keys_of
from classmark.labels import Label, nearest
from classmark.model import Model
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.features.lexicon_features import tabulate
from classmark_training.metrics.classification import evaluate
from classmark_training.options import Categories, TrainOptions
from classmark_training.rendering import markdown_text

# What LIWC's editions, and other dictionaries, call their positive words.
_USUALLY_POSITIVE = ("posemo", "tone_pos", "emo_pos", "positive", "joy")
_NO_DATA = DataSummary(
    rows=0, labelled=0, unlabelled=0, blank_texts=0, duplicates=0, near_duplicates=0, rare_labels=[]
)


def _choose_rule(lexicon: Categories, positive: str | None) -> tuple[str, str]:
    """The positive category and its label, from CATEGORY[=LABEL]."""
    names = [name for name, entries in lexicon if entries]
    if positive is None:
        usual = (name for want in _USUALLY_POSITIVE for name in names if name.casefold() == want)
        positive = next(usual, names[0])
    category, _, label = (positive, "", "") if positive in names else positive.partition("=")
    if category not in names:
        raise InputError(
            f"The dictionary has no entry in a category {category!r}. Give --positive one that it "
            f"has. The nearest: {nearest(category, names)}."
        )
    return category, label.strip() or category


def _two_sides(rows: Sequence[Row], label: str) -> tuple[list[str], str]:
    """Each row's label under the rule, and the negative label: the rows' own, if they have one."""
    others = {row.path[-1] for row in rows if label not in row.path}
    if rows and not any(label in row.path for row in rows):
        raise InputError(
            f"No row has the label {label!r}. Name the label that the dictionary finds, as "
            f"--positive CATEGORY=LABEL. The nearest: {nearest(label, others)}."
        )
    negative = others.pop() if len(others) == 1 else f"not_{label}"
    return [label if label in row.path else negative for row in rows], negative


def build(
    name: str,
    lexicon: Categories,
    positive: str | None,
    rows: Sequence[Row],
    options: TrainOptions,
    about: About,
) -> Artifact:
    category, label = _choose_rule(lexicon, positive)
    labelled = [row for row in rows if row.path and row.text.strip()]
    truth, negative = _two_sides(labelled, label)
    counts = Counter(truth)
    spellings, members = tabulate(lexicon, literal=True)
    fixed = {"learner": "lexicon", "lexicon": (), "keep_rows": False, "encoder": "none"}
    manifest = Manifest(
        name=name,
        kind="lexicon",
        task="label",
        about=about,
        labels=[Label(label=own, name=own, rows=counts[own]) for own in (label, negative)],
        settings=options.model_copy(update=fixed).model_dump(mode="json"),
        chosen={
            "categories": [own for own, _ in lexicon],
            "entries": int(members.any(axis=1).sum()),
            "positive": category,
            "label": label,
        },
        seed=options.seed,
        data_hash=hashlib.sha256(orjson.dumps(lexicon)).hexdigest(),
        data=assemble(rows, fewest_labels=1).summary() if labelled else _NO_DATA,
        scores=None,
    )
    artifact = Artifact(manifest, {"keys": keys_of(spellings), "members": members})
    if not labelled:
        return artifact
    model = Model(artifact)
    found = model.kind.score([row.text for row in labelled])
    return artifact.amended(scores=evaluate(found, [(own,) for own in truth], model.label_set))


def card_sections(manifest: Manifest) -> dict[str, str]:
    """The sections that differ for a dictionary, which is not trained."""
    chosen, scores = manifest.chosen, manifest.scores
    rule = (
        f"A text is {chosen['label']} if it has any entry of the category {chosen['positive']}. "
        f"The dictionary has {chosen['entries']:,} entries in: {', '.join(chosen['categories'])}."
    )
    return {
        "Training": f"None. {markdown_text(rule)}",
        "Scores": f"On {scores.n:,} labelled texts: accuracy {scores.accuracy:.1%}, "
        f"macro-F1 {scores.macro_f1:.1%}."
        if scores
        else "None: the rule was not scored on labelled texts.",
    }
