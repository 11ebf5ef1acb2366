import logging
from types import SimpleNamespace

import pytest
import pytest_asyncio

from memewarden.bot.adapter import Services
from memewarden.bot.desk import Desk, Standing
from memewarden.bot.explainer import Explainer
from memewarden.workers.private_redis import private_redis
from memewarden.workers.queue import JobQueue
from memewarden.workers.wire import connect
from tests.fakes.console import served
from tests.fakes.fixtures import fake_worker, settings, store
from tests.fakes.judge import assessment
from tests.fakes.posts import REMOVES, carry_out, open_case, set_up

__all__ = ["settings", "store"]

HIDDEN = "hidden"


class Staff(Desk):
    """A platform whose people are named for their roles, and cannot read one channel."""

    async def standing(self, community, person):
        async def sees(post):
            return post.channel != HIDDEN

        return Standing("reviewer" in person, "admin" in person, sees)


def flagged(store, text, community="home", hate=0.7, picture=b"a copy"):
    """Return a new case whose image reads as a text, once all its steps are done."""
    case_id = open_case(store, text.encode(), community=community)
    [ticket] = store.backlog.admit(8)
    store.backlog.finish(ticket, assessment(hate, text), evidence=picture, model_version="fake-1")
    store.cases.settle()
    carry_out(store, store.cases.get(case_id))
    return store.cases.get(case_id)


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def worker_url():
    async with private_redis() as url, fake_worker(url):
        yield url


@pytest.fixture
def home(store):
    return set_up(store, policy=REMOVES)


@pytest.fixture
def services(settings, store, worker_url):
    with connect(worker_url) as connection:
        explainer = Explainer(store, JobQueue(connection))
        adapters = {"test": SimpleNamespace(desk=Staff(store))}
        yield Services(settings, store, None, explainer, adapters=adapters)


@pytest.fixture
async def console(services, caplog):
    async with served(services) as console:
        yield console
    assert [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR] == []
