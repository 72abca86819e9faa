"""Clients for the service, blocking and async. They import neither NumPy nor Numba.

>>> with Client("http://localhost:8000") as client:
...     client.predict("joy", "What a lovely day!").predictions[0]["label"]
'joy'
"""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from time import sleep
from typing import Any, Concatenate, ParamSpec, Self, cast

import httpx

from classmark.client import calls
from classmark.client.calls import Call, Options, Outcome, Request, T, http_settings
from classmark.client.shapes import Estimate, Item, ModelSummary, Predictions, Receipt, Share

__all__ = [
    "AsyncClient",
    "Client",
    "Estimate",
    "Item",
    "ModelSummary",
    "Options",
    "Predictions",
    "Receipt",
    "Share",
]

P = ParamSpec("P")


def _blocking(
    start: Callable[Concatenate[Options, P], Call[T]],
) -> Callable[Concatenate["Client", P], T]:
    """Makes a method of `Client` from a call."""

    @wraps(start)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = start(self._options, *args, **kwargs)
        try:
            request = next(call)
            while True:
                request = call.send(self._send(request))
        except StopIteration as finished:
            return cast(T, finished.value)

    return method


def _awaitable(
    start: Callable[Concatenate[Options, P], Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    """Makes a method of `AsyncClient` from a call."""

    @wraps(start)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = start(self._options, *args, **kwargs)
        try:
            request = next(call)
            while True:
                request = call.send(await self._send(request))
        except StopIteration as finished:
            return cast(T, finished.value)

    return method


class Client:
    """Calls the service. It is safe to share between threads, and raises `ClassmarkError`."""

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | None = None,
        options: Options | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._options = options or Options()
        self._http = httpx.Client(**http_settings(url, key, self._options), transport=transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    predict = _blocking(calls.predict)
    explain = _blocking(calls.explain)
    estimate = _blocking(calls.estimate)
    feedback = _blocking(calls.feedback)
    delete = _blocking(calls.delete)
    models = _blocking(calls.models)

    def _send(self, request: Request) -> Outcome:
        if request.pause:
            sleep(request.pause)
        try:
            return self._http.request(request.method, request.path, content=request.body)
        except httpx.RequestError as error:
            return error


class AsyncClient:
    """`Client` for asyncio: the same methods, to be awaited."""

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | None = None,
        options: Options | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._options = options or Options()
        self._http = httpx.AsyncClient(
            **http_settings(url, key, self._options), transport=transport
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    predict = _awaitable(calls.predict)
    explain = _awaitable(calls.explain)
    estimate = _awaitable(calls.estimate)
    feedback = _awaitable(calls.feedback)
    delete = _awaitable(calls.delete)
    models = _awaitable(calls.models)

    async def _send(self, request: Request) -> Outcome:
        if request.pause:
            await asyncio.sleep(request.pause)
        try:
            return await self._http.request(request.method, request.path, content=request.body)
        except httpx.RequestError as error:
            return error
