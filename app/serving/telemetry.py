"""Middleware that gives every request an id, a log line, metrics and a timing header, and hides tracebacks."""

import logging
import re
import secrets
import time
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime

import orjson
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.serving.metrics import Metrics
from app.serving.problems import INTERNAL, make_internal_problem

_logger = logging.getLogger("levy")
_VALID_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
# nginx's status for a response that was not sent completely.
_INCOMPLETE_STATUS = 499
_SCOPE_KEY = "levy.request_record"


class IncompleteResponseError(Exception):
    """Makes the server abort the connection, so that the client cannot mistake a partial body for a complete one."""


def configure_logging(level: str) -> None:
    """Log one JSON line for each request to standard error, and silence the libraries' duplicates of it."""
    _logger.setLevel(level.upper())
    if not _logger.handlers:
        _logger.addHandler(logging.StreamHandler())
        _logger.propagate = False
    logging.getLogger("uvicorn.access").disabled = True
    logging.getLogger("uvicorn.error").addFilter(_should_log_record)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def _should_log_record(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], IncompleteResponseError))


@dataclass
class _RequestRecord:
    request_id: str
    start_time: float
    # Zero until the response starts.
    status: int = 0
    sent_bytes: int = 0
    is_complete: bool = False
    traceback: str | None = None


def get_request_id(scope: Scope) -> str:
    """Return the id of a request, as in its `X-Request-ID` header and its log line."""
    record: _RequestRecord = scope[_SCOPE_KEY]
    return record.request_id


def override_recorded_status(scope: Scope, status: int) -> None:
    """Log and count a request under `status`, although its response has already started with another."""
    scope[_SCOPE_KEY].status = status


class TelemetryMiddleware:
    """Records every HTTP request, and converts an unhandled exception to a 500."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        client_request_id = Headers(scope=scope).get("x-request-id", "")
        request_id = client_request_id if _VALID_REQUEST_ID.fullmatch(client_request_id) else secrets.token_hex(8)
        record = _RequestRecord(request_id, time.perf_counter())
        scope[_SCOPE_KEY] = record
        self._metrics.record_start()

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                record.status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"server-timing", b"total;dur=%.2f" % ((time.perf_counter() - record.start_time) * 1e3)),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)
            if message["type"] == "http.response.body":
                record.sent_bytes += len(message.get("body", b""))
                record.is_complete = not message.get("more_body", False)

        try:
            await self._app(scope, receive, send_and_record)
        except Exception:
            record.traceback = traceback.format_exc()
            if not record.status:
                await make_internal_problem(request_id).build_response()(scope, receive, send_and_record)
        finally:
            self._report_request(scope, record)
        if record.status and not record.is_complete:
            raise IncompleteResponseError

    def _report_request(self, scope: Scope, record: _RequestRecord) -> None:
        seconds = time.perf_counter() - record.start_time
        status = record.status if record.is_complete else _INCOMPLETE_STATUS
        if record.traceback:
            status = INTERNAL.status
        self._metrics.record_end(getattr(scope.get("route"), "path", None), status, seconds, record.sent_bytes)
        fields = {
            "time": datetime.now(UTC),
            "request_id": record.request_id,
            "method": scope["method"],
            "path": scope["path"][:200],
            "status": status,
            "seconds": round(seconds, 5),
            "bytes": record.sent_bytes,
            "client": (scope.get("client") or [None])[0],
        }
        if record.traceback:
            fields["fault"] = record.traceback
        _logger.log(logging.ERROR if record.traceback else logging.INFO, "%s", orjson.dumps(fields).decode())
