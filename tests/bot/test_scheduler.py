import pytest

from memewarden.bot.scheduler import JOBS_AT_ONCE, MAX_TRIES, Scheduler
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.policy import Action
from memewarden.workers import supervisor
from tests.fakes import posts
from tests.fakes.fixtures import fake_worker
from tests.fakes.judge import KEYWORDS, assessment, picture
from tests.fakes.posts import open_case, set_up
from tests.fakes.waiting import eventually


@pytest.fixture
def scheduler(store, queue):
    set_up(store)
    return Scheduler(store, queue)


async def decided(scheduler, case_id):
    def probe():
        scheduler.step()
        return scheduler.store.cases.get(case_id)

    return await eventually(probe)


async def test_the_backlog_waits_in_the_database_and_a_restart_queues_nothing_twice(
    scheduler, store, queue
):
    for _ in range(JOBS_AT_ONCE + 5):
        open_case(store, picture())
    scheduler.step()
    Scheduler(store, queue).step()
    assert len(queue.rq) == len(queue.connection.keys("memewarden:image:*")) == JOBS_AT_ONCE


async def test_wiping_redis_loses_nothing_however_often(scheduler, store, queue, redis_url):
    case_id = open_case(store, picture(0.7))
    for _ in range(MAX_TRIES + 1):
        scheduler.step()
        queue.connection.flushall()
    async with fake_worker(redis_url):
        case = await decided(scheduler, case_id)
        await eventually(lambda: scheduler.step() and not store.cases.get(case_id).awaits_keywords)
        await eventually(lambda: scheduler.step() or not queue.connection.keys(f"*{case_id}*"))
    assert case.deciding_image.outcome.hate == 0.7
    assert queue.connection.keys(f"*{case_id}*") == []


@pytest.mark.parametrize("fault", ["raise", "die"])
async def test_an_image_that_breaks_workers_is_flagged_and_holds_up_no_other(
    scheduler, store, redis_url, fault, monkeypatch
):
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", 0)
    poison, innocent = open_case(store, picture(fault=fault)), open_case(store, picture(0.1))
    async with fake_worker(redis_url):
        case, other = await decided(scheduler, poison), await decided(scheduler, innocent)
    assert case.deciding_image.outcome == NotScanned(reason="the worker failed on it 3 times")
    assert case.next_task == Action.FLAG
    assert other.deciding_image.outcome.hate == 0.1


async def test_judging_goes_on_while_the_explainer_loads_and_after_that_fails(
    scheduler, store, queue, redis_url, tmp_path
):
    gate = tmp_path / "gate"
    async with fake_worker(redis_url, EXPLAINER_FAILS_AFTER=str(gate)):
        first = await decided(scheduler, open_case(store, picture(0.7)))
        second = await decided(scheduler, open_case(store, picture(0.8)))
        assert first.awaits_keywords and second.deciding_image.outcome.hate == 0.8
        gate.touch()
        await eventually(lambda: scheduler.step() and not store.cases.get(first.id).awaits_keywords)
    image = store.cases.get(first.id).deciding_image
    assert image.explanation.keywords == KEYWORDS and b"0.7" in image.features


async def test_no_explanation_is_queued_while_images_wait_to_be_judged(scheduler, store, queue):
    flagged = posts.decided(store, 0.9)
    for number in range(JOBS_AT_ONCE):
        open_case(store, picture(text=str(number)))
    scheduler.step()
    assert flagged.awaits_keywords and not queue.connection.keys("*explain*")
    store.backlog.finish(store.backlog.admit(JOBS_AT_ONCE)[0], assessment(0))
    scheduler.step()
    assert queue.rq.job_ids[-1].startswith("explain")
