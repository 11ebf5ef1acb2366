"""The REST API and the media hosts, which refuse what Discord refuses."""

import asyncio
import json
import time
from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web
from discord import ApplicationFlags, Permissions

from tests.fakes.discord import limits, payloads
from tests.fakes.discord.gateway import Gateway
from tests.fakes.discord.payloads import Message

TOKEN = "a-token-for-the-fake"
DEFER, MODAL, EPHEMERAL = 5, 9, 64
URL_LIFE_SECONDS = 24 * 3600


def reply(body, status=200, **headers):
    # discord.py parses a body only if its type is exactly this, with no charset.
    headers["Content-Type"] = "application/json"
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Refusal(Exception):
    """An HTTP status and one of Discord's error codes."""


def require(condition, status, code):
    if not condition:
        raise Refusal(status, code)
    return condition


@dataclass
class Exchange:
    """One interaction, and the bot's answers to it."""

    channel: dict
    began: float = field(default_factory=time.monotonic)
    acknowledged: bool = False
    answers: list = field(default_factory=list)


class Api(Gateway):
    def __init__(self):
        super().__init__()
        self.operator = payloads.user("operator")
        self.public = False
        self.dms_open = True
        self.refuses_pictures = False
        # Discord allows 3 seconds, which a loaded test machine cannot promise.
        self.deadline = 60
        self.down = set()  # the beginnings of the paths that answer with a 503
        # Writes to one channel's messages, and the seconds in which they are allowed.
        self.rate = (5, 0.25)
        self.throttled = 0  # how many writes to refuse, whatever the rate
        self.slowed = set()  # channels where each write is told to wait for 25 seconds
        self.history_faults = 0  # how many reads of a channel to fail
        self.channel_faults = 0  # how many look-ups of a channel to fail
        self.messages = defaultdict(dict)  # by channel id; a DM channel has its user's id
        self.deleted = {}  # message id to audit reason
        self.timeouts = []  # the user of each change
        self.pings = []
        self.nonces = {}
        self.downloads = []
        self.refusals = []
        # While this is clear, messages are delivered but the bot gets no answer.
        self.answering = asyncio.Event()
        self.answering.set()
        self._files, self._exchanges, self._commands = {}, {}, {}
        self._writes, self._seconds_ahead = defaultdict(list), 0
        self.app = web.Application(middlewares=[self._guard], client_max_size=25 * 2**20)
        messages, member = "/api/channels/{channel}/messages", "/api/guilds/{server}/members/{user}"
        self.app.add_routes(
            [
                web.get("/gateway", self._gateway),
                web.get("/{kind:attachments|external|emojis|stickers}/{name}", self._download),
                web.get("/api/users/@me", self._me),
                web.get("/api/oauth2/applications/@me", self._application),
                web.put("/api/applications/{id}/commands", self._register),
                web.post("/api/users/@me/channels", self._open_dm),
                web.delete("/api/users/@me/guilds/{server}", self._leave),
                web.get("/api/users/@me/guilds", self._list_servers),
                web.get("/api/guilds/{server}{part:|/channels|/threads/active}", self._describe),
                web.get(member, self._get_member),
                web.patch(member, self._time_out),
                web.get("/api/channels/{channel}", self._get_channel),
                web.get("/api/channels/{channel}/threads/archived/public", self._archived),
                web.get("/api/channels/{channel}/thread-members/{user}", self._thread_member),
                web.get(messages, self._history),
                web.post(messages, self._send),
                web.get(messages + "/{id}", self._get_message),
                web.patch(messages + "/{id}", self._edit),
                web.delete(messages + "/{id}", self._delete),
                web.post("/api/interactions/{id}/{token}/callback", self._acknowledge),
                web.post("/api/webhooks/{id}/{token}", self._follow_up),
            ]
        )

    def host(self, content, kind="attachments", name=None):
        """Return a signed URL. `content` is the file's bytes, or a handler for its download."""
        path = f"/{kind}/{name or payloads.snowflake()}"
        self._files[path] = content
        expiry = int(time.time() + self._seconds_ahead + URL_LIFE_SECONDS)
        return f"{self.url}{path}?ex={expiry:x}&is=0&hm={payloads.snowflake()}"

    def expire_urls(self):
        self._seconds_ahead += 2 * URL_LIFE_SECONDS

    def server_of(self, channel_id):
        return next((each for each in self.servers if channel_id in each.channels), None)

    async def publish(self, event, message):
        """Store a message, and tell the bot if it can see the channel."""
        self.messages[message["channel_id"]][message["id"]] = message
        if server := self.server_of(message["channel_id"]):
            channel = server.channels[message["channel_id"]]
            channel["last_message_id"] = max(channel.get("last_message_id", ""), message["id"])
            message["guild_id"] = server.id
            online = server.has_bot and server not in self.in_outage
            if online and server.permissions(self.bot, channel).view_channel:
                member = server.members.get(message["author"]["id"])
                await self.dispatch(event, message | ({"member": member} if member else {}))

    def withdraw(self, message):
        """Delete a message and its files, as its author would."""
        del self.messages[message["channel_id"]][message["id"]]
        for file in message["attachments"]:
            self._files.pop(f"/attachments/{file['id']}", None)

    @web.middleware
    async def _guard(self, request, handler):
        try:
            require(not request.path.startswith(tuple(self.down)), 503, 0)
            protected = request.path.startswith("/api") and "token" not in request.match_info
            require(not protected or request.headers.get("Authorization") == f"Bot {TOKEN}", 401, 0)
            if wait := self._wait_for(request):
                self.refusals.append((429, 0))
                return reply({"retry_after": wait, "global": False}, 429, Via="1.1 fake")
            return await handler(request)
        except Refusal as refusal:
            status, code = refusal.args
            self.refusals.append(refusal.args)
            return reply({"code": code, "message": "Refused"}, status)

    def _wait_for(self, request):
        if request.method == "GET" or "channel" not in request.match_info:
            return 0
        if request.match_info["channel"] in self.slowed:
            return 25
        if self.throttled:
            self.throttled -= 1
            return 0.1
        (count, seconds), now = self.rate, time.monotonic()
        times = self._writes[request.method, request.match_info["channel"]]
        if len(times) >= count and times[-count] + seconds > now:
            return times[-count] + seconds - now
        times.append(now)
        return 0

    def _check(self, request, **needed):
        """Return the id of the request's channel, if the bot has these permissions there."""
        channel_id = request.match_info["channel"]
        if server := self.server_of(channel_id):
            granted = server.permissions(self.bot, server.channels[channel_id])
            require(server.has_bot and granted.view_channel, 403, 50001)
            require(Permissions(**needed) <= granted, 403, 50013)
        else:
            require(channel_id in self.messages, 404, 10003)
        return channel_id

    def _message(self, request, **needed):
        messages = self.messages[self._check(request, **needed)]
        return require(messages.get(request.match_info["id"]), 404, 10008)

    def _server(self, request):
        return next(each for each in self.servers if each.id == request.match_info["server"])

    async def _body(self, request):
        """Return a message's fields and its files, if they are within the limits."""
        files = {}
        if request.content_type == "application/json":
            body = await request.json()
        else:
            form = dict(await request.post())
            body = json.loads(form.pop("payload_json"))
            for upload in form.values():
                with upload.file:
                    files[upload.filename] = upload.file.read()
        require(limits.message_fits(body), 400, 50035)
        require(all(len(data) <= limits.FILE_BYTES for data in files.values()), 413, 40005)
        has_picture = any(name.endswith(".jpg") for name in files)
        require(not (has_picture and self.refuses_pictures), 400, 20009)
        return body, files

    def _fill(self, message, body, files):
        if "attachments" in body or files:
            message.files = files
            body["attachments"] = [self.upload(data, name) for name, data in files.items()]
        message.update({key: value for key, value in body.items() if value is not None})
        require(message.text or message.files, 400, 50006)
        return message

    def upload(self, content, name="image.png", media_type="image/png"):
        """Return an attachment."""
        file_id = payloads.snowflake()
        url = self.host(content, name=file_id)
        fields = {"filename": name, "content_type": media_type, "url": url, "proxy_url": url}
        return {"id": file_id, "size": len(content) if isinstance(content, bytes) else 1, **fields}

    async def _download(self, request):
        self.downloads.append(request.match_info["name"])
        expiry = int(request.query.get("ex", "0"), 16)
        is_signed = request.match_info["kind"] == "attachments"
        require(not is_signed or expiry > time.time() + self._seconds_ahead, 404, 0)
        require(request.path in self._files, 404, 0)
        content = self._files[request.path]
        return web.Response(body=content) if isinstance(content, bytes) else await content(request)

    async def _me(self, request):
        return reply(self.bot)

    async def _application(self, request):
        flags = ApplicationFlags(gateway_message_content_limited=self.intent_enabled)
        application = payloads.application(self.bot, self.operator, public=self.public)
        return reply(application | {"flags": flags.value})

    async def _register(self, request):
        commands = await request.json()
        require(all(map(limits.command_fits, commands)), 400, 50035)
        self._commands = {command["name"]: command for command in commands}
        fields = {"id": "1", "application_id": self.bot["id"], "description": ""}
        return reply([fields | command for command in commands])

    async def _open_dm(self, request):
        user_id = str((await request.json())["recipient_id"])
        members = [each.members[user_id] for each in self.servers if user_id in each.members]
        require(members, 404, 10013)
        self.messages.setdefault(user_id, {})
        return reply({"id": user_id, "type": payloads.DM, "recipients": [members[0]["user"]]})

    async def _leave(self, request):
        await self.kick(self._server(request))
        return web.Response(status=204)

    async def kick(self, server):
        server.has_bot = False
        await self.dispatch("GUILD_DELETE", {"id": server.id})

    def _member(self, request):
        return require(self._server(request).members.get(request.match_info["user"]), 404, 10007)

    async def _list_servers(self, request):
        return reply([{"id": each.id, "name": "A server"} for each in self.servers if each.has_bot])

    async def _describe(self, request):
        server = self._server(request).payload(self.bot)
        channels, threads, _ = map(server.pop, ("channels", "threads", "members"))
        parts = {"/channels": channels, "/threads/active": {"threads": threads, "members": []}}
        return reply(parts.get(request.match_info["part"], server))

    async def _get_member(self, request):
        return reply(self._member(request))

    async def _time_out(self, request):
        server, member = self._server(request), self._member(request)
        require(server.permissions(self.bot).moderate_members, 403, 50013)
        require(not server.permissions(member["user"]).administrator, 403, 50013)
        change = await request.json()
        require(limits.timeout_fits(change["communication_disabled_until"]), 400, 50035)
        member.update(change)
        self.timeouts.append(member["user"]["id"])
        return reply(member)

    async def _get_channel(self, request):
        if self.channel_faults:
            self.channel_faults -= 1
            raise Refusal(503, 0)
        channel_id = self._check(request)
        return reply(self.server_of(channel_id).channels[channel_id])

    async def _archived(self, request):
        parent = self._check(request, read_message_history=True)
        under = [c for c in self.server_of(parent).channels.values() if c["parent_id"] == parent]
        threads = [each for each in under if each["thread_metadata"]["archived"]]
        return reply({"threads": threads, "members": [], "has_more": False})

    async def _thread_member(self, request):
        thread, user = self._check(request), request.match_info["user"]
        require((thread, user) in self.server_of(thread).thread_members, 404, 10007)
        return reply({"id": thread, "user_id": user, "join_timestamp": payloads.ago(), "flags": 0})

    async def _history(self, request):
        if self.history_faults:
            self.history_faults -= 1
            raise Refusal(503, 0)
        messages = self.messages[self._check(request, read_message_history=True)]
        newer = sorted(key for key in messages if int(key) > int(request.query["after"]))
        return reply([messages[key] for key in reversed(newer[: int(request.query["limit"])])])

    async def _get_message(self, request):
        return reply(self._message(request, read_message_history=True))

    async def _send(self, request):
        body, files = await self._body(request)
        needed = {"embed_links": bool(body.get("embeds")), "attach_files": bool(files)}
        channel_id = self._check(request, send_messages=True, **needed)
        require(self.dms_open or self.server_of(channel_id), 403, 50007)
        if not (body["enforce_nonce"] and body["nonce"] in self.nonces):
            allowed = body["allowed_mentions"]
            assert not allowed["parse"]
            self.pings += [
                str(r) for r in allowed.get("roles", []) if f"<@&{r}>" in body["content"]
            ]
            self.nonces[body["nonce"]] = self._fill(Message(channel_id, self.bot), body, files)
            await self.publish("MESSAGE_CREATE", self.nonces[body["nonce"]])
        message = self.nonces[body["nonce"]]
        require(message["id"] in self.messages[message["channel_id"]], 404, 10008)
        await self.answering.wait()
        return reply(message)

    async def _edit(self, request):
        body, files = await self._body(request)
        message = self._message(request, attach_files=bool(files))
        require(message["author"] == self.bot, 403, 50005)
        await self.publish("MESSAGE_UPDATE", self._fill(message, body, files))
        return reply(message)

    async def _delete(self, request):
        message = self._message(request, manage_messages=True)
        self.withdraw(message)
        self.deleted[message["id"]] = request.headers.get("X-Audit-Log-Reason")
        return web.Response(status=204)

    async def _acknowledge(self, request):
        exchange, body = self._exchanges[request.match_info["token"]], await request.json()
        require(time.monotonic() < exchange.began + self.deadline, 404, 10062)
        require(not exchange.acknowledged, 400, 40060)
        if body["type"] == MODAL:
            require(limits.modal_fits(body["data"]), 400, 50035)
            exchange.answers.append(body["data"] | {"channel_id": exchange.channel["id"]})
        else:
            # Whether an answer is private is fixed here, and the bot gives no other kind.
            assert body == {"type": DEFER, "data": {"flags": EPHEMERAL}}
        exchange.acknowledged = True
        return reply({"interaction": {"id": request.match_info["id"], "type": 2}})

    async def _follow_up(self, request):
        exchange = self._exchanges[request.match_info["token"]]
        require(exchange.acknowledged, 404, 10015)
        body, files = await self._body(request)
        assert body["flags"] & EPHEMERAL and body["allowed_mentions"] == {"parse": []}
        exchange.answers.append(self._fill(Message(exchange.channel["id"], self.bot), body, files))
        return reply(exchange.answers[-1])
