"""Fast, exactly explained text classification.

>>> import classmark
>>> classmark.load("joy").predict(["What a lovely day!"])[0]["label"]
'joy'
"""

from os import PathLike
from typing import TYPE_CHECKING

from classmark.errors import ClassmarkError

__all__ = ["ClassmarkError", "estimate", "evaluate", "load", "publish", "suggest", "train"]

if TYPE_CHECKING:
    from classmark.model import Model
    from classmark_training.api.verbs import estimate, evaluate, publish, suggest, train
else:

    def __getattr__(name: str) -> object:
        """Imports the training verbs on first use, so that serving never does."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from classmark_training.api import verbs

        return getattr(verbs, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


def load(model: str | PathLike[str], *, trust_encoder: bool = False) -> "Model":
    """Loads `joy` (the production version), `joy@3`, `joy@candidate`, or a saved file.

    A string means a file if it ends in `.classmark` or names a folder too, as `./model.bin` does.
    A file of the accurate tier may use an encoder other than the default only with `trust_encoder`.
    """
    from classmark.loading import load_model

    return load_model(model, trust_encoder)
