"""Ranks the stored pool as `classmark suggest` ranks a sheet."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from classmark.feedback import Item
from classmark.feedback.items import resolve_votes
from classmark.model import Model
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.labelling.selection import doubt, ranking
from classmark_training.teachers.embedding import NO_ENCODER, Embedder

_RANKED = 500


def rank_pool(model: Model, items: Sequence[Item]) -> list[str]:
    """The ids most worth labelling, by the model's doubts. What is labelled counts as covered."""
    items, _ = resolve_votes(items)
    rows = [
        Row((item.text,), ("labelled",) if item.label else (), Path("feedback"), at, "feedback")
        for at, item in enumerate(items)
    ]
    dataset = assemble(rows, fewest_labels=0)
    if not dataset.pool:
        return []
    # A starter ships ready to retrain, with no download.
    encoder = model.manifest.encoder if model.manifest.settings["keep_rows"] else None
    views = Embedder(encoder or NO_ENCODER).views(dataset)
    doubts = doubt(model.predict_proba([row.text for row in dataset.pool]))
    best = islice(ranking(dataset, views, doubts, model.manifest.seed), _RANKED)
    return [items[dataset.pool[at].number].id for at in best]
