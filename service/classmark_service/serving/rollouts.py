"""Versions on trial beside production. A canary answers some requests, and a shadow none."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b

from classmark.errors import InputError, UnavailableError
from classmark.registry import Ref, Registry
from classmark_service.errors import LoadError
from classmark_service.serving.served import Served
from classmark_service.settings import ServiceSettings

# So much of each end of a long text decides its route.
_END = 1 << 11

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Canary:
    served: Served
    share: float

    def takes(self, text: str) -> bool:
        """Depends on the text and the version alone, and a larger share keeps a smaller one's."""
        if len(text) > 2 * _END:
            text = text[:_END] + text[-_END:]
        digest = blake2b(self.served.opening + text.encode(), digest_size=6).digest()
        return int.from_bytes(digest) < self.share * (1 << 48)


class Rollouts:
    """The catalogue's thread replaces each table whole."""

    def __init__(
        self, settings: ServiceSettings, registry: Registry, load: Callable[[Ref], Served]
    ) -> None:
        self.canaries: dict[str, Canary] = {}
        self.shadows: dict[str, Served] = {}
        self._settings, self._registry, self._load = settings, registry, load
        self._states: dict[str, str] = {}

    def update(self) -> None:
        """Asks the registry afresh. If it is out of reach, this raises and the trials go on."""
        states: dict[str, str] = {}
        self.canaries = {
            ref.name: Canary(served, share)
            for ref, share in self._settings.canary.items()
            if (served := self._start("Canary", str(ref), states, self._check_canary))
        }
        self.shadows = {
            name: served
            for name, reference in self._settings.shadow.items()
            if (served := self._start("Shadow", reference, states))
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

    def _start(
        self,
        role: str,
        reference: str,
        states: dict[str, str],
        check: Callable[[Ref], None] | None = None,
    ) -> Served | None:
        served = None
        try:
            ref = self._registry.resolve(reference)
            if check:
                check(ref)
            served, state = self.loaded(ref) or self._load(ref), f"is on, as {ref}."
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
