"""What a user can ask of training. A version records these, and retraining reuses them."""

from typing import Literal

from pydantic import BaseModel

Loss = Literal["svm", "logistic"]
# Each category's name and entries, as `dictionaries.read_dictionaries` spells them.
Categories = tuple[tuple[str, tuple[str, ...]], ...]


class TrainOptions(BaseModel, frozen=True):
    text_columns: tuple[str, ...] = ("text",)
    label_columns: tuple[str, ...] = ("label",)
    # With several labels a text, or with each label's share of the votes in a column of its own.
    task: Literal["label", "labels", "distribution"] = "label"
    share_columns: tuple[str, ...] = ()
    skewed: bool = False  # The labelled rows are known not to be a random sample.
    learner: str = "linear"  # Or one of `LEARNERS`, "lexicon", or a command's own.
    lexicon: Categories = ()  # Features of a linear model.
    method: str = "auto"
    tier: Literal["fast", "accurate"] = "fast"
    encoder: str = "default"  # Or "none", a hub name or a folder.
    loss: Loss = "svm"
    seed: int = 0
    max_features: int | None = None
    keep_rows: bool = True
