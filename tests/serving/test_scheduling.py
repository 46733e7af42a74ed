"""The order in which tasks run. Events block the threads, so that no test depends on speed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.serving import scheduling
from app.serving.scheduling import ScheduledTask, Scheduler
from tests.support.server import wait_until


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as threads:
        yield threads


def make_task(scheduler, *, is_long):
    task = ScheduledTask(scheduler)
    task.is_long = is_long
    return task


def run_until_released(task, running, release):
    with task.acquire_cpu():
        running.append(task)
        release.wait(60)


def test_short_task_runs_while_long_tasks_are_queued(pool):
    scheduler, running, release = Scheduler(), [], threading.Event()
    futures = [pool.submit(run_until_released, make_task(scheduler, is_long=True), running, release) for _ in range(5)]
    wait_until(lambda: len(running) == 2)
    with make_task(scheduler, is_long=False).acquire_cpu():
        assert len(running) == 2
    release.set()
    assert [future.result(60) for future in futures] == [None] * 5
    assert len(running) == 5


def test_long_task_pauses_at_a_checkpoint_until_short_tasks_end(pool, monkeypatch):
    monkeypatch.setattr(scheduling, "_MAX_PAUSE_SECONDS", 600)
    scheduler, steps = Scheduler(), []

    def run_long_task(task):
        with task.acquire_cpu():
            steps.append("long starts")
            task.yield_to_other_tasks()
            steps.append("long resumes")

    with make_task(scheduler, is_long=False).acquire_cpu():
        paused = pool.submit(run_long_task, make_task(scheduler, is_long=True))
        with pytest.raises(TimeoutError):
            paused.result(0.2)
        steps.append("short ends")
    paused.result(60)
    assert steps[-2:] == ["short ends", "long resumes"]


def test_short_tasks_do_not_starve_a_long_task():
    scheduler = Scheduler()
    long_task = make_task(scheduler, is_long=True)
    with make_task(scheduler, is_long=False).acquire_cpu(), long_task.acquire_cpu():
        long_task.yield_to_other_tasks()
        assert scheduler.has_short_tasks


def test_continuing_tasks_become_long_and_run_round_robin(pool):
    scheduler, release, long_tasks = Scheduler(), threading.Event(), set()

    def run_busy_loop(task):
        with task.acquire_cpu():
            while not release.is_set():
                task.yield_to_other_tasks()
                if task.is_long:
                    long_tasks.add(task)

    for _ in range(4):
        pool.submit(run_busy_loop, ScheduledTask(scheduler))
    try:
        wait_until(lambda: len(long_tasks) == 4)
        assert not scheduler.has_short_tasks
    finally:
        release.set()
