"""Finds and runs the curl examples of the manual."""

import json
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
# A shell block that starts with curl, and the JSON block that follows it directly, if there is one.
_CURL_BLOCK = re.compile(r"```\w+\n(curl .*?)```(?:\s*```json\n(.*?)```)?", re.DOTALL)
_DOCUMENTED_ADDRESS = "localhost:8000"


class CurlBlock(NamedTuple):
    """A shell command, and the abridged response that the page shows. That is empty if the page shows none."""

    command: str
    documented_response: str

    def run(self, port: int) -> bytes:
        """Run the command against the server on this loopback port, and return its output.

        A status of 400 or more raises `CalledProcessError`, unless the page shows a problem document.
        """
        if _DOCUMENTED_ADDRESS not in self.command:
            raise ValueError(f"The command must use {_DOCUMENTED_ADDRESS}: {self.command}")
        wrapper = "" if '"status"' in self.documented_response else 'curl() { command curl --fail "$@"; }; '
        script = f"set -eo pipefail; {wrapper}{self.command.replace(_DOCUMENTED_ADDRESS, f'127.0.0.1:{port}')}"
        return subprocess.run(["bash", "-c", script], cwd=ROOT, capture_output=True, check=True).stdout

    def parse_json_body(self) -> Any:
        """Return the argument of `--json`, or None if the command has none."""
        arguments = shlex.split(self.command)
        return json.loads(arguments[arguments.index("--json") + 1]) if "--json" in arguments else None


def find_curl_blocks(page: Path) -> list[CurlBlock]:
    """Return the curl examples of a Markdown page, in order."""
    return [CurlBlock(*match) for match in _CURL_BLOCK.findall(page.read_text(encoding="utf-8"))]
