"""Small models, trained once for all the tests that need them."""

from functools import cache
from pathlib import Path

from classmark.artifacts.manifest import About
from classmark.model import Model
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.data.targets import with_value
from classmark_training.fitting.train import train
from classmark_training.options import TrainOptions
from tests.samples import topic_rows, tree_rows


def rows(cells):
    """From tuples of a text and its labels."""
    return [
        Row((text,), tuple(filter(None, path)), Path("rows"), at)
        for at, (text, *path) in enumerate(cells)
    ]


def dataset(cells):
    return assemble(rows(cells))


def artifact(rows, name="test", **options):
    return train(name, dataset(rows), TrainOptions(**{"encoder": "none", **options}), About())


@cache
def flat():
    return artifact(topic_rows())


@cache
def tree():
    return artifact(tree_rows())


def model(rows, **options):
    return Model(artifact(rows, **options))


def regression(cells):
    """Of each label's length."""
    valued = [with_value(row, "size", len(row.path[0])) for row in rows(cells)]
    options = TrainOptions(learner="kernel", task="value", value_column="size")
    return train("test", assemble(valued, fewest_labels=1), options, About())
