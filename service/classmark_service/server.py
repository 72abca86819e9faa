"""Starts the workers."""

import errno
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import TypeVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from classmark.errors import ArtifactError, InputError, NotFoundError, UnavailableError
from classmark.registry import Registry
from classmark.system import cpus
from classmark_service import logs
from classmark_service.http.access import serves_only_starters
from classmark_service.http.request_limits import MAX_HEAD_BYTES, StockProtocol, with_timeouts
from classmark_service.serving.exposure import ADVICE, own_versions
from classmark_service.settings import WORKERS_FOLDER, ServiceSettings

# Each worker costs memory, which a big machine without a quota should not spend unasked.
# On Windows, workers cannot share their metrics.
_MAX_DEFAULT_WORKERS = 1 if sys.platform == "win32" else 8
# The short cut builds on uvicorn's internals. Add a release once tests/service passes with it.
TESTED_UVICORN = ("0.58.0",)
_SHORT_CUT = "classmark_service.http.uvicorn_protocol:ShortCutProtocol"
_BACKLOG = 2048
_CHECK_SECONDS = 3

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")


def run(host: str, port: int, workers: int | None) -> None:
    """Serves until SIGTERM or SIGINT. A single worker runs in this process."""
    # Scoring uses no BLAS, which would start a thread for each of the host's processors.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    settings = ServiceSettings.read()
    _check_models(settings)
    workers = workers or min(cpus.available(), _MAX_DEFAULT_WORKERS)
    # uvicorn raises the signal again once it has stopped, which would count as a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        address = f"[{host}]" if ":" in host else host
        bound, port = listener.getsockname()[:2]
        _check_exposure(settings, bound)
        config = _config(workers, bound, settings)
        log.info("Listening on http://%s:%d (workers: %d)", address, port, config.workers)
        if config.workers == 1:
            os.environ.pop(WORKERS_FOLDER, None)
            uvicorn.Server(config).run([listener])
        else:
            _supervise(config, listener)


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    with TemporaryDirectory(prefix="classmark-metrics-") as folder:
        os.environ[WORKERS_FOLDER] = folder
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise UnavailableError("A worker failed to start. The log above says why.")


def _ask_briefly(question: Callable[[], Answer]) -> Answer | None:
    """Asks the registry. One that is down, damaged or slow gives None, and is left to workers."""
    answers: list[Answer] = []

    def ask() -> None:
        with suppress(UnavailableError, ArtifactError):
            answers.append(question())

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(_CHECK_SECONDS)
    return answers[0] if answers else None


def _check_models(settings: ServiceSettings) -> None:
    """Raises if CLASSMARK_MODELS names a model that the registry lacks."""
    registry = Registry(settings)
    if not settings.models or (known := _ask_briefly(registry.names)) is None:
        return
    if missing := [name for name in settings.models if name not in known]:
        raise NotFoundError(
            f"CLASSMARK_MODELS names what the registry lacks: {', '.join(missing)}. "
            f"Models: {', '.join(known) or 'none yet'}."
        )


def _check_exposure(settings: ServiceSettings, address: str) -> None:
    """Stops the start if the workers would have to hold back the user's own models."""
    if serves_only_starters(settings, address) and (
        own := _ask_briefly(partial(own_versions, settings))
    ):
        raise InputError(f"Cannot serve {', '.join(map(str, own))}. {ADVICE}")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Choose another with --port.") from error
        raise InputError(f"Cannot listen there: {error.strerror}. Check --host.") from error


def _app(address: str, short_cut: bool) -> ASGIApp:
    """Imports the app only in a worker, once the metrics' folder is settled."""
    from classmark_service.app import create_app

    logs.capture()
    if short_cut:
        return create_app(address)
    log.warning("uvicorn %s is untested, so its slower protocol is used.", uvicorn.__version__)
    return with_timeouts(create_app(address))


def _config(workers: int, address: str, settings: ServiceSettings) -> uvicorn.Config:
    """Configures uvicorn. The bound address is an argument, so no variable can override it."""
    short_cut = uvicorn.__version__ in TESTED_UVICORN
    return uvicorn.Config(
        partial(_app, address, short_cut),
        backlog=_BACKLOG,
        factory=True,
        workers=workers,
        http=_SHORT_CUT if short_cut else StockProtocol,
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        ws="none",
        lifespan="on",
        log_config=logs.configuration(settings),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than the minute for which load balancers keep an idle connection.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=60,
        timeout_worker_healthcheck=30,
    )
