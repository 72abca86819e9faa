"""What a user can ask of training. A version records these, and retraining reuses them."""

from typing import Literal

from pydantic import BaseModel

Loss = Literal["svm", "logistic"]


class TrainOptions(BaseModel, frozen=True):
    text_columns: tuple[str, ...] = ("text",)
    label_columns: tuple[str, ...] = ("label",)
    method: str = "auto"
    tier: Literal["fast", "accurate"] = "fast"
    encoder: str = "default"  # Or "none", a hub name or a folder.
    loss: Loss = "svm"
    seed: int = 0
    max_features: int | None = None
    keep_rows: bool = True
