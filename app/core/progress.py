"""Progress reports from a long computation to the request that runs it."""

from collections.abc import Callable
from contextvars import ContextVar

from app.core.cancellation import checkpoint

progress_callback: ContextVar[Callable[[str, float], None] | None] = ContextVar("progress_callback", default=None)


def report_progress(stage: str, fraction: float) -> None:
    """Record the current `stage` and the completed `fraction` (0 to 1) of the whole fit, then run a checkpoint."""
    if callback := progress_callback.get():
        callback(stage, fraction)
    checkpoint()
