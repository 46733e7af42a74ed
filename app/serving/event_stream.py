"""A data route's response as server-sent events: `progress` about once a second, then one `result` or `error`."""

import asyncio

from app.core.progress import progress_callback
from app.encoders.events import encode_event
from app.encoders.json_document import dumps
from app.serving.jobs import Job, build_headers
from app.serving.problems import Problem
from app.serving.request_handler import JobResponse
from app.serving.telemetry import override_recorded_status
from app.serving.time_slices import ResponseBatch

_PROGRESS_INTERVAL_SECONDS = 1.0
# Proxies must forward each event at once. nginx reads the second header.
_UNBUFFERED_HEADERS = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}


class EventStreamResponse(JobResponse):
    """Starts the response as soon as the body has arrived, so that no timeout applies to the computation."""

    # The stage and the completed fraction. Worker threads replace it, and the event loop reads it.
    _progress: tuple[str, float] = ("reading", 0.0)
    _has_opened_stream = False

    async def _respond(self, body: bytes) -> None:
        self._thread_context.run(progress_callback.set, self._record_progress)
        self._has_opened_stream = True
        await self._send_headers(build_headers("events") | _UNBUFFERED_HEADERS)
        computation = asyncio.create_task(self._start_job(body))
        try:
            while not computation.done():
                stage, fraction = self._progress
                await self._send_event("progress", dumps({"stage": stage, "fraction": fraction}), has_more=True)
                await asyncio.wait([computation], timeout=_PROGRESS_INTERVAL_SECONDS)
        finally:
            computation.cancel()
        await self._send_job(*computation.result())

    async def _start_large_job(self, job: Job) -> ResponseBatch:
        self._record_progress("computing", 0)
        return await super()._start_large_job(job)

    def _record_progress(self, stage: str, fraction: float) -> None:
        """Keep the fraction non-decreasing and at most 1, however the threads of a fit interleave."""
        self._progress = (stage, min(max(self._progress[1], float(fraction)), 1.0))

    async def _send_problem(self, problem: Problem) -> None:
        if self._has_opened_stream:
            override_recorded_status(self._scope, problem.status)
            await self._send_event("error", problem.encode_document(), has_more=False)
        else:
            await super()._send_problem(problem)

    async def _send_event(self, name: str, data: bytes, *, has_more: bool) -> None:
        await self._send_body(b"".join(encode_event(name, [data])), has_more=has_more)
