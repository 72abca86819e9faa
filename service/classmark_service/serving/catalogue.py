"""The models that a worker has loaded, kept in step with the registry."""

import gc
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson

from classmark.artifacts.artifact import MANIFEST
from classmark.errors import ArtifactError, ClassmarkError, NotFoundError, UnavailableError
from classmark.model import Model
from classmark.registry import Promotion, Ref, Registry
from classmark_service.errors import LoadError
from classmark_service.metrics import Metrics
from classmark_service.serving.rollouts import Rollouts
from classmark_service.serving.served import Served
from classmark_service.serving.shared_arrays import shared
from classmark_service.serving.threads import Threads
from classmark_service.serving.warmup import compile_elsewhere, warm
from classmark_service.settings import ServiceSettings

_RETRY_SECONDS = 5
_OTHER_VERSIONS = 4
_POLLS_PER_OUTCOME = 30
_UNREADABLE = "The registry cannot be read. The service's log says why."

log = logging.getLogger(__name__)


class Catalogue:
    """The loaded versions. Readers need no lock, since each table changes in one step."""

    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        self.registry = Registry(settings)
        self.production: dict[str, Served] = {}
        self.unready: str | None = "The models are loading."
        self.rollouts = Rollouts(settings, self.registry, self._load)
        self._only = settings.models
        self._poll_seconds = settings.poll_seconds
        self._metrics = metrics
        self._promotions: dict[str, Promotion] = {}
        self._failures: dict[Ref, float] = {}
        self._reported: dict[str, str] = {}
        self._unreachable = False
        self._outcomes_due = 0.0
        # What references such as joy@3 meant, until the next poll.
        self._aliases: dict[str, Served] = {}
        # The candidates that callers asked for, until the registry names others.
        self._candidates: dict[str, str] = {}
        # Versions that callers named. Only the loader changes this.
        self._others: dict[Ref, Served] = {}
        self._used: dict[Ref, float] = {}
        self._loader = Threads(1, "loader")
        self._polled, self._stopped = threading.Event(), threading.Event()

    def start(self) -> None:
        """Loads the models and follows the registry, in the background."""
        threading.Thread(target=self._follow, name="follower", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._polled.set()
        self._loader.shutdown(wait=False, cancel_futures=True)

    async def get(self, reference: str) -> Served:
        """Returns the version that a reference means. While the worker starts, this waits."""
        if served := self.production.get(reference) or self._aliases.get(reference):
            return served
        aliases = self._aliases
        if served := self._cached(reference):
            aliases[reference] = served
            return served
        if self._unreachable:
            raise UnavailableError(_UNREADABLE)
        return await self._loader.run(self._find, reference)

    @contextmanager
    def reading(self) -> Iterator[Registry]:
        """Yields the registry. Its errors may name a bucket, so only the log gets them."""
        if self._unreachable:
            raise UnavailableError(_UNREADABLE)
        try:
            yield self.registry
        except LoadError:
            raise
        except (UnavailableError, ArtifactError) as error:
            raise UnavailableError(_UNREADABLE) from self._report("the registry", error)

    def loaded(self, ref: Ref) -> Served | None:
        """Returns a version if this worker has loaded it."""
        served = self.production.get(ref.name)
        if served and served.model.version == ref.version:
            return served
        return self.rollouts.loaded(ref) or self._others.get(ref)

    def _names(self) -> list[str]:
        return sorted(self._only or {*self.registry.names(), *self.production})

    def _cached(self, reference: str) -> Served | None:
        """Returns the version if it is already loaded. Does no I/O."""
        name, at, version = reference.partition("@")
        if not at or version == "production":
            return self.production.get(name)
        ref = Ref(name, self._candidates.get(name, "") if version == "candidate" else version)
        if ref in self._others:
            self._used[ref] = time.monotonic()
        return self.loaded(ref)

    def _find(self, reference: str) -> Served:
        self._polled.wait()
        if served := self._cached(reference):
            return served
        name, _, version = reference.partition("@")
        with self.reading():
            served = self._resolve(name, reference)
        if version == "candidate":
            self._candidates = {**self._candidates, name: served.model.version}
        return served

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
        others, used = {**self._others, ref: served}, {**self._used, ref: time.monotonic()}
        kept = sorted(others, key=lambda each: used.get(each, 0))[-_OTHER_VERSIONS:]
        self._others = {each: others[each] for each in kept}
        self._used = {each: used.get(each, 0) for each in kept}
        return served

    def _forget_pruned(self) -> None:
        """Drops the versions that were deleted or withdrawn."""
        self._others = {
            ref: served
            for ref, served in self._others.items()
            if self.registry.file(ref, MANIFEST) is not None and not self.registry.withdrawn(ref)
        }
        self._aliases = {}

    def _load(self, ref: Ref) -> Served:
        """Verifies a version, and runs it once so that no request waits for a compiler."""
        if time.monotonic() < self._failures.get(ref, 0):
            raise LoadError(ref)
        try:
            artifact = shared(self.registry.artifact(ref))
            compile_elsewhere(str(ref), artifact.manifest.kind == "accurate")
            model = Model(artifact)
            model.kind.threads = 1  # The other processors are for other requests.
            warm(model)
            meter = self._metrics.meter(model)
        except Exception as error:
            self._metrics.add("load_failures", 1, model=ref.name)
            self._failures[ref] = time.monotonic() + _RETRY_SECONDS
            raise LoadError(ref) from self._report(str(ref), error)
        log.info("Loaded %s.", ref)
        head = orjson.dumps({"model": ref.name, "version": ref.version})
        return Served(model, meter, head[:-1] + b',"predictions":')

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
            if self._others and not self._unreachable:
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
        """Reads the registry once. Returns why the worker is not ready, if it is not."""
        self._aliases = {}
        try:
            obstacle = self._catch_up()
        except Exception as error:
            if not self._unreachable:
                log.error("Cannot read the registry: %s", error)
            self._unreachable = True
            obstacle = _UNREADABLE
        else:
            if self._unreachable:
                log.info("The registry is back.")
            self._unreachable = False
        self._metrics.registry_up = not self._unreachable
        return obstacle

    def _catch_up(self) -> str | None:
        """Loads what is new. A fault in one model leaves the others to go on."""
        names = self._names()
        for name in names:
            with self._isolated(name):
                self._update(name)
        self.rollouts.update()
        self._candidates = {n: v for n, v in self._candidates.items() if self._is_candidate(n, v)}
        if time.monotonic() >= self._outcomes_due:
            self._read_outcomes()
        if missing := [name for name in names if name not in self.production]:
            return str(LoadError(", ".join(missing)))
        return None if names else "There are no models. Train one with `classmark train`."

    @contextmanager
    def _isolated(self, subject: str) -> Iterator[None]:
        try:
            yield
        except LoadError:
            pass  # Already logged.
        except UnavailableError:
            raise
        except Exception as error:
            self._report(subject, error)

    def _is_candidate(self, name: str, version: str) -> bool:
        with self._isolated(f"{name}@candidate"):
            return self.registry.candidate(name) == version
        return False

    def _read_outcomes(self) -> None:
        times = dict(self._metrics.retrained)
        for name in self.production:
            with self._isolated(f"the last retraining of {name}"):
                if outcome := self.registry.last_outcome(name):
                    times[name] = outcome.time.timestamp()
        self._metrics.retrained = times
        self._outcomes_due = time.monotonic() + _POLLS_PER_OUTCOME * self._poll_seconds

    def _supersedes(self, name: str, new: Promotion, old: Promotion) -> bool:
        """A starter is dated by its release, so its time says nothing of what came first."""
        # A registry that has gone missing must not put a starter model back.
        if new == old or self.registry.is_starter(name, new):
            return False
        return new.number > old.number or new.time > old.time or self.registry.is_starter(name, old)

    def _update(self, name: str) -> None:
        new, old = self.registry.production(name), self._promotions.get(name)
        if new is None or (old and not self._supersedes(name, new, old)):
            return
        self.production = {**self.production, name: self._load(Ref(name, new.version))}
        self._promotions[name] = new
        self._aliases = {}
