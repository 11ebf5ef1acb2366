"""A server on loopback that speaks Discord's protocol, and enforces its rules."""

from discord import Asset
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from memewarden.bot.discord import images
from tests.fakes.discord.api import TOKEN
from tests.fakes.discord.people import FakeDiscord

__all__ = ["TOKEN", "FakeDiscord", "point_client_at"]


def point_client_at(url, assign):
    """Replace every address of Discord's that the bot knows."""
    assign(Route, "BASE", f"{url}/api")
    assign(Asset, "BASE", url)
    assign(DiscordWebSocket, "DEFAULT_GATEWAY", URL(url).with_scheme("ws") / "gateway")
    assign(images, "MEDIA_ORIGINS", (url,))
