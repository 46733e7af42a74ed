"""Admission control for one worker process: bounds on its requests, their memory and their CPU time."""

import asyncio
import gc
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from app.core.cost import Cost
from app.serving.problems import Problem, make_overload_problem
from app.serving.scheduling import Scheduler
from app.settings import MIB, Settings

# Every request may use this much memory without a reservation, so that small requests never wait for large ones.
UNRESERVED_MEMORY_BYTES = 12 * MIB
# Likewise for work: about 0.1 s of CPU time.
UNRESERVED_WORK = 5e6
# The idle timeout of a client while other requests are rejected or wait for a resource.
_OVERLOADED_IDLE_TIMEOUT_SECONDS = 5
_GARBAGE_THRESHOLD_BYTES = 64 * MIB
# Long enough for the frames of a finished request to be released.
_COLLECTION_DELAY_SECONDS = 0.02


def is_small(cost: Cost) -> bool:
    """Return whether a job of this cost runs without any reservation."""
    return cost.memory <= UNRESERVED_MEMORY_BYTES and cost.work <= UNRESERVED_WORK


class AdmissionController:
    """The request slots, resource pools and threads of one worker. Only the event loop calls its methods."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._slots: list[RequestSlot] = []
        # A further quarter of the slots accept only small requests, so that large ones cannot starve those.
        self._max_slot_count = settings.max_requests + settings.max_requests // 4
        self._garbage_bytes = 0.0
        # The active idle timeouts, with the event loop's time at which each began.
        self._idle_timeouts: dict[asyncio.Timeout, float] = {}
        self.scheduler = Scheduler()
        # More threads than slots, because a cancelled request keeps its thread until the next checkpoint.
        self.executor = ThreadPoolExecutor(2 * self._max_slot_count, thread_name_prefix="work")
        # Separate pools, because a request keeps its body while it waits for job memory: one pool could deadlock.
        self.body_memory = ResourcePool(self, "memory", settings.memory_bytes / 3, UNRESERVED_MEMORY_BYTES / 3)
        self.job_memory = ResourcePool(self, "memory", settings.memory_bytes, UNRESERVED_MEMORY_BYTES)
        # Not available to streamed draws or extended jobs, which can keep their memory reserved for minutes.
        self._short_term_memory = ResourcePool(
            self, "memory", settings.memory_bytes / 8, UNRESERVED_MEMORY_BYTES, serves_overflow_slots=True
        )
        # Buffered jobs share the CPU and send nothing until they finish, so too many at once would all time out.
        self.buffered_work = ResourcePool(self, "CPU time", 2 * settings.max_request_work, UNRESERVED_WORK)
        # For event streams above `max_request_work`, which would otherwise fill that pool for minutes.
        self.extended_work = ResourcePool(self, "CPU time", 2 * settings.stream_work_limit, UNRESERVED_WORK)

    @contextmanager
    def acquire_slot(self) -> Iterator[RequestSlot]:
        """Occupy a request slot, or raise a 503 if none is free."""
        if len(self._slots) >= self._max_slot_count:
            raise self.reject_request()
        regular_slot_count = sum(not slot.is_overflow for slot in self._slots)
        slot = RequestSlot(self, is_overflow=regular_slot_count >= self.settings.max_requests)
        self._slots.append(slot)
        try:
            yield slot
        finally:
            self._slots.remove(slot)

    def select_buffered_memory_pool(self, byte_count: float) -> ResourcePool:
        """Return the short-term pool, unless it is too small or only the main pool has capacity now."""
        short_term = self._short_term_memory
        if byte_count > short_term.capacity:
            return self.job_memory
        if self.job_memory.has_capacity(byte_count) and not short_term.has_capacity(byte_count):
            return self.job_memory
        return short_term

    def reject_request(self) -> Problem:
        """Return the 503 for a full queue, and start to evict idle clients."""
        self.shorten_idle_timeouts()
        return make_overload_problem("The request queue is full.")

    @asynccontextmanager
    async def enforce_idle_timeout(self) -> AsyncIterator[None]:
        """Raise `TimeoutError` if the client takes longer than `stall_seconds` over one read or write."""
        async with asyncio.timeout(self.settings.stall_seconds) as timeout:
            self._idle_timeouts[timeout] = asyncio.get_running_loop().time()
            try:
                yield
            finally:
                del self._idle_timeouts[timeout]

    def shorten_idle_timeouts(self) -> None:
        """Reschedule every active idle timeout to the shorter one that applies under overload."""
        seconds = min(_OVERLOADED_IDLE_TIMEOUT_SECONDS, self.settings.stall_seconds)
        for timeout, start_time in self._idle_timeouts.items():
            if not timeout.expired():
                timeout.reschedule(start_time + seconds)

    def record_garbage(self, byte_count: float) -> None:
        """Count a finished request's memory, and schedule a collection when the total exceeds a threshold.

        Tracebacks tie a request's data into reference cycles, and Python's collector counts objects, not bytes.
        """
        self._garbage_bytes += byte_count
        if self._garbage_bytes > _GARBAGE_THRESHOLD_BYTES:
            self._garbage_bytes = 0
            asyncio.get_running_loop().call_later(_COLLECTION_DELAY_SECONDS, gc.collect)


@dataclass(frozen=True, eq=False)
class RequestSlot:
    """One request's admission. An overflow slot accepts only a small request."""

    controller: AdmissionController
    is_overflow: bool

    def require_regular(self) -> None:
        """Raise a 503 from an overflow slot. Call it when the request turns out not to be small."""
        if self.is_overflow:
            raise self.controller.reject_request()


class ResourcePool:
    """A weighted semaphore. A request needs no reservation for up to `unreserved_amount`."""

    def __init__(
        self,
        controller: AdmissionController,
        resource_name: str,
        capacity: float,
        unreserved_amount: float,
        *,
        serves_overflow_slots: bool = False,
    ) -> None:
        self.capacity = capacity
        self.unreserved_amount = unreserved_amount
        self.serves_overflow_slots = serves_overflow_slots
        self._controller = controller
        self._resource_name = resource_name
        self._reservations: dict[object, float] = {}
        self._released = asyncio.Event()

    def has_capacity(self, amount: float) -> bool:
        """Return whether `amount` can be reserved now. An amount above `capacity` can be, if the pool is empty."""
        return not self._reservations or amount + sum(self._reservations.values()) <= self.capacity

    async def reserve(self, key: object, amount: float) -> None:
        """Reserve `amount` under `key`, or raise a 503 after `queue_seconds`."""
        try:
            async with asyncio.timeout(self._controller.settings.queue_seconds):
                while not self.has_capacity(amount):
                    self._controller.shorten_idle_timeouts()
                    await self._released.wait()
        except TimeoutError:
            cause = f"Other requests have reserved the {self._resource_name} that this one needs."
            raise make_overload_problem(cause) from None
        self._reservations[key] = amount

    def release(self, key: object) -> None:
        """Release the reservation under `key`, if there is one."""
        if self._reservations.pop(key, None) is not None:
            self._released.set()
            self._released.clear()
