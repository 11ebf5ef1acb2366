"""The real console on a free port, and clients that are signed in to it."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import httpx

from memewarden.web.server import serve_console

# Both ends drop an idle connection after five seconds, so one that is reused can be cut off.
CLIENT = {"timeout": 120, "trust_env": False, "limits": httpx.Limits(max_keepalive_connections=0)}


class Console:
    def __init__(self, services, address, stack):
        self.services, self.store, self.address = services, services.store, address
        self._stack = stack

    async def client(self, **headers):
        """A client that sends what a browser would from one of the console's pages."""
        headers = {"Origin": self.address, "Accept": "text/html"} | headers
        client = httpx.AsyncClient(base_url=self.address, headers=headers, verify=False, **CLIENT)
        return await self._stack.enter_async_context(client)

    async def follow(self, words):
        """Sign in with the link in some words."""
        client, secret = await self.client(), words.partition("#")[2].partition(">")[0]
        assert (await client.post("/sign-in", data={"secret": secret})).status_code == 303
        return client

    async def sign_in(self, *whose):
        return await self.follow(self.store.passes.link(*whose))

    async def program(self, community):
        return await self.client(Authorization=f"Bearer {self.key(community)}")

    def key(self, community):
        return self.store.passes.create_key(community, "a program")


@asynccontextmanager
async def served(services):
    serving = asyncio.create_task(serve_console(services, listening := asyncio.Future()))
    try:
        await asyncio.wait([serving, listening], return_when=asyncio.FIRST_COMPLETED)
        async with AsyncExitStack() as stack:
            yield Console(services, listening.result(), stack)
    finally:
        serving.cancel()
        await asyncio.wait([serving])
