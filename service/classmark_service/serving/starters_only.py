"""Serves only the starter models, for a service that is beyond loopback with no key."""

import logging
import threading
from contextlib import suppress

from classmark.errors import ClassmarkError, NotFoundError
from classmark.registry import Ref
from classmark_service.metrics import Metrics
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.exposure import ADVICE, own_versions, without_registry
from classmark_service.serving.served import Served
from classmark_service.settings import ServiceSettings

log = logging.getLogger(__name__)


class StartersOnly(Catalogue):
    """A catalogue that cannot see the user's registry, and says what it is holding back."""

    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        super().__init__(without_registry(settings), metrics)
        self._full_settings = settings

    def start(self) -> None:
        super().start()
        threading.Thread(target=self._log_withheld, name="withheld", daemon=True).start()

    async def get(self, reference: str) -> Served:
        """Gives the same refusal whether or not the user has such a model."""
        try:
            return await super().get(reference)
        except NotFoundError as error:
            raise NotFoundError(f"{error} {ADVICE}") from None

    def _log_withheld(self) -> None:
        logged: set[Ref] = set()
        while not self._stopped.wait(self._poll_seconds):
            with suppress(ClassmarkError):
                for ref in set(own_versions(self._full_settings)) - logged:
                    log.error("%s is not served. %s", ref, ADVICE)
                    logged.add(ref)
