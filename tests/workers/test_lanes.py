import asyncio
import os
import signal
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest
from redis import RedisError
from rq import Worker

from memewarden.models.pulse import pulse, watched
from memewarden.moderation.policy import parse_policy
from memewarden.workers import supervisor, watchdog
from memewarden.workers.queue import NoResult, Result
from memewarden.workers.wire import BEGUN, answer_key, held_key
from tests.fakes.fixtures import fake_worker
from tests.fakes.judge import picture
from tests.fakes.posts import FLAGS
from tests.fakes.waiting import eventually


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", 0)
    monkeypatch.setattr(supervisor, "FROZEN_AFTER_SECONDS", 3600)
    monkeypatch.setattr("memewarden.workers.queue.LOST_AFTER_SECONDS", 0.1)


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Returns how many calls the fake judge has begun."""
    file = tmp_path / "calls"
    file.touch()
    monkeypatch.setenv("CALLS", str(file))
    return lambda: len(file.read_text().split())


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


def submit(queue, job_id, image):
    queue.submit(job_id, image, parse_policy(FLAGS))


async def answer(queue, job_id):
    await eventually(lambda: queue.check(job_id, Result) != NoResult.WAITING)
    return queue.check(job_id, Result)


def once_up(probe):
    """Make a probe that waits out Redis."""

    def patient():
        try:
            return probe()
        except RedisError:
            return None

    return patient


async def kill_redis(queue):
    """Kill the private Redis, and wait until a new and empty one answers."""
    old = queue.connection.info()["process_id"]
    os.kill(old, signal.SIGKILL)
    await eventually(once_up(lambda: queue.connection.info()["process_id"] != old))


async def test_as_many_jobs_run_as_there_are_lanes_and_sigterm_drains(
    queue, redis_url, calls, gate
):
    for name in "abcd":
        submit(queue, name, picture(0.1, held=gate))
    async with fake_worker(redis_url, LANES="3"):
        await eventually(lambda: calls() == 3)
        [worker] = queue.workers()
        assert worker.lanes == 3
        assert [each.pid for each in Worker.all(queue=queue.rq)] == [worker.pid]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(supervisor, "RESTART_SECONDS", 3600)
            os.kill(worker.pid, signal.SIGTERM)
            # A signal is handled before the interpreter goes on, so the next beat comes after it.
            beat = queue.connection.hget(key := f"rq:worker:{worker.name}", "last_heartbeat")
            await eventually(lambda: queue.connection.hget(key, "last_heartbeat") != beat)
            gate.touch()
            await eventually(lambda: not psutil.pid_exists(worker.pid))
            assert [queue.check(name, Result).outcome.hate for name in "abc"] == [0.1] * 3
            assert (queue.rq.job_ids, queue.workers()) == (["d"], [])


async def test_the_job_of_a_killed_worker_is_done_by_the_next(queue, redis_url, calls, gate):
    async with fake_worker(redis_url):
        submit(queue, "a", picture(0.3, held=gate))
        await eventually(calls)
        os.kill(queue.worker_pids().pop(), signal.SIGKILL)
        gate.touch()
        assert (await answer(queue, "a")).outcome.hate == 0.3


async def test_a_frozen_worker_is_replaced(queue, redis_url, monkeypatch):
    monkeypatch.setattr(supervisor, "PROBE_SECONDS", 0.05)
    async with fake_worker(redis_url):
        [frozen] = queue.workers()
        os.kill(frozen.pid, signal.SIGSTOP)
        await eventually(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
        monkeypatch.setattr(supervisor, "FROZEN_AFTER_SECONDS", 0.2)
        # Each time, as if its key had lapsed.
        key = f"rq:worker:{frozen.name}"
        await eventually(
            lambda: (queue.connection.delete(key), not psutil.pid_exists(frozen.pid))[1]
        )
        monkeypatch.setattr(supervisor, "FROZEN_AFTER_SECONDS", 3600)
        await eventually(queue.workers)


async def test_a_stuck_job_ends_its_worker_and_fails_only_once_it_has_run_alone(
    queue, redis_url, calls
):
    async with fake_worker(redis_url, STUCK_AFTER="0.5"):
        submit(queue, "stuck", picture(fault="hang"))
        assert await answer(queue, "stuck") == NoResult.FAILED
        assert queue.connection.get(answer_key("stuck")) == BEGUN and calls()


async def test_work_with_a_pulse_may_outlast_the_watchdogs_patience(monkeypatch):
    looks, exits = Mock(), []
    monkeypatch.setattr(watchdog, "faulthandler", looks)
    monkeypatch.setattr(watchdog, "os", SimpleNamespace(_exit=exits.append))
    monkeypatch.setattr(watchdog, "LOOK_SECONDS", 0.01)
    with watchdog.Watchdog() as dog, dog.watching(patience=1000):
        for _ in range(3):
            pulse()
            watched.get().last -= 600
        seen = looks.dump_traceback_later.call_count
        await eventually(lambda: looks.dump_traceback_later.call_count > seen + 1)
        assert not exits
        watched.get().last -= 600
        await eventually(lambda: exits)


async def test_a_worker_whose_model_breaks_leaves_the_next_job_to_a_new_one(queue, redis_url):
    async with fake_worker(redis_url):
        submit(queue, "a", picture(fault="break"))
        assert await answer(queue, "a") == NoResult.FAILED
        submit(queue, "b", picture(0.2))
        assert (await answer(queue, "b")).outcome.hate == 0.2


async def test_a_worker_outlasts_redis_while_loading_idle_and_busy(
    capfd, queue, redis_url, calls, gate, tmp_path
):
    loaded = tmp_path / "loaded"
    socket = Path(redis_url.removeprefix("unix://"))

    async def outage_while_loading():
        await eventually(calls)
        hidden = await asyncio.to_thread(socket.rename, socket.with_suffix(".away"))
        queue.connection.client_kill_filter(_type="normal", skipme=True)
        loaded.touch()
        assert (await eventually(lambda: capfd.readouterr().err)).startswith("Waiting for Redis")
        hidden.rename(socket)

    outage = asyncio.create_task(outage_while_loading())
    async with fake_worker(redis_url, LOADS_AFTER=str(loaded)):
        await outage
        submit(queue, "first", picture(0.4))
        assert (await answer(queue, "first")).outcome.hate == 0.4
        pids = queue.worker_pids()
        assert "Traceback" not in capfd.readouterr().err

        await kill_redis(queue)
        assert await eventually(once_up(queue.worker_pids)) == pids
        [line] = (await eventually(lambda: capfd.readouterr().err)).splitlines()
        assert line.startswith("Waiting for Redis")

        submit(queue, "a", picture(0.4, held=gate))
        await eventually(lambda: calls() == 3)
        await kill_redis(queue)
        gate.touch()
        assert await answer(queue, "a") == NoResult.MISSING
        submit(queue, "b", picture(0.4))
        assert (await answer(queue, "b")).outcome.hate == 0.4

        queue.connection.flushall()
        assert await eventually(queue.worker_pids) == pids
    assert "Traceback" not in capfd.readouterr().err


async def test_a_job_that_an_outage_left_in_a_workers_list_is_taken_up(queue, redis_url):
    async with fake_worker(redis_url):
        [worker] = queue.workers()
        os.kill(worker.pid, signal.SIGSTOP)
        await eventually(lambda: not queue.connection.info()["blocked_clients"])
        submit(queue, "a", picture(0.4))
        queue.connection.rpoplpush(queue.rq.key, held_key(worker.name))
        os.kill(worker.pid, signal.SIGCONT)
        assert (await answer(queue, "a")).outcome.hate == 0.4


async def test_jobs_are_taken_oldest_first_after_any_that_is_urgent(queue, redis_url, gate):
    for name in "abc":
        submit(queue, name, picture(held=gate.with_name(name)))
    queue.submit("urgent", picture(held=gate.with_name("urgent")), parse_policy(FLAGS), urgent=True)
    async with fake_worker(redis_url, LANES="1"):
        held = held_key(queue.workers()[0].name)
        for name in ("urgent", "a", "b", "c"):
            assert await eventually(lambda: queue.connection.lrange(held, 0, -1)) == [name.encode()]
            gate.with_name(name).touch()
            await answer(queue, name)


async def test_a_worker_waits_for_a_redis_that_is_away_at_its_start(capfd, queue, redis_url):
    socket = Path(redis_url.removeprefix("unix://"))
    later = socket.with_suffix(".later")

    async def come_up():
        assert (await eventually(lambda: capfd.readouterr().err)).startswith("Waiting for Redis")
        later.symlink_to(socket)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(come_up())
        async with fake_worker(f"unix://{later}"):
            submit(queue, "a", picture(0.4))
            assert (await answer(queue, "a")).outcome.hate == 0.4
