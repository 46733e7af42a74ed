"""Progress bars for downloads and for event streams."""

import sys
import threading
from typing import Any

from tqdm import tqdm

# A call that ends sooner shows no bar.
_DELAY_SECONDS = 1.0


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A transient bar. `is_enabled=None` shows it only in a terminal or a notebook."""

    # Otherwise tqdm would leave a monitor thread running.
    monitor_interval = 0

    def __init__(self, route: str, is_enabled: bool | None, **options: Any) -> None:
        if is_enabled is None:
            is_enabled = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        super().__init__(desc=route, disable=not is_enabled, delay=_DELAY_SECONDS, leave=False, miniters=0, **options)


# tqdm's default lock is a multiprocessing one, whose creation launches a resource tracker process.
ProgressBar.set_lock(threading.RLock())


def make_download_bar(route: str, byte_count: int | None, is_enabled: bool | None) -> ProgressBar:
    """Return a bar that counts bytes, out of `byte_count` if that is known."""
    return ProgressBar(route, is_enabled, total=byte_count, unit="B", unit_scale=True)


def make_fraction_bar(route: str, is_enabled: bool | None) -> ProgressBar:
    """Return a bar that runs from 0 to 1, with the stage as its postfix."""
    return ProgressBar(route, is_enabled, total=1, bar_format="{l_bar}{bar}| {elapsed}{postfix}")
