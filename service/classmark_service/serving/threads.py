"""Runs blocking work off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from classmark_service.schemas.parsing import SMALL_BODY

Result = TypeVar("Result")


class Threads(ThreadPoolExecutor):
    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self.submit(work, *arguments))

    async def run_if_large(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Runs work on about `size` bytes. Small work is quicker on the event loop itself."""
        return work(*arguments) if size <= SMALL_BODY else await self.run(work, *arguments)
