import asyncio
import re

import dotenv
import pytest
import requests
import typer
from typer.testing import CliRunner

from memewarden.bot.reddit.account import App, allowed_subreddits
from memewarden.bot.reddit.authorization import SCOPES, Authorization
from memewarden.cli import app
from memewarden.cli.reddit import save_token
from memewarden.config.settings import PREFIX, Settings
from memewarden.errors import MissingSetting, PlatformUnavailable
from tests.fakes.reddit import CLIENT_ID, SECRET
from tests.fakes.reddit_bot import reddit_settings
from tests.fakes.reddit_site import BOT

APP_SETTINGS = {"CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": SECRET, "OPERATOR": "u/An_Operator"}


def allow(link):
    """Open the link as the bot's account, and return where Allow leads."""
    return requests.get(link, allow_redirects=False, timeout=60).headers["Location"]


def test_subreddits_are_read_as_people_write_them():
    written = "Memes, r/pics /r/Art/;memes+https://www.reddit.com/r/de/"
    assert allowed_subreddits(written) == ["memes", "pics", "art", "de"]


@pytest.mark.parametrize("written", ["", " , ", "all", "r/Mod", "a-b", "u/someone", "../api", "*"])
def test_what_names_no_one_subreddit_is_refused(written):
    with pytest.raises(MissingSetting, match="MEMEWARDEN_REDDIT_SUBREDDITS"):
        allowed_subreddits(written)


def test_each_missing_setting_is_named(tmp_path):
    with pytest.raises(MissingSetting, match=r"(?s)CLIENT_ID.*CLIENT_SECRET.*OPERATOR"):
        App.of(Settings(_env_file=None))
    with pytest.raises(MissingSetting, match="not a Reddit user name"):
        App.of(reddit_settings(tmp_path, [], reddit_operator="me@mail.example"))


async def test_the_scopes_are_those_that_the_endpoints_need(reddit):
    assert set(SCOPES) == set(reddit.scopes.values())


@pytest.mark.parametrize("show", [False, True])
async def test_the_command_obtains_a_token(reddit, tmp_path, monkeypatch, show):
    monkeypatch.chdir(tmp_path)
    lines = "".join(f"{PREFIX}REDDIT_{name}={value}\n" for name, value in APP_SETTINGS.items())
    env_file = tmp_path / ".env"
    env_file.write_text(f"# A comment\n{PREFIX}REDDIT_REFRESH_TOKEN=old\n{lines}")
    said = []
    monkeypatch.setattr(typer, "echo", said.append)
    monkeypatch.setattr(typer, "prompt", lambda _: allow(re.search(r"http\S+", said[0])[0]))
    argv = ["reddit-token", *["--show"] * show]
    result = await asyncio.to_thread(CliRunner().invoke, app, argv, catch_exceptions=False)
    token, output = list(reddit.refresh_tokens)[-1], "\n".join(said)
    assert result.exit_code == 0 and f"u/{BOT}" in output
    assert reddit.refresh_tokens[token] == set(SCOPES)
    assert (token in output) == show
    assert Settings().reddit_refresh_token.get_secret_value() == ("old" if show else token)
    assert env_file.read_text().endswith(lines)
    assert show or env_file.stat().st_mode & 0o777 == 0o600


def test_the_token_is_never_in_a_file_that_others_can_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env_file, modes, write = tmp_path / ".env", [], dotenv.set_key
    env_file.touch()
    env_file.chmod(0o644)

    def watched(*arguments, **options):
        write(*arguments, **options)
        modes.append(env_file.stat().st_mode & 0o777)

    monkeypatch.setattr(dotenv, "set_key", watched)
    save_token("a-token")
    assert modes == [0o600]


@pytest.mark.parametrize(
    ("spoil", "secret", "advice"),
    [
        (
            lambda address: address.replace("code=", "error=access_denied&x="),
            SECRET,
            "choose Allow",
        ),
        (lambda address: address.partition("?")[0], SECRET, "whole address"),
        (lambda address: address.replace("state=", "state=x"), SECRET, "another attempt"),
        (lambda address: address.replace("code=", "code=x"), SECRET, "used or has expired"),
        (lambda address: address, "mistyped", "rejected the app"),
    ],
)
async def test_a_failed_attempt_says_what_to_do(reddit, spoil, secret, advice):
    authorization = Authorization(App(CLIENT_ID, secret, "An_Operator"), "http://localhost:8080")
    address = await asyncio.to_thread(allow, authorization.link)
    with pytest.raises(PlatformUnavailable, match=advice):
        await asyncio.to_thread(authorization.finish, spoil(address))
