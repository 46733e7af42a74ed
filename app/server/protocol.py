"""uvicorn's HTTP/1.1 protocol, with one change: it ignores `Upgrade`, as RFC 9110 (7.8) allows.

httptools skips the body of a request that asks for an upgrade, which Java's `HttpClient` and `curl --http2` do by
default. Such a request is parsed again without the header.
"""

import sys
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _UpgradeRequestedError(Exception):
    """The parser has stopped after the headers of an upgrade request, at `offset` in the data that it was fed."""

    def __init__(self, offset: int) -> None:
        super().__init__(offset)
        self.offset = offset


class HttpProtocol(HttpToolsProtocol):
    """Diverts every upgrade request to uvicorn's WebSocket hook, before a response has been started for it."""

    def _should_upgrade(self) -> bool:
        return self.parser.get_method() != b"CONNECT"

    def handle_websocket_upgrade(self) -> None:
        # uvicorn calls this while it handles the parser's exception, whose argument is the offset.
        raise _UpgradeRequestedError(cast(httptools.HttpParserUpgrade, sys.exception()).args[0])

    def data_received(self, data: bytes | memoryview) -> None:
        while True:
            try:
                super().data_received(data)
                return
            except _UpgradeRequestedError as error:
                data = memoryview(data)[error.offset :]
            self._parse_headers_without_upgrade()

    def _parse_headers_without_upgrade(self) -> None:
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
        # After `Connection: close`, the old parser would accept no further request.
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        super().data_received(b"\r\n".join([*lines, b"", b""]))
