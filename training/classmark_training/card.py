"""A version's model card, in Markdown."""

import re
from collections.abc import Callable, Iterable

from classmark.manifest import Evaluation, Manifest


def _plain(text: object) -> str:
    """Users' words stay words wherever the card is rendered."""
    return re.sub(r"([\\`*\[\]<>|])", r"\\\1", " ".join(str(text).split()))


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    names = list(header)
    lines = [names, ["---"] * len(names), *(map(_plain, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _scores(scores: Evaluation | None) -> str:
    if scores is None:
        return "None: this version had no random sample of labelled texts to hold out."
    rows = (
        (depth, f"{level.n:,}", f"{level.accuracy:.1%}", f"{level.macro_f1:.1%}")
        for depth, level in enumerate(scores.levels, 1)
    )
    return (
        "From cross-validation, with near-duplicates kept in one fold. The model itself is "
        f"fitted on every row. Calibration error: {scores.ece:.3f}.\n\n"
        + _table(("Level", "Rows", "Accuracy", "Macro-F1"), rows)
    )


def _rule(manifest: Manifest) -> dict[str, str]:
    """The sections that differ for a dictionary, which is not trained."""
    chosen, scores = manifest.chosen, manifest.scores
    rule = (
        f"A text is {chosen['label']} if it has any entry of the category {chosen['positive']}. "
        f"The dictionary has {chosen['entries']:,} entries in: {', '.join(chosen['categories'])}."
    )
    return {
        "Training": f"None. {_plain(rule)}",
        "Scores": f"On {scores.n:,} labelled texts: accuracy {scores.accuracy:.1%}, "
        f"macro-F1 {scores.macro_f1:.1%}."
        if scores
        else "None: the rule was not scored on labelled texts.",
    }


def _senses(manifest: Manifest) -> dict[str, str]:
    data, settings, scores = manifest.data, manifest.settings, manifest.scores
    cues = ", ".join(f"{cue} for {sense}" for sense, cue in settings["cues"])
    return {
        "Data": f"{data.labelled + data.unlabelled:,} texts with the word "
        f"{_plain(settings['words'][0])}. A label's rows are the uses that training gave it.",
        "Training": f"A decision list, bootstrapped from the cues: {_plain(cues)}.",
        "Scores": f"On {scores.n:,} tagged texts, whose tags training never read: accuracy "
        f"{scores.accuracy:.1%}, macro-F1 {scores.macro_f1:.1%}."
        if scores
        else "None: no text was tagged with one of its senses.",
    }


def _extractor(manifest: Manifest) -> dict[str, str]:
    settings = manifest.settings
    return {
        "Training": f"An extractor, of the variant {settings['variant']}. Its fields, the easiest "
        f"first: {_plain(', '.join(settings['fields']))}.",
        "Scores": "None: seeds are too few to hold out. Run `classmark evaluate` on other pages.",
        "Labels": _table(("Field", "Known values"), ((x.label, x.rows) for x in manifest.labels)),
    }


def _topics(manifest: Manifest) -> dict[str, str]:
    chosen = manifest.chosen
    return {
        "Training": f"LDA: {chosen['topics']} topics of {chosen['words']:,} words. "
        f"Seed {manifest.seed}.",
        "Scores": f"Mean coherence (NPMI) on the training texts: {chosen['coherence']:.3f}.",
        "Labels": _table(
            ("Topic", "Top words", "Texts"),
            ((x.label, x.description, x.rows) for x in manifest.labels),
        ),
    }


# What a learner has to say in place of the usual sections.
SECTIONS: dict[str, Callable[[Manifest], dict[str, str]]] = {
    "extractor": _extractor,
    "lda": _topics,
    "lexicon": _rule,
    "senses": _senses,
}


def _methods(manifest: Manifest) -> str:
    if len(manifest.methods) < 2:
        return ""
    winner, plain = manifest.chosen["method"], manifest.methods["supervised"]
    rows = (
        (name, f"{score:.1%}", f"{100 * (score - plain):+.1f}")
        for name, score in manifest.methods.items()
    )
    header = ("Method", "Held-out accuracy", "Points over supervised")
    return f"The method used is {winner}.\n\n{_table(header, rows)}"


def _feedback(manifest: Manifest) -> str:
    if not (use := manifest.feedback):
        return ""
    start = f"Retrained from version {manifest.base}, with" if manifest.base else "Trained with"
    lines = [f"{start} {use.labelled:,} labelled and {use.pool:,} unlabelled items of feedback."]
    return "\n\n".join([*lines, *(f"Set aside: {_plain(what)}." for what in use.set_aside)])


def _limits(manifest: Manifest) -> str:
    limits = [
        *manifest.about.limits,
        "Scores hold for texts like the training texts. Check them on a random sample of your own.",
        "A model is as confidential as its data: its weights can reveal words of its texts.",
    ]
    parents = {label.parent for label in manifest.labels}
    if unseen := [
        x.label for x in manifest.labels if not x.rows and x.description and x.label not in parents
    ]:
        limits.append(
            f"Labels learnt from their descriptions alone, and so untested: {', '.join(unseen)}."
        )
    if manifest.data.rare_labels:
        limits.append(f"Labels with only one or two rows: {', '.join(manifest.data.rare_labels)}.")
    return "\n".join(f"- {_plain(limit)}" for limit in limits)


def _labels(manifest: Manifest) -> str:
    scores = manifest.scores.per_label if manifest.scores else {}
    parents = {label.parent for label in manifest.labels}
    rows = (
        (
            label.label,
            label.name,
            label.rows,
            f"{scores[label.label].f1:.2f}" if label.label in scores.keys() - parents else "",
        )
        for label in manifest.labels
    )
    return _table(("Label", "Name", "Rows", "Held-out F1"), rows)


def card(manifest: Manifest) -> str:
    about, data = manifest.about, manifest.data
    chosen = ", ".join(f"{name} {value}" for name, value in manifest.chosen.items())
    sections = {
        "Data": f"{data.labelled:,} labelled texts, {data.unlabelled:,} unlabelled"
        + (
            f", of which a sample of {data.pool:,} was used"
            if 0 < data.pool < data.unlabelled
            else ""
        )
        + f". {about.credit}",
        "Licence": about.licence,
        "Training": f"Kind: {manifest.kind}. Chosen: {chosen}. Seed {manifest.seed}.",
        "Methods": _methods(manifest),
        "Feedback": _feedback(manifest),
        "Scores": f"Held out, {manifest.errors.summary}."
        if manifest.errors
        else _scores(manifest.scores),
        "Limits": _limits(manifest),
        "Labels": _labels(manifest),
    }
    if own := SECTIONS.get(manifest.settings["learner"]):
        sections |= own(manifest)
    elif lexicon := manifest.settings.get("lexicon"):
        names = _plain(", ".join(name for name, _ in lexicon))
        sections["Training"] += f" Dictionary categories among its features: {names}."
    parts = [f"# {manifest.name}, version {manifest.version}", about.description]
    parts += [f"## {title}\n\n{body.strip()}" for title, body in sections.items() if body]
    return "\n\n".join(filter(None, parts)) + "\n"
