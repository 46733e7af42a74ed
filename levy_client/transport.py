"""HTTP for the client: a connection pool for each process, retries, downloads and event streams."""

import os
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import orjson

from levy_client.errors import IncompleteAnswer, LevyError, Refused
from levy_client.events import iterate_events
from levy_client.progress import make_download_bar, make_fraction_bar

# The service closes a connection that is idle for 5 s, and a request must not race with that.
_CONNECTION_LIMITS = httpx.Limits(keepalive_expiry=2)
_DEFAULT_RETRY_SECONDS = 1
# A service that asks for a longer wait is treated as unavailable.
_MAX_RETRY_SECONDS = 300


@dataclass
class Transport:
    """Sends requests to one service. It may be shared by threads, inherited by a fork, or pickled."""

    url: str
    key: str | None = field(repr=False)
    timeout: float | None
    retry_count: int
    shows_progress: bool | None
    is_embedded: bool
    # By process id: processes that shared a keep-alive socket would read each other's responses.
    _pools: dict[int, httpx.Client] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pools": {}}

    def close(self) -> None:
        """Close the connections of this process."""
        if pool := self._pools.get(os.getpid()):
            pool.close()

    def fetch(self, method: str, path: str, **options: Any) -> bytes | bytearray:
        """Return the body of the response, or the data of its `result` event. A 503 is retried.

        Args:
            options: Arguments of `httpx.Client.build_request`.
        """
        pool = self._get_pool()
        request = pool.build_request(method, path, **options)
        # This buffers the body, so that it can be sent again.
        request.read()
        remaining_retries = self.retry_count
        while True:
            with closing(_send_request(pool, request)) as response:
                try:
                    return self._read_response(response)
                except httpx.TransportError as error:
                    detail = (
                        f"The response ended after {response.num_bytes_downloaded:,} bytes. Send the request again."
                    )
                    raise IncompleteAnswer(detail) from error
                except Refused as error:
                    delay = _parse_retry_after(response.headers.get("retry-after", ""))
                    if error.status != 503 or remaining_retries <= 0 or delay > _MAX_RETRY_SECONDS:
                        raise
            remaining_retries -= 1
            time.sleep(delay)

    def _get_pool(self) -> httpx.Client:
        """Return this process's pool. One that a fork inherited is left untouched, because its locks may be held."""
        if pool := self._pools.get(os.getpid()):
            return pool
        pool = httpx.Client(
            base_url=self.url,
            headers={"authorization": f"Bearer {self.key}"} if self.key else None,
            timeout=self.timeout,
            limits=_CONNECTION_LIMITS,
            # A proxy from the environment could not reach a private service, and must not see its data.
            trust_env=not self.is_embedded,
            # A private service uses no TLS, so the certificates need not be loaded.
            verify=not self.is_embedded,
        )
        return self._pools.setdefault(os.getpid(), pool)

    def _read_response(self, response: httpx.Response) -> bytes | bytearray:
        if not response.is_success:
            raise Refused(_read_problem(response))
        route = response.url.path.rpartition("/")[2]
        if response.headers.get("content-type", "").startswith("text/event-stream"):
            return self._read_event_stream(response, route)
        content = bytearray()
        content_length = int(response.headers.get("content-length", 0)) or None
        with make_download_bar(route, content_length, self.shows_progress) as bar:
            for chunk in response.iter_bytes():
                content += chunk
                bar.update(len(chunk))
        return content

    def _read_event_stream(self, response: httpx.Response, route: str) -> bytes:
        """Read the stream to its end, so that the connection can be reused."""
        final_events = {}
        with make_fraction_bar(route, self.shows_progress) as bar:
            for name, data in iterate_events(response.iter_bytes()):
                if name == "progress":
                    progress = parse_document(data)
                    bar.set_postfix_str(progress["stage"], refresh=False)
                    bar.update(progress["fraction"] - bar.n)
                else:
                    final_events[name] = data
        if "error" in final_events:
            raise Refused(parse_document(final_events["error"]))
        if "result" not in final_events:
            raise IncompleteAnswer("The event stream ended without a result. Send the request again.")
        return final_events["result"]


def parse_document(content: bytes | bytearray) -> dict[str, Any]:
    """Parse a JSON object, or raise `IncompleteAnswer`."""
    try:
        return dict(orjson.loads(content))
    except ValueError as error:
        raise IncompleteAnswer(f"The response is not valid JSON. It begins {bytes(content[:60])!r}.") from error


def _send_request(pool: httpx.Client, request: httpx.Request) -> httpx.Response:
    try:
        return pool.send(request, stream=True)
    except httpx.TransportError as error:
        raise LevyError(f"No response came from {request.url.netloc.decode()}: {error!r}") from error


def _read_problem(response: httpx.Response) -> dict[str, Any]:
    """Return the problem document of an error. For a proxy's error page, its first characters are the detail."""
    response.read()
    problem = {"status": response.status_code, "detail": f"HTTP {response.status_code}: {response.text[:300]}"}
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        problem |= parse_document(response.content)
    return problem


def _parse_retry_after(header: str) -> float:
    """Return the seconds to wait. The header is a number of seconds, or a date."""
    with suppress(ValueError):
        seconds = float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
        return max(0, seconds)
    return _DEFAULT_RETRY_SECONDS
