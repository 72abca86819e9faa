"""A loaded version, as requests use it."""

from dataclasses import dataclass

from classmark.model import Model
from classmark_service.metrics.meters import Meter


@dataclass(frozen=True, slots=True)
class Served:
    """A warm model, its meter, and the bytes that every reply starts with."""

    model: Model
    meter: Meter
    opening: bytes  # A reply, up to its list of predictions.
