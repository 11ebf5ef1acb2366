import asyncio
from functools import partial

import pytest

from memewarden.bot import service
from tests.bot.discord.conftest import FLAGGED
from tests.fakes.console import served
from tests.fakes.discord.world import VIEW


@pytest.fixture(autouse=True)
async def serving(monkeypatch):
    async def host(services):
        async with served(services) as console:
            ready.set_result(console)
            await asyncio.Future()

    ready = asyncio.Future()
    monkeypatch.setattr(service, "serve", partial(service.serve, beside=[host]))
    return [ready]


async def test_a_link_is_good_for_a_role_while_it_is_held(bot, discord, server, card_for, serving):
    console, card = await serving[0], await card_for(FLAGGED)
    [(case_id,)] = bot.sql("SELECT id FROM cases")

    async def link_for(person):
        return (await discord.command(server, "console", by=person)).text

    assert "Only a reviewer" in await link_for(discord.author)
    admin = await console.follow(await link_for(discord.admin))
    moderator = await console.follow(await link_for(discord.moderator))
    for client, statuses in ((admin, [403, 200]), (moderator, [200, 403])):
        assert [(await client.get(path)).status_code for path in ("/review", "/tune")] == statuses

    await discord.overwrite(server.general, discord.moderator, deny=VIEW)
    await bot.listen()
    assert case_id not in (await moderator.get("/review")).text
    assert (await moderator.get(f"/review/{case_id}/image")).status_code == 404
    await discord.overwrite(server.general, discord.moderator)
    await bot.listen()

    await moderator.post(f"/review/{case_id}/confirm")
    await bot.rest()
    assert card["embeds"][0]["title"] == "Case 1: Post removed" and len(discord.deleted) == 1
    assert f"Confirmed as hate by <@{discord.moderator['id']}>" in str(card["embeds"])
    assert "Removed the post" in (await admin.get("/audit")).text

    operator = await console.sign_in()
    for verb in ("undo", "clear"):
        await operator.post(f"/review/{case_id}/{verb}")
    await bot.rest()
    assert "Marked as not hate by the operator" in str(card["embeds"])

    server.join(discord.moderator)
    del server.members[discord.admin["id"]]
    for client in (moderator, admin):
        assert "no longer hold" in (await client.get("/watch")).text
