"""The models that a worker has loaded, kept in step with the registry."""

import asyncio
import gc
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import orjson

from classmark.artifact import MANIFEST
from classmark.errors import ArtifactError, ClassmarkError, NotFoundError, UnavailableError
from classmark.model import Model
from classmark.registry import Promotion, Ref, Registry
from classmark_service.metrics import Metrics
from classmark_service.served import Served
from classmark_service.settings import ServiceSettings
from classmark_service.trials import Trials
from classmark_service.warmup import compile_elsewhere, warm

_RETRY_SECONDS = 5
_OTHER_VERSIONS = 4

log = logging.getLogger(__name__)


class LoadError(UnavailableError):
    """Its cause names files on the server, so that goes to the log and not to callers."""

    def __init__(self, what: object) -> None:
        super().__init__(f"{what} cannot be loaded. The service's log says why.")


class Catalogue:
    """Readers take no lock: each table is replaced whole, or changed one key at a time."""

    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        self.registry = Registry(settings)
        self.production: dict[str, Served] = {}
        self.unready: str | None = "The models are loading."
        self.trials = Trials(settings, self.registry, self._load)
        self._only, self._poll_seconds = settings.models, settings.poll_seconds
        self._metrics = metrics
        self._promotions: dict[str, Promotion] = {}
        self._failures: dict[Ref, float] = {}
        self._reported: dict[str, str] = {}
        # What references such as joy@candidate meant, until the next poll.
        self._aliases: dict[str, Served] = {}
        # Versions that callers named, the latest last. Only the loader changes this.
        self._others: dict[Ref, Served] = {}
        self._loader = ThreadPoolExecutor(1, "loader")
        self._polled, self._stopped = threading.Event(), threading.Event()

    def start(self) -> None:
        """Loads the models and follows the registry, in the background."""
        threading.Thread(target=self._follow, name="follower", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._polled.set()
        self._loader.shutdown(wait=False, cancel_futures=True)

    async def get(self, reference: str) -> Served:
        """The version for a whole request. While the worker is starting, this waits."""
        if served := self.production.get(reference) or self._aliases.get(reference):
            return served
        return await asyncio.wrap_future(self._loader.submit(self._find, reference))

    def loaded(self, ref: Ref) -> Served | None:
        """A version, if this worker has it at hand."""
        served = self.production.get(ref.name)
        if served and served.model.version == ref.version:
            return served
        return self.trials.loaded(ref) or self._others.get(ref)

    def _names(self) -> list[str]:
        return sorted(self._only or {*self.registry.names(), *self.production})

    def _find(self, reference: str) -> Served:
        self._polled.wait()
        name, at, version = reference.partition("@")
        served = self.production.get(name)
        if served and (not at or version in ("production", served.model.version)):
            found = served
        else:
            found = self._resolve(name, reference)
        if len(self._aliases) >= 2 * _OTHER_VERSIONS:
            self._aliases = {}
        self._aliases[reference] = found
        return found

    def _resolve(self, name: str, reference: str) -> Served:
        if name not in (names := self._names()):
            known = ", ".join(names) or "none yet"
            raise NotFoundError(f"There is no model of that name. Models: {known}.")
        try:
            return self._other(self.registry.resolve(reference))
        except ArtifactError as error:
            raise LoadError(name) from self._report(name, error)

    def _other(self, ref: Ref) -> Served:
        try:
            served = self.loaded(ref) or self._load(ref)
        except LoadError:
            self.registry.resolve(str(ref))  # If it was pruned meanwhile, say that instead.
            raise
        earlier = [item for item in self._others.items() if item[0] != ref]
        self._others = dict([*earlier, (ref, served)][-_OTHER_VERSIONS:])
        return served

    def _forget_pruned(self) -> None:
        """A deleted file keeps its space on the disk for as long as it is mapped."""
        self._others = {
            ref: served
            for ref, served in self._others.items()
            if self.registry.file(ref, MANIFEST) is not None
        }

    def _load(self, ref: Ref) -> Served:
        """Verifies a version, and runs it once so that no request waits for a compiler."""
        if time.monotonic() < self._failures.get(ref, 0):
            raise LoadError(ref)
        try:
            artifact = self.registry.artifact(ref)
            compile_elsewhere(str(ref), artifact.manifest.kind == "accurate")
            model = Model(artifact)
            warm(model)
        except Exception as error:
            self._failures[ref] = time.monotonic() + _RETRY_SECONDS
            raise LoadError(ref) from self._report(str(ref), error)
        log.info("Loaded %s.", ref)
        head = orjson.dumps({"model": ref.name, "version": ref.version})
        count = self._metrics.predictions(ref.name, ref.version)
        return Served(model, count, head[:-1] + b',"predictions":')

    def _report(self, subject: str, error: Exception) -> Exception:
        """Logs a fault, but not again at each poll."""
        if self._reported.get(subject) != str(error):
            self._reported[subject] = str(error)
            trace = None if isinstance(error, ClassmarkError) else error
            log.error("Cannot load %s: %s", subject, error, exc_info=trace)
        return error

    def _follow(self) -> None:
        while not self._stopped.is_set():
            obstacle = self._poll()
            self.trials.update()
            if self._others:
                with suppress(RuntimeError):  # The worker is stopping.
                    self._loader.submit(self._forget_pruned)
            if self.unready and not obstacle:
                gc.collect()
                gc.freeze()  # Later collections skip the libraries' objects.
                log.info("Ready: %s.", ", ".join(self.production))
            # Once ready, a worker has models to serve whatever becomes of the registry.
            self.unready = self.unready and obstacle
            self._polled.set()
            self._stopped.wait(self._poll_seconds)

    def _poll(self) -> str | None:
        """Loads what is new. Returns what stands in the way of being ready, if anything."""
        self._aliases = {}
        try:
            names = self._names()
        except Exception as error:
            self._report("the registry", error)
            return "The registry cannot be read. The service's log says why."
        for name in names:
            try:
                with suppress(LoadError):  # Already logged.
                    self._update(name)
            except Exception as error:
                self._report(name, error)
        if missing := [name for name in names if name not in self.production]:
            return str(LoadError(", ".join(missing)))
        return None if names else "There are no models. Train one with `classmark train`."

    def _update(self, name: str) -> None:
        new, old = self.registry.production(name), self._promotions.get(name)
        # A registry that has gone missing must not put a starter model back.
        if new is None or (old and new.number <= old.number and new.time <= old.time):
            return
        self.production = {**self.production, name: self._load(Ref(name, new.version))}
        self._promotions[name] = new
        self._aliases = {}
