import praw
import pytest
from praw.endpoints import API_PATH

from memewarden.bot.reddit.account import App
from memewarden.bot.reddit.client import Client, SignInRejected
from memewarden.errors import PlatformUnavailable
from tests.fakes.judge import picture
from tests.fakes.reddit import CLIENT_ID, REFRESH_TOKEN, SECRET, WINDOW_SECONDS

APP = App(CLIENT_ID, SECRET, "An_Operator")


@pytest.fixture
def client(reddit):
    with Client(APP, REFRESH_TOKEN) as client:
        yield client


async def test_an_expired_token_is_renewed_for_a_read_and_for_a_write(client, reddit):
    post = reddit.submit("Memes")
    await client.get(API_PATH["me"])
    reddit.access_tokens.clear()
    assert post["name"] in await client.things([post["name"]])
    reddit.access_tokens.clear()
    await client.call(lambda praw: praw.submission(post["id"]).report("A reason"))
    assert reddit.reports_on(post) == ["A reason"]


async def test_a_token_without_a_scope_says_how_to_get_another(client, reddit):
    reddit.refresh_tokens[REFRESH_TOKEN] = {"read"}
    with pytest.raises(SignInRejected, match="reddit-token"):
        await client.get(API_PATH["me"])


async def test_a_write_is_never_repeated_blindly(client, reddit):
    post = reddit.submit("Memes")
    reddit.fail("/api/report", 503, took_effect=True)
    with pytest.raises(PlatformUnavailable, match="503"):
        await client.call(lambda praw: praw.submission(post["id"]).report("A reason"))
    assert reddit.count("/api/report") == 1


async def test_a_burst_stays_inside_the_allowance(client, reddit, clock):
    reddit.allowance = 20
    for _ in range(50):
        clock.sleep(client.pause)
        await client.get(API_PATH["me"])
    assert reddit.refused == 0 and len(reddit.used) >= 3


async def test_after_a_429_nothing_is_sent_until_the_window_ends(bot, reddit, memes, clock):
    clock.sleep(WINDOW_SECONDS - clock.time() % WINDOW_SECONDS)
    reddit.used[clock.time() // WINDOW_SECONDS] = reddit.allowance  # By another program.
    post = reddit.post_image("Memes", picture(0.7))
    reddit.requests.clear()
    for _ in range(3):
        await bot.run()
    assert len(reddit.requests) == reddit.refused == 1
    await bot.run(WINDOW_SECONDS)
    assert len(reddit.reports_on(post)) == 1


async def test_an_outage_loses_nothing_and_is_logged_once(bot, reddit, memes, caplog):
    post = reddit.post_image("Memes", picture(0.7))
    reddit.fail("/new", 503, times=6)
    for _ in range(3):
        await bot.run()
    assert len(reddit.reports_on(post)) == 1
    assert caplog.text.count("Reddit, posts:") == 1


async def test_time_is_read_from_reddits_clock(client, reddit, clock):
    reddit.clock = type(clock)()
    reddit.clock.sleep(-1000)
    await client.get(API_PATH["me"])
    assert client.now() == reddit.clock.time()


def test_praw_neither_checks_for_updates_nor_obeys_its_environment(monkeypatch):
    monkeypatch.setattr(praw.reddit, "update_check", lambda **_: pytest.fail("It reported home."))
    for name, value in {"check_for_updates": "True", "username": "a", "password": "b"}.items():
        monkeypatch.setenv(f"praw_{name}", value)
    config = APP.praw(refresh_token=REFRESH_TOKEN).config
    assert not (config.check_for_updates or config.username)
    assert SECRET not in repr(APP)
