"""Serve the console beside the bot, and tell the operator how to get in."""

import asyncio
import logging
import sys

import typer

from memewarden.bot.adapter import Services
from memewarden.cli.console import print_link
from memewarden.cli.verdicts import print_table
from memewarden.errors import MemewardenError
from memewarden.moderation.community import nowhere
from memewarden.samples import demo_images
from memewarden.web.server import serve_console
from memewarden.workers.lifetime import race

log = logging.getLogger(__name__)

GET_A_TOKEN = """\
To moderate a Discord server, memewarden needs a bot token:
  1. Open https://discord.com/developers/applications and choose New Application.
  2. Under Bot, switch on Message Content Intent and switch off Public Bot.
  3. Choose Reset Token, and save it in a file named .env as MEMEWARDEN_DISCORD_TOKEN=...
  4. Start memewarden again. It prints the link that invites the bot.
For Reddit, which grants API access only by approval, see docs/reddit.md."""


async def host_console(services: Services, *, demo_after: asyncio.Event | None = None) -> None:
    """Serve until cancelled. Given the event that a worker is ready, show the demo first."""
    listening: asyncio.Future[str] = asyncio.Future()

    async def welcome() -> None:
        try:
            if demo_after:
                await demo_after.wait()
                await _show_demo(services)
            address = await asyncio.shield(listening)
            # What a service prints ends up in a log, which is no place for a link.
            if sys.stdout.isatty() or (demo_after and services.settings.log_format == "text"):
                print_link(await asyncio.to_thread(services.store.passes.link))
            else:
                log.info("The console is at %s. `memewarden console` prints a link.", address)
        except MemewardenError as error:
            log.error("%s `memewarden console` prints a link to the console.", error)
        await asyncio.Future()

    await race(serve_console(services, listening), welcome())


async def _show_demo(services: Services) -> None:
    """Use the worker that is running, so that the models are loaded once."""
    images, check = await asyncio.to_thread(demo_images), services.explainer.check
    print_table([await check(name, data, nowhere()) for name, data in images.items()])
    typer.echo(f"{GET_A_TOKEN}\n\nmemewarden keeps running until you press Ctrl-C.")
