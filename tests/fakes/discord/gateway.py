"""The gateway: one session at a time, and no replay of what a client missed."""

from contextlib import suppress

from aiohttp import web
from discord import Intents
from yarl import URL

from tests.fakes.discord import payloads
from tests.fakes.waiting import eventually

DISPATCH, HEARTBEAT, IDENTIFY, RESUME = 0, 1, 2, 6
INVALID_SESSION, HELLO, HEARTBEAT_ACK = 9, 10, 11


class Gateway:
    def __init__(self):
        self.url = None
        self.bot = payloads.user("memewarden", bot=True)
        self.intent_enabled = True
        self.servers = []
        self.in_outage = set()
        self._socket, self._sequence, self._heard = None, 0, 0

    @property
    def connected(self):
        return self._socket is not None

    async def dispatch(self, event, data):
        if self.connected:
            self._sequence += 1
            packet = {"op": DISPATCH, "t": event, "s": self._sequence, "d": data}
            with suppress(ConnectionError):  # The client has just gone.
                await self._socket.send_json(packet)

    async def caught_up(self):
        """Wait until the client has read every event so far, which its heartbeat tells."""
        sequence = self._sequence
        await self._socket.send_json({"op": HEARTBEAT, "d": None})
        await eventually(lambda: self._heard >= sequence)

    async def hang_up(self):
        """End the session, which cannot be resumed."""
        socket, self._socket = self._socket, None
        await socket.send_json({"op": INVALID_SESSION, "d": False})

    async def set_available(self, server, available):
        (self.in_outage.discard if available else self.in_outage.add)(server)
        if available:
            await self.dispatch("GUILD_CREATE", server.payload(self.bot) | {"unavailable": False})
        else:
            await self.dispatch("GUILD_DELETE", {"id": server.id, "unavailable": True})

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": HELLO, "d": {"heartbeat_interval": 41250}})
        try:
            async for frame in socket:
                packet = frame.json()
                if packet["op"] == HEARTBEAT:
                    self._heard = packet["d"] or 0
                    await socket.send_json({"op": HEARTBEAT_ACK})
                elif packet["op"] == IDENTIFY:
                    await self._identify(socket, Intents(packet["d"]["intents"]))
                elif packet["op"] == RESUME:
                    await socket.send_json({"op": INVALID_SESSION, "d": False})
        finally:
            if self._socket is socket:
                self._socket = None
        return socket

    async def _identify(self, socket, intents):
        assert intents.guilds and intents.guild_messages and intents.message_content
        if not self.intent_enabled:
            await socket.close(code=4014)
            return
        self._socket = socket
        servers = [server for server in self.servers if server.has_bot]
        ready = {
            "user": self.bot,
            "session_id": "session",
            "resume_gateway_url": str(URL(self.url).with_scheme("ws") / "gateway"),
            "guilds": [{"id": server.id, "unavailable": True} for server in servers],
        }
        await self.dispatch("READY", ready)
        for server in set(servers) - self.in_outage:
            await self.set_available(server, True)
