"""Tells the starter models, which anyone may use, from a user's own.

A user's own model gives away words of its training texts, through explanations and scores.
"""

import os
from pathlib import Path

from classmark.registry import Ref, Registry
from classmark_service.settings import ServiceSettings

ADVICE = (
    "Beyond loopback and with no key, only the starter models are served. For your own, set "
    "CLASSMARK_PREDICT_KEYS, or CLASSMARK_PREDICT_WITHOUT_KEY=true to let anyone use them."
)


def without_registry(settings: ServiceSettings) -> ServiceSettings:
    """The settings with a registry that cannot exist, which leaves the packaged models."""
    return settings.model_copy(update={"registry": str(Path(os.devnull, "registry"))})


def own_versions(settings: ServiceSettings) -> list[Ref]:
    """The production versions to be served that are not a starter model as it is packaged."""
    registry, package = Registry(settings), Registry(without_registry(settings))
    starters = [package.manifest(package.resolve(name)) for name in package.names()]
    names = [name for name in registry.names() if name in (settings.models or [name])]
    return [ref for ref in map(registry.resolve, names) if registry.manifest(ref) not in starters]
