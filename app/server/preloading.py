"""Deferred start-up for the embedded worker: it serves draws at once, and loads the rest of the service while idle."""

import asyncio
import sys
import time
from collections.abc import Iterator
from types import LazyImportType

from starlette.types import Receive, Scope, Send

from app.factory import create_minimal_app, include_remaining_routers
from app.settings import Settings

# The routes of the minimal application.
_MINIMAL_PATHS = ("/v1/sample", "/v1/features")
# Preloading runs only after this long without a request, so that it does not delay a sequence of calls.
_IDLE_SECONDS = 0.1
# Long enough for a script to send its first request.
_INITIAL_DELAY_SECONDS = 0.3
# A step ends at the first import that finishes after this long.
_STEP_SECONDS = 0.01


class PreloadingApp:
    """An ASGI application that resolves its lazy imports between requests.

    A request that arrives during a step of preloading runs beside it, and waits only for the modules that it needs.
    That is safe because the modules of `app` have no import cycle, and Python locks packages before their modules.
    """

    def __init__(self, settings: Settings) -> None:
        self._app = create_minimal_app(settings)
        self._has_all_routers = False
        self._routers_lock = asyncio.Lock()
        self._openapi_lock = asyncio.Lock()
        self._active_request_count = 0
        self._last_activity_time = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            self._preloading_task = asyncio.create_task(self._preload_while_idle())
            await self._app(scope, receive, send)
            return
        self._active_request_count += 1
        try:
            if scope["path"] not in _MINIMAL_PATHS:
                await self._include_routers()
            if scope["path"] == "/openapi.json":
                await self._build_openapi_document()
            await self._app(scope, receive, send)
        finally:
            self._active_request_count -= 1
            self._last_activity_time = time.monotonic()

    async def _include_routers(self) -> None:
        async with self._routers_lock:
            if not self._has_all_routers:
                await asyncio.to_thread(include_remaining_routers, self._app)
                self._has_all_routers = True

    async def _build_openapi_document(self) -> None:
        """Build the document once, off the event loop. The client reads it before its first upload."""
        async with self._openapi_lock:
            await asyncio.to_thread(self._app.openapi)

    async def _preload_while_idle(self) -> None:
        await asyncio.sleep(_INITIAL_DELAY_SECONDS)
        for load in (self._include_routers, self._build_openapi_document):
            await self._wait_until_idle()
            await load()
        steps = _resolve_lazy_imports()
        is_complete = False
        while not is_complete:
            await self._wait_until_idle()
            is_complete = await asyncio.to_thread(_run_steps, steps)

    async def _wait_until_idle(self) -> None:
        while self._active_request_count or time.monotonic() - self._last_activity_time < _IDLE_SECONDS:
            await asyncio.sleep(_IDLE_SECONDS / 2)


def _run_steps(steps: Iterator[object]) -> bool:
    """Advance `steps` for about `_STEP_SECONDS`, and return whether it is exhausted."""
    deadline = time.monotonic() + _STEP_SECONDS
    return all(time.monotonic() < deadline for _ in steps)


def _resolve_lazy_imports() -> Iterator[object]:
    """Resolve every lazy import of the `app` package, yielding after each."""
    visited_names: set[str] = set()
    while module_names := [name for name in list(sys.modules) if name.startswith("app.") and name not in visited_names]:
        visited_names.update(module_names)
        for module in map(sys.modules.__getitem__, module_names):
            for name, value in list(vars(module).items()):
                if isinstance(value, LazyImportType):
                    yield getattr(module, name)
