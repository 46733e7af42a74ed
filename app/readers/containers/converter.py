"""Runs a script that converts a binary file to CSV, in a child process with memory and CPU limits.

The libraries that parse these formats are native code. A small file can make them allocate gigabytes, and a damaged
one can abort the process. A child process contains both, and can be killed when the request is cancelled.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from app.core.cancellation import checkpoint

_POLL_SECONDS = 0.05
# Thread stacks and allocator arenas would count against the limit on address space.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
_FAULT_BY_SIGNAL = {-signal.SIGABRT: "size", -signal.SIGSEGV: "damage"}
if sys.platform == "linux":
    import resource

    _FAULT_BY_SIGNAL[-signal.SIGXCPU] = "size"


def run_converter(
    script: Path, content: bytes, arguments: Mapping[str, object], max_address_space: int, max_seconds: int
) -> tuple[bytes, dict[str, Any]]:
    """Send `content` to the standard input of `script`, and return its output and its report.

    The script takes `arguments` as JSON. Its report is the JSON object on the last line of its standard error, in
    which `fault` names a defect of the file, such as "size" or "damage".

    Raises:
        RuntimeError: The script failed for a reason other than the file.
    """
    command = [sys.executable, "-P", str(script), json.dumps(arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | _ENVIRONMENT) as process:
        try:
            assert process.stdin is not None
            # The input is written first because `communicate` does not resume writing after a timeout.
            with suppress(BrokenPipeError, ProcessLookupError):
                _limit_resources(process.pid, max_address_space, max_seconds)
                process.stdin.write(content)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, messages = process.communicate(timeout=_POLL_SECONDS)
                    break
                checkpoint()
        finally:
            process.kill()
    if process.returncode in _FAULT_BY_SIGNAL:
        return b"", {"fault": _FAULT_BY_SIGNAL[process.returncode]}
    if process.returncode:
        raise RuntimeError(f"{script.name} exited with status {process.returncode}: {messages[-2000:]!r}")
    return output, json.loads(messages.splitlines()[-1])


def _limit_resources(pid: int, max_address_space: int, max_seconds: int) -> None:
    if sys.platform == "linux":
        resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
        for kind, limit in ((resource.RLIMIT_AS, max_address_space), (resource.RLIMIT_CPU, max_seconds)):
            inherited_limit = resource.getrlimit(kind)[1]
            if not 0 <= inherited_limit <= limit:
                resource.prlimit(pid, kind, (limit, limit + 1))
