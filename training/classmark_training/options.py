"""The options of training. A version records them, and retraining reuses them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from classmark.tasks import TASKS

Loss = Literal["svm", "logistic"]
# Each category's name and entries, as `dictionaries.read_dictionaries` spells them.
Categories = tuple[tuple[str, tuple[str, ...]], ...]
FILE_VECTORS = "file_vectors"
TRAINED_TASKS = [name for name, task in TASKS.items() if task.cross_validated]


class TrainOptions(BaseModel, frozen=True):
    text_columns: tuple[str, ...] = ("text",)
    label_columns: tuple[str, ...] = ("label",)
    # What a text has: one label, several, a distribution of votes over the labels, or a number.
    task: str = Field(default="label", pattern=f"^({'|'.join(TRAINED_TASKS)})$")
    share_columns: tuple[str, ...] = ()
    value_column: str | None = None
    skewed: bool = False  # The labelled rows are known not to be a random sample.
    learner: str = "linear"  # Or one of `LEARNERS` or `BUILDERS`.
    lexicon: Categories = ()  # Features of a linear model.
    words: tuple[str, ...] = ()  # The word whose uses a decision list labels, then its other forms.
    projection: str | None = None  # Learn from this, in place of the n-grams.
    dimensions: int | None = None
    method: str = "auto"
    tier: Literal["fast", "accurate"] = "fast"
    encoder: str = "default"  # Or "none", a hub name or a folder.
    loss: Loss = "svm"
    seed: int = 0
    max_features: int | None = None
    keep_rows: bool = True
    vectors: Literal["random", "pool", "file"] = "random"  # The autoencoder's first vectors.
    # The vectors from that file. They are too large for a manifest, so they are stored as an array.
    file_vectors: bytes = Field(b"", exclude=True, repr=False)

    @property
    def fewest_labels(self) -> int:
        return 2 if TASKS[self.task].gives_labels else 1

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """The options with which a version was trained."""
        return cls(**settings, file_vectors=bytes(arrays.get(FILE_VECTORS, b"")))
