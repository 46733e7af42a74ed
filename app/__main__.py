"""The levy-api command."""

import argparse
import os
import sys

from pydantic import ValidationError

from app import __version__
from app.server.supervisor import run_supervisor
from app.settings import Settings


def main() -> None:
    """Serve with the settings of the command line and the environment."""
    sys.exit(run_supervisor(_parse_settings()))


def _parse_settings() -> Settings:
    parser = argparse.ArgumentParser(
        prog="levy-api",
        description="Serves beta, gamma and kernel beta processes. Flags override LEVY_* variables.",
    )
    parser.add_argument("--host", help="the address to bind (127.0.0.1)")
    parser.add_argument("--port", dest="http_port", metavar="PORT", type=int, help="the port to bind (8000)")
    parser.add_argument("--workers", type=int, help="worker processes (one for each usable core)")
    parser.add_argument("--root-path", help="the path under which a proxy serves the API")
    parser.add_argument("--version", action="version", version=__version__)
    flags = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    try:
        settings = Settings(**flags)
    except ValidationError as error:
        parser.error("; ".join(f"LEVY_{str(item['loc'][0]).upper()}: {item['msg']}" for item in error.errors()))
    # Workers read the environment again, and must not fail on a value that a flag has overridden.
    os.environ.update({f"LEVY_{name.upper()}": str(value) for name, value in flags.items()})
    return settings


if __name__ == "__main__":
    main()
