"""The uvicorn configuration of a worker."""

import sys
from collections.abc import Callable

import uvicorn

from app.server.protocol import HttpProtocol
from app.settings import Settings

# The supervisor kills and replaces a worker that does not respond for this long.
_HEALTH_CHECK_TIMEOUT_SECONDS = 60


def build_config(settings: Settings, load_app: Callable[[], object], worker_count: int = 1) -> uvicorn.Config:
    """Return the configuration of `worker_count` workers, each of which calls `load_app` for its application."""
    return uvicorn.Config(
        load_app,
        factory=True,
        workers=worker_count,
        http=HttpProtocol,
        # On Windows, a socket that one process has attached to a Proactor loop cannot be used by another.
        loop="asyncio:SelectorEventLoop" if sys.platform == "win32" else "auto",
        ws="none",
        log_level=settings.log_level,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=settings.grace_seconds,
        timeout_worker_healthcheck=_HEALTH_CHECK_TIMEOUT_SECONDS,
    )
