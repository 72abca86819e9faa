"""A version's model card, in Markdown."""

from pkgutil import resolve_name

from classmark.artifacts.manifest import LabelScores, Manifest
from classmark_training.rendering import markdown_table, markdown_text
from classmark_training.versions.builders import builder_of


def _scores(manifest: Manifest) -> str:
    if (scores := manifest.scores) is None:
        return "None: this version had no random sample of labelled texts to hold out."
    rows = (
        (depth, f"{level.n:,}", f"{level.accuracy:.1%}", f"{level.macro_f1:.1%}")
        for depth, level in enumerate(scores.levels, 1)
    )
    how = (
        "From the sample that was given to `calibrate`."
        if manifest.calibrated
        else "From cross-validation, with near-duplicates kept in one fold. The model itself is "
        "fitted on every row."
    )
    if manifest.drift:
        how += (
            f" They were measured before feedback moved its scores by {manifest.drift:.3f}. Its "
            "accuracy's interval, its promise and its share intervals are widened for that."
        )
    table = markdown_table(("Level", "Rows", "Accuracy", "Macro-F1"), rows)
    return f"{how} Calibration error: {scores.ece:.3f}.\n\n{table}"


def _methods(manifest: Manifest) -> str:
    if len(manifest.methods) < 2:
        return ""
    winner, plain = manifest.chosen["method"], manifest.methods["supervised"]
    rows = (
        (name, f"{score:.1%}", f"{100 * (score - plain):+.1f}")
        for name, score in manifest.methods.items()
    )
    header = ("Method", "Held-out accuracy", "Points over supervised")
    return f"The method used is {winner}.\n\n{markdown_table(header, rows)}"


def _feedback(manifest: Manifest) -> str:
    if not (use := manifest.feedback):
        return ""
    start = f"Retrained from version {manifest.base}, with" if manifest.base else "Trained with"
    lines = [f"{start} {use.labelled:,} labelled and {use.pool:,} unlabelled items of feedback."]
    return "\n\n".join([*lines, *(f"Set aside: {markdown_text(what)}." for what in use.set_aside)])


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
    return "\n".join(f"- {markdown_text(limit)}" for limit in limits)


def _f1(scores: LabelScores | None) -> str:
    return f"{scores.f1:.2f}" if scores and scores.support else "untested"


def _labels(manifest: Manifest) -> str:
    scores = manifest.scores.per_label if manifest.scores else {}
    parents = {label.parent for label in manifest.labels}
    rows = (
        (
            label.label,
            label.name,
            label.rows,
            "" if label.label in parents or not scores else _f1(scores.get(label.label)),
        )
        for label in manifest.labels
    )
    return markdown_table(("Label", "Name", "Rows", "Held-out F1"), rows)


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
        "Scores": f"Held out, {manifest.errors.summary}." if manifest.errors else _scores(manifest),
        "Limits": _limits(manifest),
        "Labels": _labels(manifest),
    }
    if builder := builder_of(manifest):
        sections |= resolve_name(builder.card_sections)(manifest)
    elif lexicon := manifest.settings.get("lexicon"):
        names = markdown_text(", ".join(name for name, _ in lexicon))
        sections["Training"] += f" Dictionary categories among its features: {names}."
    parts = [f"# {manifest.name}, version {manifest.version}", about.description]
    parts += [f"## {title}\n\n{body.strip()}" for title, body in sections.items() if body]
    return "\n\n".join(filter(None, parts)) + "\n"
