from unittest.mock import AsyncMock

from memewarden.bot import dispatch
from memewarden.bot.adapter import Adapter
from memewarden.bot.service import repeat
from memewarden.workers.lifetime import race
from tests.fakes.posts import decided, set_up
from tests.fakes.waiting import eventually


async def test_a_verdict_wakes_an_idle_dispatcher(store, monkeypatch):
    monkeypatch.setattr(dispatch, "IDLE_SECONDS", 3600)
    set_up(store)
    adapter = AsyncMock(Adapter, keyword_wait=Adapter.keyword_wait)
    adapter.name, adapter.perform.return_value = "test", "card"

    async with dispatch.Dispatcher(store, adapter) as dispatcher:
        waits = AsyncMock(wraps=dispatcher._bell.wait)
        monkeypatch.setattr(dispatcher._bell, "wait", waits)

        async def post():
            await eventually(lambda: waits.called)
            case = decided(store, 0.9)
            await eventually(lambda: store.cases.get(case.id).card == "card")

        await race(repeat(dispatcher.turn, 0), post())
