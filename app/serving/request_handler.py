"""The ASGI response that serves one request to a /v1 route.

The event loop only transfers bytes. Parsing, planning and computing run on a worker thread, in time slices that are
short enough to stream, and no thread is occupied while the client reads.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from contextvars import copy_context
from functools import partial

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from app.core.cancellation import CancelledError, cancellation_event, checkpoint, yield_callback
from app.core.errors import LevyError, LimitExceededError
from app.core.parallel import task_runner
from app.serving.admission import UNRESERVED_WORK, AdmissionController, ResourcePool
from app.serving.body_reception import PARSED_BYTES_PER_BYTE, receive_body
from app.serving.jobs import Job, Stage
from app.serving.prefetching import run_on_idle_cores
from app.serving.problems import Problem, make_input_problem, make_internal_problem, make_overload_problem
from app.serving.scheduling import ScheduledTask
from app.serving.telemetry import get_request_id
from app.serving.time_slices import ResponseBatch, close_job, run_time_slice, start_if_small
from app.settings import MIB

# A buffered job runs for this long before it must reserve CPU time.
_UNRESERVED_RUN_SECONDS = 0.5
# Parsing a larger body is a long task from its start.
_MAX_SHORT_BODY_BYTES = 2 * MIB


class JobResponse(Response):
    """Admits a request, receives its body, plans it with `plan(body)`, and sends the job's chunks."""

    def __init__(self, admission: AdmissionController, plan: Callable[[bytes], Job | Stage]) -> None:
        self._admission = admission
        self._plan = plan
        self._exit_stack = AsyncExitStack()
        self._task = ScheduledTask(admission.scheduler)
        self._thread_context = copy_context()
        self._thread_context.run(cancellation_event.set, self._task.cancelled)
        self._thread_context.run(yield_callback.set, self._task.yield_to_other_tasks)
        self._thread_context.run(task_runner.set, run_on_idle_cores)
        self._work_seconds = 0.0
        self._has_started_result = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        try:
            async with self._exit_stack:
                self._slot = self._exit_stack.enter_context(self._admission.acquire_slot())
                self._exit_stack.callback(self._task.cancelled.set)
                await self._respond(await self._receive_body())
        except CancelledError, TimeoutError:
            # The client has disconnected or is idle. The telemetry middleware aborts an incomplete response.
            return
        except asyncio.CancelledError:
            # The shutdown grace period has expired. By default the server would respond with a 500.
            if not self._has_started_result:
                await self._send_problem(make_overload_problem("The service is shutting down."))
        except (Problem, LevyError) as error:
            if self._has_started_result:
                raise
            await self._send_problem(error if isinstance(error, Problem) else make_input_problem([error]))
        except Exception:
            if not self._has_started_result:
                await self._send_problem(make_internal_problem(get_request_id(scope)))
            # The telemetry middleware logs the traceback.
            raise

    async def _receive_body(self) -> bytes:
        admission = self._admission
        reserve_memory = partial(self._reserve, admission.body_memory)
        body = await receive_body(Headers(scope=self._scope), self._receive, admission, reserve_memory)
        self._exit_stack.callback(admission.record_garbage, len(body) * PARSED_BYTES_PER_BYTE)
        self._exit_stack.callback(asyncio.create_task(self._cancel_on_disconnect()).cancel)
        return body

    async def _respond(self, body: bytes) -> None:
        start_time = time.perf_counter()
        try:
            async with asyncio.timeout(self._admission.settings.answer_seconds):
                job, batch = await self._start_job(body)
        except TimeoutError:
            raise self._make_timeout_error() from None
        queue_seconds = time.perf_counter() - start_time - self._work_seconds
        headers = dict(job.headers)
        headers["server-timing"] = f"queue;dur={queue_seconds * 1e3:.2f}, work;dur={self._work_seconds * 1e3:.2f}"
        if batch.is_last:
            headers["content-length"] = str(sum(map(len, batch.buffers)))
        await self._send_headers(headers)
        await self._send_job(job, batch)

    async def _start_job(self, body: bytes) -> tuple[Job, ResponseBatch]:
        """Plan the request, reserve its resources, and run its first time slice."""
        admission = self._admission
        self._task.is_long = len(body) > _MAX_SHORT_BODY_BYTES
        job, batch = await self._run_in_thread(lambda: start_if_small(self._plan(body)))
        if isinstance(stage := job, Stage):
            pool = admission.select_buffered_memory_pool(stage.memory)
            await self._reserve(pool, stage.memory)
            job, batch = await self._run_in_thread(lambda: start_if_small(stage.run()))
            # The stage has freed its memory, and keeping the reservation while waiting for another could deadlock.
            pool.release(self)
        assert isinstance(job, Job)
        if batch is None:
            batch = await self._start_large_job(job)
        if not batch.is_last:
            self._slot.require_regular()
            self._task.is_long = True
            # An aborted stream must release its helper threads at once, and not when it is garbage collected.
            self._exit_stack.callback(close_job, job)
        return job, batch

    async def _start_large_job(self, job: Job) -> ResponseBatch:
        admission, memory = self._admission, job.cost.memory
        self._task.is_long |= job.cost.work > UNRESERVED_WORK
        is_extended = job.cost.work > admission.settings.max_request_work
        pool = admission.job_memory if job.is_streamed or is_extended else admission.select_buffered_memory_pool(memory)
        await self._reserve(pool, memory)
        self._exit_stack.callback(admission.record_garbage, memory)
        if job.is_streamed:
            return await self._run_in_thread(lambda: run_time_slice(job))
        return await self._run_buffered_job(job, admission.extended_work if is_extended else admission.buffered_work)

    async def _run_buffered_job(self, job: Job, work_pool: ResourcePool) -> ResponseBatch:
        """Start the job at once, because its cost is an upper bound, and reserve CPU time only if it keeps running."""

        async def reserve_work() -> None:
            await asyncio.sleep(_UNRESERVED_RUN_SECONDS)
            await self._reserve(work_pool, job.cost.work)

        computation = asyncio.create_task(self._run_in_thread(lambda: run_time_slice(job)))
        reservation = asyncio.create_task(reserve_work())
        try:
            await asyncio.wait([computation, reservation], return_when=asyncio.FIRST_COMPLETED)
            if not computation.done():
                reservation.result()
            return await computation
        finally:
            computation.cancel()
            reservation.cancel()
            work_pool.release(self)

    async def _reserve(self, pool: ResourcePool, amount: float) -> None:
        """Reserve `amount` until the request ends, unless it is small enough to need no reservation."""
        if amount > pool.unreserved_amount:
            if not pool.serves_overflow_slots:
                self._slot.require_regular()
            self._exit_stack.callback(pool.release, self)
            await pool.reserve(self, amount)

    def _make_timeout_error(self) -> Exception:
        """Return a 503 if other requests took the time, and a limit error if this one did."""
        seconds = self._admission.settings.answer_seconds
        if self._task.cpu_seconds < 0.75 * seconds:
            return make_overload_problem(f"Under the current load, this request did not finish within {seconds:g} s.")
        remedy = "Request less. On a data route, the header Accept: text/event-stream lifts this limit."
        return LimitExceededError("", f"The work exceeded the time limit of {seconds:g} s. {remedy}")

    async def _cancel_on_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._task.cancelled.set()

    async def _run_in_thread[Result](self, function: Callable[[], Result]) -> Result:
        def run_scheduled() -> Result:
            with self._task.acquire_cpu():
                checkpoint()
                start_time = time.perf_counter()
                result = function()
                self._work_seconds += time.perf_counter() - start_time
                return result

        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._admission.executor, self._thread_context.run, run_scheduled)

    async def _send_job(self, job: Job, batch: ResponseBatch) -> None:
        """Send `batch`, and then run and send the job's remaining time slices."""
        self._has_started_result = True
        while True:
            # Each buffer is removed from the batch, so that the next time slice can reuse its memory.
            while batch.buffers:
                await self._send_body(batch.buffers.pop(0), has_more=bool(batch.buffers) or not batch.is_last)
            if batch.is_last:
                return
            batch = await self._run_in_thread(lambda: run_time_slice(job))

    async def _send_problem(self, problem: Problem) -> None:
        await problem.build_response()(self._scope, self._receive, self._send)

    async def _send_headers(self, headers: Mapping[str, str]) -> None:
        raw_headers = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send_message({"type": "http.response.start", "status": 200, "headers": raw_headers})

    async def _send_body(self, buffer: bytes | memoryview, *, has_more: bool) -> None:
        await self._send_message({"type": "http.response.body", "body": buffer, "more_body": has_more})

    async def _send_message(self, message: Message) -> None:
        async with self._admission.enforce_idle_timeout():
            await self._send(message)
