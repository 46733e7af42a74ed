"""The conditions that fail on Windows, simulated on the platform that runs the tests."""

import asyncio
import mimetypes
import os
import sys

import pytest
from fastapi.testclient import TestClient

from app.main import app
from app.routers.pages import _MEDIA_TYPES, _find_assets
from app.server import embedded
from app.server.config import build_config
from app.settings import Settings


@pytest.mark.parametrize("worker_count", [1, 2])
def test_workers_use_a_selector_loop_on_windows(monkeypatch, worker_count):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        config = build_config(Settings(), object, worker_count)
    assert config.get_loop_factory() is asyncio.SelectorEventLoop


def test_media_types_of_assets_do_not_come_from_the_registry(monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    assert mimetypes.guess_type("a.js")[0] == "text/plain"
    assert {path.suffix for path in _find_assets().values()} <= _MEDIA_TYPES.keys()
    script = next(name for name in _find_assets() if name.endswith(".js"))
    assert TestClient(app).get(f"/assets/{script}").headers["content-type"] == "text/javascript; charset=utf-8"


def test_embedded_worker_detects_its_parents_exit_without_blocking_on_stdin(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor) as stdin, open(write_descriptor, "w") as parent_end:
        monkeypatch.setattr(sys, "stdin", stdin)
        # A blocking read would never reach the first sleep.
        monkeypatch.setattr(embedded.time, "sleep", lambda _: parent_end.close())
        monkeypatch.setattr(os, "_exit", sys.exit)
        with pytest.raises(SystemExit):
            embedded._exit_with_parent()
        assert parent_end.closed
