"""Fast, exactly explained text classification.

>>> import classmark
>>> classmark.load("joy").predict(["What a lovely day!"])[0]["label"]
'joy'
"""

from typing import TYPE_CHECKING

from classmark.errors import ClassmarkError

if TYPE_CHECKING:
    from classmark.model import Model

__all__ = ["ClassmarkError", "load"]


def load(model: str) -> "Model":
    """Loads `joy` (the production version), `joy@3` or `joy@candidate` from the registry."""
    from classmark.model import Model
    from classmark.registry import Registry

    registry = Registry()
    return Model(registry.artifact(registry.resolve(model)))
