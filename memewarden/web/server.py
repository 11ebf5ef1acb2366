"""Serve the console inside the bot's own event loop."""

import asyncio
import logging
import socket
from contextlib import AbstractContextManager, nullcontext, suppress
from ipaddress import ip_address

import uvicorn
from yarl import URL

from memewarden.bot.adapter import Services
from memewarden.config.settings import Settings
from memewarden.errors import StoreUnavailable
from memewarden.web.app import create_app

log = logging.getLogger(__name__)

RETRY_SECONDS = 5
GRACE_SECONDS = 1


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Leave signals to the bot."""
        return nullcontext()


async def serve_console(services: Services, listening: asyncio.Future[str]) -> None:
    """Serve until cancelled, and give `listening` the address. A taken port is waited for."""
    config = uvicorn.Config(
        create_app(services),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    with await _listen(services) as listener:
        address = address_of(services.settings, listener)
        await _publish(services, address)
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        listening.set_result(address)
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving
            with suppress(StoreUnavailable):
                await asyncio.to_thread(services.store.passes.set_address, "")


def address_of(settings: Settings, listener: socket.socket) -> str:
    """Return where people reach the console, with no slash at the end."""
    if settings.console_url:
        return str(URL(str(settings.console_url)).origin())
    host, port, *_ = listener.getsockname()
    if ip_address(host).is_unspecified:
        host = "::1" if listener.family == socket.AF_INET6 else "127.0.0.1"
    return str(URL.build(scheme="http", host=host, port=port))


async def _listen(services: Services) -> socket.socket:
    host, port = services.settings.console_host, services.settings.console_port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    told = False
    while True:
        try:
            listener = socket.create_server((host, port), family=family)
            # asyncio leaves this off for a socket made so, and each answer would wait 40 ms.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return listener
        except OSError as error:
            if not told:
                # A link would lead to whatever has the port.
                await _publish(services, "")
                log.error(
                    "The console cannot listen: %s. Moderation goes on without it. Free the "
                    "port, or change MEMEWARDEN_CONSOLE_PORT or MEMEWARDEN_CONSOLE_HOST.",
                    error.strerror,
                )
            told = True
        await asyncio.sleep(RETRY_SECONDS)


async def _publish(services: Services, address: str) -> None:
    while True:
        try:
            return await asyncio.to_thread(services.store.passes.set_address, address)
        except StoreUnavailable:
            await asyncio.sleep(RETRY_SECONDS)
