import pytest
from discord import Permissions
from pydantic import SecretStr

from memewarden.bot.discord import permissions
from memewarden.doctor import platforms, services
from tests.doctor.conftest import faults
from tests.fakes.discord import TOKEN
from tests.fakes.reddit import FakeReddit, SimulatedTime
from tests.fakes.reddit_bot import reddit_settings
from tests.fakes.reddit_site import BOT


async def examined(settings, **secrets):
    settings = settings.model_copy(update={name: SecretStr(it) for name, it in secrets.items()})
    return faults(await platforms.check(settings, services.database(settings)[1]))


async def test_each_fault_on_discord_is_named_until_it_is_put_right(discord, settings, store):
    [no_token] = await examined(settings)
    assert "MEMEWARDEN_DISCORD_TOKEN" in no_token
    [rejected] = await examined(settings, discord_token="mistyped")
    assert "Reset Token" in rejected and "mistyped" not in rejected

    discord.intent_enabled = False
    no_intent, no_server = await examined(settings, discord_token=TOKEN)
    assert "switch on Message Content Intent" in no_intent and "oauth2/authorize" in no_server

    discord.intent_enabled = True
    server = await discord.add_server(permissions.INVITE)
    [not_set_up] = await examined(settings, discord_token=TOKEN)
    assert "/setup" in not_set_up

    store.communities.set_up("discord", server.id, review_channel=server.review["id"], set_by="1")
    server.general["name"] = "me\x1bmes"
    server.overwrite(server.general, server.bot_role, deny=Permissions(manage_messages=True))
    [forbidden] = await examined(settings, discord_token=TOKEN)
    assert "Manage Messages in #memes" in forbidden

    server.overwrite(server.general, server.bot_role)
    assert await examined(settings, discord_token=TOKEN) == []
    assert not discord.connected and not any(discord.messages.values())


@pytest.fixture
async def reddit(monkeypatch):
    (clock := SimulatedTime()).install(monkeypatch.setattr)
    async with FakeReddit(clock).serving(monkeypatch.setattr) as reddit:
        yield reddit


async def test_each_fault_on_reddit_is_named_and_no_invitation_is_accepted(reddit, tmp_path):
    settings = reddit_settings(tmp_path, ["Memes", "Pics", "Art"])
    [rejected] = await examined(settings, reddit_refresh_token="revoked")
    assert "memewarden reddit-token" in rejected

    reddit.invite("Memes")
    reddit.subreddit("Pics").moderators[BOT] = ["posts", "mail"]
    reddit.subreddit("Art").moderators[BOT] = ["all"]
    uninvited, lacking = await examined(settings)
    assert "to moderate r/memes" in uninvited
    assert "r/pics" in lacking and lacking.endswith(": Manage Wiki Pages.")
    assert all(asked.startswith("GET ") for _, asked in reddit.requests)

    reddit.fail("/me", 503, times=9)
    [down] = await examined(settings)
    assert "Cannot reach Reddit" in down
