"""A private service in a child process, which isolates it from the caller's event loop, threads and modules."""

import os
import re
import secrets
import subprocess
import sys
import threading
import weakref
from pathlib import Path

from levy_client.errors import LevyError

# The directory of both packages goes first on the path, so that a user's own app.py cannot shadow the service.
_PROGRAM = "import sys; sys.path.insert(0, sys.argv[1]); from app.server.embedded import main; main()"
_READY_LINE = re.compile(rb"levy-api listens on port (\d+)")
_STARTUP_TIMEOUT_SECONDS = 180


class EmbeddedService:
    """Starts the child process without waiting for it. `stop()` ends it, as do garbage collection and exit."""

    def __init__(self) -> None:
        # Other users of the machine can connect to a loopback port.
        self.key = secrets.token_urlsafe()
        # The caller is the only client, and may pause in a debugger.
        defaults = {"LEVY_STALL_SECONDS": "86400"}
        overrides = {"LEVY_API_KEY": self.key, "LEVY_ROOT_PATH": "", "LEVY_LOG_LEVEL": "error"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, Path(__file__).parent.parent],
            env=defaults | dict(os.environ) | overrides,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl+C in the caller must not stop the service. These are the POSIX and the Windows option.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._port: int | None = None
        self.stop = weakref.finalize(self, _kill_process, self._process, os.getpid())

    def wait_until_ready(self) -> str:
        """Return the service's URL once it listens, or raise a `LevyError` if it exits or times out first."""
        # Reading a pipe has no portable timeout.
        reader = threading.Thread(target=self._read_port, daemon=True)
        reader.start()
        reader.join(_STARTUP_TIMEOUT_SECONDS)
        if self._port is not None:
            return f"http://127.0.0.1:{self._port}"
        has_timed_out = reader.is_alive()
        self.stop()
        if has_timed_out:
            raise LevyError(f"The embedded service did not start within {_STARTUP_TIMEOUT_SECONDS} s.")
        raise LevyError("The embedded service did not start. Its error is on standard error.")

    def _read_port(self) -> None:
        """Skip any other output, such as that of a `sitecustomize` module."""
        for line in self._process.stdout or ():
            if match := _READY_LINE.search(line):
                self._port = int(match[1])
                return


def _kill_process(process: subprocess.Popen[bytes], parent_pid: int) -> None:
    """Kill the service, which stores nothing, unless the caller is a fork of the process that started it."""
    if os.getpid() == parent_pid:
        with process:
            process.kill()
