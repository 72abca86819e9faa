"""Versions of models, and which of them is in production.

    NAME/versions/N/       an artifact, with the rows that trained it
    NAME/promotions/N      a numbered log; its last entry names the production version
    NAME/retrainings/N     a numbered log of how each retraining ended
    NAME/erasures/N        a numbered log; its last entry has a hash of each erased id

Nothing is overwritten. A starter model is read from the package until the first write to its
name, which copies it here, so that no upgrade moves production after that. From then on the
name's numbers are this registry's own, even one that a later release gives to its starter.
"""

from classmark.registry.layout import (
    BLAMED,
    INTRODUCED,
    LEARNT,
    REFUSED,
    WITHDRAWN,
    Ref,
    check_name,
)
from classmark.registry.logs import Outcome, Promotion, standing_versions, steps_back
from classmark.registry.versions import Registry

__all__ = [
    "BLAMED",
    "INTRODUCED",
    "LEARNT",
    "REFUSED",
    "WITHDRAWN",
    "Outcome",
    "Promotion",
    "Ref",
    "Registry",
    "check_name",
    "standing_versions",
    "steps_back",
]
