from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest
from redis import RedisError

from memewarden.bot.watch import Watch
from memewarden.errors import ActionRefused, PlatformUnavailable, StoreUnavailable
from memewarden.store.cursors import Cursors
from tests.fakes.judge import assessment
from tests.fakes.posts import open_case, set_up


@dataclass
class World:
    """The clock, the queue and the platform, as a Watch sees them."""

    store: object
    name = "test"
    is_connected = True
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    workers: list | Exception = field(default_factory=lambda: ["a host"])
    fault: Exception | None = None
    told: list = field(default_factory=list)

    def restart(self):
        self.watch = Watch(self.store, self, self, lambda: self.now)

    def worker_hosts(self):
        if isinstance(self.workers, Exception):
            raise self.workers
        return self.workers

    async def send_bulletin(self, community, bulletin):
        if self.fault:
            raise self.fault
        self.told.append((community.id, bulletin))

    async def pass_minutes(self, minutes):
        """Return what was told meanwhile."""
        for _ in range(minutes):
            await self.watch.step()
            self.now += timedelta(minutes=1)
        told, self.told = self.told, []
        return [f"{id}: {bulletin.title} {bulletin.text}" for id, bulletin in told]

    def catch_up(self):
        self.workers = ["a host"]
        for ticket in self.store.backlog.admit(8):
            self.store.backlog.finish(ticket, assessment(0.1))


@pytest.fixture
def world(store):
    """Community 1 has an image waiting, and community 2 has none."""
    set_up(store), set_up(store, "quiet")
    open_case(store, b"an image")
    world = World(store)
    world.restart()
    return world


@pytest.mark.parametrize(
    ("workers", "words"),
    [([], "(the worker) is not running"), (RedisError(), "(Redis)"), (["a host"], "is behind")],
    ids=["no worker", "no redis", "backlog"],
)
async def test_those_who_wait_are_told_once_and_again_at_the_end(world, workers, words):
    assert await world.pass_minutes(1) == []
    world.workers = workers
    assert await world.pass_minutes(4) == []
    [alarm] = await world.pass_minutes(10)
    assert alarm.startswith("1: ") and words in alarm
    world.restart()
    assert await world.pass_minutes(8) == []
    world.catch_up()
    world.restart()
    [all_clear] = await world.pass_minutes(5)
    assert all_clear.startswith("1: Scanning is back to normal")
    world.restart()
    assert await world.pass_minutes(5) == []


async def test_a_first_worker_has_time_to_download_its_models_but_not_for_ever(world):
    world.workers = []
    assert await world.pass_minutes(25) == []
    world.workers = ["a host"]
    assert await world.pass_minutes(4) == []
    world.workers = []
    world.restart()
    [alarm] = await world.pass_minutes(33)
    assert "has stopped" in alarm


async def test_a_lag_that_becomes_a_stop_is_news_but_a_worker_that_comes_and_goes_is_not(world):
    assert len(await world.pass_minutes(8)) == 1
    told = []
    for minutes, workers in [(1, []), (1, ["a host"])] * 2 + [(3, []), (3, ["a host"])] * 2:
        world.workers = workers
        told.append(len(await world.pass_minutes(minutes)))
    assert told == [0, 0, 0, 0, 1, 0, 0, 0]


async def test_an_empty_backlog_with_no_worker_is_no_recovery(world):
    await world.pass_minutes(8)
    world.catch_up()
    world.workers = []
    assert await world.pass_minutes(5) == []


@pytest.mark.parametrize(("minutes", "told"), [(5, 0), (60, 2)])
async def test_only_a_long_absence_is_mentioned(world, minutes, told):
    world.catch_up()
    await world.pass_minutes(1)
    world.now += timedelta(minutes=minutes)
    for _ in range(2):
        world.restart()
        assert await world.pass_minutes(1) == []
    assert ["I was offline" in each for each in await world.pass_minutes(5)] == [True] * told


async def test_a_bot_that_was_cut_off_from_the_platform_says_so_afterwards(world):
    world.catch_up()
    await world.pass_minutes(3)
    world.is_connected = False
    assert await world.pass_minutes(15) == []
    world.is_connected = True
    assert await world.pass_minutes(1) == []
    assert ["I was offline" in each for each in await world.pass_minutes(3)] == [True, True]


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
async def test_everyone_hears_of_a_database_that_is_down_or_full(world, restarts):
    def full(*args):
        raise StoreUnavailable("The disk is full.")

    world.catch_up()
    await world.pass_minutes(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cursors, "set_all", full)
        assert await world.pass_minutes(9) == []
        assert ["my database" in each for each in await world.pass_minutes(5)] == [True, True]
    if restarts:
        world.restart()
    assert ["back to normal" in each for each in await world.pass_minutes(5)] == [True, True]


@pytest.mark.parametrize(("fault", "told"), [(PlatformUnavailable(), 1), (ActionRefused(), 0)])
async def test_an_alarm_outlasts_an_outage_but_not_a_refusal(world, fault, told):
    world.fault = fault
    await world.pass_minutes(8)
    world.fault = None
    assert len(await world.pass_minutes(3)) == told
