"""Every adjustment of a worker's runtime: the allocator, the garbage collector, the GIL, BLAS and imports.

docs/reference/performance.md has the measured effect of each.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import MetaPathFinder

from threadpoolctl import threadpool_limits

_ENVIRONMENT = {
    # One heap, so that freed memory is retained once, and not for each thread and each allocator.
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # BLAS and Arrow then create no thread pool.
    "OMP_NUM_THREADS": "1",
}
# Beside a thread that runs Python, the event loop and short tasks wait this long each time that they need the GIL.
_SWITCH_INTERVAL_SECONDS = 0.0002


def set_environment_defaults() -> None:
    """Set the variables that libraries read when they load. glibc reads its own only in a new child process."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)


class _PandasBlocker(MetaPathFinder):
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The service does not use pandas.", name=name)


def block_pandas_import() -> None:
    """Make pandas unimportable in this process. If it is installed, pyarrow imports it during the first upload."""
    sys.meta_path.insert(0, _PandasBlocker())


def import_service_lazily() -> None:
    """Make every later module-level import by the `app` package lazy (PEP 810). Libraries' imports are unchanged."""
    sys.set_lazy_imports_filter(lambda importer, imported, from_list: (importer or "").startswith("app."))
    sys.set_lazy_imports("all")


def suspend_garbage_collection() -> None:
    """Disable the collector until `tune_runtime`. Imports create many objects, and almost no garbage."""
    gc.disable()


@contextmanager
def tune_runtime() -> Iterator[None]:
    """Configure the interpreter and BLAS for serving. Enter it after the application has been imported."""
    # The collection that follows a large request then skips every object that the imports created.
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    # The workers already occupy the cores, so BLAS threads would only contend with them.
    with threadpool_limits(1):
        yield
