"""Prefetching changes when chunks are computed, and nothing else."""

import threading
from functools import partial

import numpy as np
import pytest

from app.core.cancellation import CancelledError, cancellation_event, checkpoint
from app.core.cost import Cost
from app.schemas.process.draws import FeaturesRequest
from app.server.counters import allocate_shared_counters
from app.serving import prefetching, scheduling
from app.serving.worker_load import LongTaskCounter
from app.settings import MIB, Settings
from tests.routers.test_sample import BETA, KERNEL, LINEAR
from tests.support.factories import build_sampler, concatenate_chunks, iterate_sampler_chunks


def run_in_order(tasks, depth):
    return prefetching.PrefetchingRunner(depth).iterate_batches(tasks, lambda chunk: [chunk])


@pytest.fixture(autouse=True)
def _assume_idle_cores(monkeypatch):
    monkeypatch.setattr(prefetching, "_detector", prefetching._IdleCoreDetector())
    monkeypatch.setattr(prefetching, "_BREAK_EVEN_CORE_COUNT", 0)
    monkeypatch.setattr(prefetching, "_get_core_count", lambda: 2)


@pytest.mark.parametrize(
    "sampler",
    [
        build_sampler(process=BETA | {"concentration": LINEAR}, truncation={"method": "ranked"}),
        build_sampler(process=KERNEL, regions=[{"low": 0.5}]),
        build_sampler(process=BETA, truncation={"method": "complete"}, times=np.linspace(0, 1, 200).tolist()),
        FeaturesRequest(process=BETA, observations=50).build(),
    ],
    ids=range(4),
)
def test_prefetching_does_not_change_the_draws(sampler):
    expected, actual = (
        concatenate_chunks(iterate_sampler_chunks(sampler, 900)),
        concatenate_chunks(run_in_order(sampler.iterate_tasks(1, range(900)), 3)),
    )
    assert all(np.array_equal(expected[name], actual[name]) for name in expected)


def test_helper_runs_concurrently_within_the_prefetch_depth():
    submitted, barrier = [], threading.Barrier(2, timeout=30)

    def run_task(index):
        if index in (1, 2):
            barrier.wait()
        return index, threading.current_thread()

    def iterate_tasks():
        for index in range(100):
            submitted.append(index)
            yield partial(run_task, index)

    threads = []
    for position, (index, thread) in enumerate(run_in_order(iterate_tasks(), 3)):
        assert index == position >= len(submitted) - 4
        threads.append(thread)
    assert threads[1] is not threads[2]
    assert len(threads) == 100


def test_request_proceeds_while_every_helper_is_blocked():
    release = threading.Event()
    for _ in range(3):
        prefetching._get_executor().submit(release.wait, 30)
    try:
        assert set(run_in_order([threading.current_thread] * 20, 3)) == {threading.current_thread()}
    finally:
        release.set()


def iterate_prefetching_flags(runner, count=50):
    return (runner.is_prefetching for _ in runner.iterate_batches([list] * count, lambda chunk: [chunk]))


def test_prefetching_backs_off_when_utilization_is_low(monkeypatch):
    for name, value in (
        ("_BREAK_EVEN_CORE_COUNT", np.inf),
        ("_MEASUREMENT_SECONDS", 0),
        ("_MIN_BACKOFF_SECONDS", 1000),
    ):
        monkeypatch.setattr(prefetching, name, value)
    monkeypatch.setattr(prefetching, "_detector", prefetching._IdleCoreDetector())
    assert list(iterate_prefetching_flags(prefetching.PrefetchingRunner(3))) == [False] + [True] * 4 + [False] * 45


def test_prefetching_stops_while_every_core_has_a_long_task(monkeypatch):
    counters, this_worker, other_worker = allocate_shared_counters(2), LongTaskCounter(), LongTaskCounter()
    this_worker.attach_shared_memory(counters, 0)
    other_worker.attach_shared_memory(counters, 1)
    for module in (prefetching, scheduling):
        monkeypatch.setattr(module, "long_task_counter", this_worker)
    task = scheduling.ScheduledTask(scheduling.Scheduler())
    task.is_long = True
    with task.acquire_cpu():
        assert any(iterate_prefetching_flags(prefetching.PrefetchingRunner(3)))
        other_worker.set_count(1)
        assert not any(iterate_prefetching_flags(prefetching.PrefetchingRunner(3)))
    assert other_worker.total == 1
    LongTaskCounter().attach_shared_memory(counters, 1)
    assert this_worker.total == 0


def test_one_request_at_a_time_has_the_helpers():
    first, second = (iterate_prefetching_flags(prefetching.PrefetchingRunner(3)) for _ in range(2))
    assert [next(first), next(first), next(second), next(second)] == [False, True, False, False]
    first.close()
    assert next(second)


def test_helpers_are_cancelled_with_their_request():
    cancelled = threading.Event()
    token = cancellation_event.set(cancelled)
    try:
        with pytest.raises(CancelledError):
            list(run_in_order([cancelled.set, checkpoint], 3))
    finally:
        cancellation_event.reset(token)


def test_prefetch_depth_is_zero_for_small_work_and_large_chunks():
    costs = Cost(1e8, 20 * MIB), Cost(1e5, 20 * MIB), Cost(1e8, 300 * MIB)
    assert [prefetching.compute_prefetch_depth(cost, 1000, Settings()) for cost in costs] == [4, 0, 0]


def test_independent_tasks_run_concurrently_and_keep_their_order():
    barrier = threading.Barrier(2, timeout=30)

    def run_task(index):
        if index < 2:
            barrier.wait()
        return index

    assert prefetching.run_on_idle_cores([partial(run_task, index) for index in range(5)]) == list(range(5))


def test_independent_tasks_stay_on_the_request_thread_while_every_core_is_busy(monkeypatch):
    monkeypatch.setattr(prefetching, "long_task_counter", counter := LongTaskCounter())
    counter.set_count(2)
    assert set(prefetching.run_on_idle_cores([threading.current_thread] * 4)) == {threading.current_thread()}


@pytest.mark.parametrize("failing_index", [0, 1])
def test_exception_of_an_independent_task_is_raised_and_releases_the_helpers(failing_index):
    with pytest.raises(ValueError, match="invalid literal"):
        prefetching.run_on_idle_cores([partial(int, "x" if index == failing_index else "1") for index in range(3)])
    assert not prefetching._executor_lock.locked()
