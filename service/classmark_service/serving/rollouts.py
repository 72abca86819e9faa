"""Canaries, which answer some of production's requests, and shadows, which only compare."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b

from classmark.errors import InputError, UnavailableError
from classmark.registry import Ref, Registry
from classmark_service.errors import LoadError
from classmark_service.serving.served import Served
from classmark_service.settings import ServiceSettings

# Only this many characters from each end of a long text are hashed.
_END = 1 << 11
_CANARY, _SHADOW = "Canary", "Shadow"

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Canary:
    served: Served
    fraction: float

    def serves_text(self, text: str) -> bool:
        """Whether a text goes to the canary, by its hash. A larger fraction only adds texts."""
        if len(text) > 2 * _END:
            text = text[:_END] + text[-_END:]
        digest = blake2b(self.served.opening + text.encode(), digest_size=6).digest()
        return int.from_bytes(digest) < self.fraction * (1 << 48)


class Rollouts:
    """The active canaries and shadows. The catalogue's thread replaces each table whole."""

    def __init__(
        self, settings: ServiceSettings, registry: Registry, load: Callable[[Ref], Served]
    ) -> None:
        self.canaries: dict[str, Canary] = {}
        self.shadows: dict[str, Served] = {}
        self._settings = settings
        self._registry = registry
        self._load = load
        self._states: dict[str, str] = {}

    def update(self) -> None:
        """Rereads the registry. If it is out of reach, this raises and nothing changes."""
        states: dict[str, str] = {}
        self.canaries = {
            ref.name: Canary(served, fraction)
            for ref, fraction in self._settings.canary.items()
            if (served := self._start(_CANARY, str(ref), states))
        }
        self.shadows = {
            name: served
            for name, reference in self._settings.shadow.items()
            if (served := self._start(_SHADOW, reference, states))
        }
        for subject, state in states.items() - self._states.items():
            log.info("%s %s", subject, state)
        self._states = states

    def loaded(self, ref: Ref) -> Served | None:
        canary = self.canaries.get(ref.name)
        for served in (canary.served if canary else None, self.shadows.get(ref.name)):
            if served and served.model.version == ref.version:
                return served
        return None

    def _start(self, role: str, reference: str, states: dict[str, str]) -> Served | None:
        served = None
        try:
            ref = self._registry.resolve(reference)
            if role == _CANARY:
                self._check_canary(ref)
            served = self.loaded(ref) or self._load(ref)
            state = f"is on, as {ref}."
        except Exception as error:
            if isinstance(error, UnavailableError) and not isinstance(error, LoadError):
                raise
            state = f"is off. {error}"
        states[f"{role} {reference}"] = state
        return served

    def _check_canary(self, ref: Ref) -> None:
        # Versions only count up, so this covers the promoted, the overtaken and the rolled back.
        newest = max(int(entry.version) for entry in self._registry.history(ref.name))
        if newest >= int(ref.version):
            raise InputError(f"Version {newest} has been promoted, and a canary must be newer.")
        if self._registry.refused(ref):
            raise InputError("The gate refused it.")
