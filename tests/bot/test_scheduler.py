import pytest

from memewarden.bot.scheduler import FEWEST_JOBS, JOBS_PER_LANE, MAX_TRIES, Scheduler
from memewarden.bot.service import repeat
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.policy import Action
from memewarden.workers import supervisor
from memewarden.workers.lifetime import race
from memewarden.workers.wire import ANSWERED_CHANNEL
from tests.fakes.fixtures import fake_worker
from tests.fakes.judge import KEYWORDS, picture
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
    for number in range(FEWEST_JOBS + 5):
        open_case(store, picture(text=str(number)))
    scheduler.step()
    Scheduler(store, queue).step()
    assert len(queue.rq) == len(queue.connection.keys("memewarden:image:*")) == FEWEST_JOBS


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
async def test_an_image_that_breaks_workers_is_set_aside_and_costs_no_other_a_try(
    scheduler, store, redis_url, fault, monkeypatch, tmp_path, caplog
):
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", 0)
    monkeypatch.setattr("memewarden.workers.queue.LOST_AFTER_SECONDS", 0.1)
    # The innocent image is in the worker's hands when the other one first brings it down.
    calls, gate, trigger = tmp_path / "calls", tmp_path / "gate", tmp_path / "trigger"
    innocent = open_case(store, picture(0.1, held=gate))
    poison = open_case(store, image := picture(fault=fault, held=trigger))
    async with fake_worker(redis_url, CALLS=str(calls)):
        scheduler.step()
        await eventually(lambda: calls.exists() and len(calls.read_text().split()) == 2)
        first = scheduler.queue.worker_pids()
        trigger.touch()
        await eventually(lambda: fault == "raise" or scheduler.queue.worker_pids() != first)
        gate.touch()
        case, other = await decided(scheduler, poison), await decided(scheduler, innocent)
    assert case.deciding_image.outcome == NotScanned(reason="the worker failed on it 3 times")
    assert case.next_task == Action.FLAG
    assert other.deciding_image.outcome.hate == 0.1 and innocent not in caplog.text
    assert store.cases.get(open_case(store, image)).next_task == Action.FLAG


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


async def test_the_jobs_admitted_grow_with_the_lanes_of_all_workers(
    scheduler, store, queue, redis_url, tmp_path
):
    for number in range(30):
        open_case(store, picture(text=str(number), held=tmp_path / "gate"))
    async with fake_worker(redis_url, LANES="2"), fake_worker(redis_url, LANES="3"):
        queue.workers()
        scheduler.step()
        assert len(queue.connection.keys("memewarden:image:*")) == 5 * JOBS_PER_LANE
        (tmp_path / "gate").touch()


async def test_a_raid_costs_one_verdict_and_one_explanation_and_no_polling(
    store, queue, redis_url, tmp_path, monkeypatch
):
    set_up(store)
    calls = tmp_path / "calls"
    # With these, only the bells can move a case along.
    monkeypatch.setattr("memewarden.bot.scheduler.CHORE_SECONDS", 3600)
    async with fake_worker(redis_url, CALLS=str(calls)), Scheduler(store, queue) as scheduler:

        async def raid():
            await eventually(lambda: queue.connection.pubsub_numsub(ANSWERED_CHANNEL)[0][1])
            cases = [open_case(store, picture(0.9, held=tmp_path / "gate")) for _ in range(12)]
            (tmp_path / "gate").touch()
            for case_id in cases:
                await eventually(lambda one=case_id: is_explained(store.cases.get(one)))
            again = open_case(store, picture(0.9, held=tmp_path / "gate"))
            assert is_explained(store.cases.get(again))

        await race(repeat(scheduler.turn, 0), raid())
    assert calls.read_text().split() == ["judge", "explain"]


async def test_a_great_raid_ends_in_lots_and_another_community_does_not_wait_for_it(
    scheduler, store, queue, redis_url, tmp_path, monkeypatch
):
    monkeypatch.setattr("memewarden.store.lines.COPIES_AT_ONCE", 1)
    set_up(store, "quiet")
    raid = [open_case(store, picture(0.9)) for _ in range(9)]
    quiet, calls = open_case(store, picture(0.1), community="quiet"), tmp_path / "calls"
    scheduler.step()
    async with fake_worker(redis_url, CALLS=str(calls)):
        answers = queue.connection.keys("memewarden:answer:*")
        await eventually(lambda: all(queue.connection.mget(answers)))
        scheduler.step()
        assert store.cases.get(quiet) and sum(bool(store.cases.get(each)) for each in raid) == 2
        await eventually(lambda: scheduler.step() and is_explained(store.cases.get(raid[-1])))
    assert [store.cases.get(each).number for each in raid] == [*range(1, 10)]
    assert calls.read_text().split() == ["judge", "judge", "explain"]


async def test_a_repost_is_judged_again_by_a_worker_with_another_ocr(scheduler, store, redis_url):
    for ocr in ("old", "new"):
        async with fake_worker(redis_url, ENCODERS=ocr):
            scheduler.queue.workers()
            scheduler.step()
            first = open_case(store, picture(0.1))
            assert not store.cases.get(first)
            await decided(scheduler, first)
            assert store.cases.get(open_case(store, picture(0.1)))


def is_explained(case):
    return case and case.deciding_image.explanation and case.deciding_image.boxed


async def test_an_image_that_is_erased_while_a_worker_has_it_leaves_nothing_in_redis(
    scheduler, store, queue, redis_url, tmp_path
):
    calls = tmp_path / "calls"
    case_id = open_case(store, picture(0.9, held=tmp_path / "gate"))
    async with fake_worker(redis_url, CALLS=str(calls)):
        scheduler.step()
        await eventually(calls.exists)
        store.privacy.erase_member(store.communities.get("test", "home"), "7")
        scheduler.step()
        (tmp_path / "gate").touch()
    assert queue.connection.keys(f"*{case_id}*") == []
