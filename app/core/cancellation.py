"""Cooperative scheduling and cancellation of long computations."""

from collections.abc import Callable
from contextvars import ContextVar
from threading import Event

cancellation_event: ContextVar[Event | None] = ContextVar("stop_event", default=None)
# Blocks while tasks of higher priority are running.
yield_callback: ContextVar[Callable[[], None] | None] = ContextVar("make_way", default=None)


class CancelledError(Exception):
    """The client has disconnected, or the request has timed out."""


def checkpoint() -> None:
    """Yield to shorter tasks, and raise `CancelledError` if the request was cancelled.

    Any long loop must call this at least every 50 ms.
    """
    if callback := yield_callback.get():
        callback()
    event = cancellation_event.get()
    if event is not None and event.is_set():
        raise CancelledError
