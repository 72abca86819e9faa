"""A small stored model of every kind, and a way to alter one that its checksums do not show."""

import hashlib
from functools import cache

import orjson

from classmark.artifacts.artifact import MANIFEST, _seal, to_files

TEXTS = ["a plant to harvest wheat, not nurse plant", "", "<h1>ABC 123: Oak</h1> 新闻", "?", "exam"]


def _makers(folder):
    from tests import encoders, models, shop
    from tests.core.kinds import test_kinds as kinds

    @cache
    def senses():
        rows = [(f"{text} plant", label) for text, label in kinds.topic_rows()]
        return models.artifact(rows, learner="decision-list", words=("plant",))

    def several():
        import numpy as np

        links = {"links": np.full((3, 3), 0.5, np.float32), "never_empty": np.array([True])}
        flat = models.flat()
        return type(flat)(flat.manifest, {**flat.arrays, **links}).amended(task="labels")

    def accurate():
        return encoders.with_encoder(models.tree(), encoders.write_encoder(folder / "encoder"))

    makers = [models.flat, models.tree, senses, several, accurate, shop.artifact, kinds.lexicon]
    makers += [kinds.with_categories, kinds.decision_list, kinds.autoencoder, kinds.kernel]
    return [*makers, kinds.network, kinds.regression, kinds.on_topics]


def write(folder):
    for make in _makers(folder):
        if not (folder / make.__name__ / MANIFEST).exists():
            store(to_files(make(), "A card."), folder / make.__name__)


def store(files, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def resealed(files, fields):
    """The files under a manifest of these fields, with the checksums and the seal made right."""
    files = {name: data for name, data in files.items() if name != MANIFEST}
    fields = {key: value for key, value in fields.items() if key != "seal"}
    fields["checksums"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    return files | {MANIFEST: orjson.dumps(fields | {"seal": _seal(fields)})}
