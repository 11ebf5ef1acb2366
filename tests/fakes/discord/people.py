"""What people do on Discord. Tests act through these, and read what the bot did from the Api."""

from memewarden.bot.discord import permissions
from tests.fakes.discord import limits, payloads
from tests.fakes.discord.api import Api, Exchange
from tests.fakes.discord.world import Server
from tests.fakes.waiting import eventually

COMMAND, COMPONENT, SUBMISSION = 2, 3, 5
SUBCOMMAND, ON_A_MESSAGE, LABEL, TEXT_INPUT = 1, 3, 18, 4
# The options whose values are looked up, by their type.
TABLES = {6: "users", 7: "channels", 8: "roles", 11: "attachments"}


class FakeDiscord(Api):
    def __init__(self):
        super().__init__()
        self.admin, self.author = payloads.user("admin"), payloads.user("someone")
        self.moderator, self.colleague = payloads.user("moderator"), payloads.user("colleague")
        self.answers = []  # to the latest interaction

    def sent(self, channel):
        """The bot's messages in a channel, or to a user."""
        return [
            each for each in self.messages[channel["id"]].values() if each["author"] == self.bot
        ]

    def cards(self, server):
        return self.sent(server.review)

    @property
    def notices(self):
        return self.sent(self.author)

    async def add_server(self, granted=permissions.INVITE):
        """Invite the bot to a new server, whether or not it is online."""
        self.servers.append(server := Server(self, granted))
        await self.invite(server)
        return server

    async def invite(self, server):
        server.has_bot = True
        await self.dispatch("GUILD_CREATE", server.payload(self.bot))

    async def add_channel(self, server, *kind, **fields):
        channel = server.add_channel(*kind, **fields)
        await self.dispatch("CHANNEL_CREATE", channel)
        return channel

    async def add_thread(self, parent, *kind):
        thread = payloads.thread(parent, *kind)
        self.server_of(parent["id"]).channels[thread["id"]] = thread
        await self.dispatch("THREAD_CREATE", thread)
        return thread

    async def overwrite(self, channel, user, **change):
        """Allow or deny one user some permissions in a channel, in place of any earlier change."""
        self.server_of(channel["id"]).overwrite(channel, user["id"], **change)
        await self.dispatch("CHANNEL_UPDATE", channel)

    async def post(self, channel, *files, by=None, **fields):
        """Post attachments, or bytes to upload as PNG files, and return the message."""
        files = [self.upload(file) if isinstance(file, bytes) else file for file in files]
        message = payloads.Message(channel["id"], by or self.author, attachments=files, **fields)
        await self.publish("MESSAGE_CREATE", message)
        return message

    async def update(self, message, **fields):
        """Change a message, as an edit, a pin or a late embed does."""
        message.update(fields)
        await self.publish("MESSAGE_UPDATE", message)

    def embed(self, content, kind="image", part="thumbnail"):
        """Return the embed of a link, whose picture only Discord's proxy is to be asked for."""
        media = {"url": f"{self.url}/elsewhere.png", "proxy_url": self.host(content, "external")}
        return {"type": kind, "url": media["url"], part: media}

    async def setup(self, server, *, policy=None, **options):
        if policy is not None:
            options["policy"] = self.upload(policy, "policy.yaml", "text/plain")
        return await self.command(server, "setup", **{"channel": server.review} | options)

    async def command(self, server, name, /, *, by=None, **options):
        """Run a slash command, by default as the admin, and return the bot's first answer."""
        top, *sub = name.split()
        spec = self._commands[top]
        if sub:
            [spec] = [each for each in spec["options"] if [each["name"]] == sub]
        kinds = {each["name"]: each["type"] for each in spec.get("options", [])}
        given, resolved = [], {}
        for option, value in options.items():
            if table := TABLES.get(kinds[option]):
                resolved.setdefault(table, {})[value["id"]] = {"permissions": "0"} | value
            given.append(
                {"name": option, "type": kinds[option], "value": value["id"] if table else value}
            )
        if sub:
            given = [{"name": sub[0], "type": SUBCOMMAND, "options": given}]
        data = {"id": "1", "name": top, "type": 1, "options": given, "resolved": resolved}
        return await self._interact(COMMAND, server.general["id"], by or self.admin, data)

    async def use(self, name, message, *, by=None):
        """Run a message command, by default as a moderator."""
        assert self._commands[name]["type"] == ON_A_MESSAGE
        data = {"id": "1", "name": name, "type": ON_A_MESSAGE, "target_id": message["id"]}
        data["resolved"] = {"messages": {message["id"]: message}}
        return await self._interact(COMMAND, message["channel_id"], by or self.moderator, data)

    def click(self, message, label, *values, by=None):
        """Use a control as the message shows it now, by default as a moderator."""
        control = message.controls[label]
        data = {"custom_id": control["custom_id"], "component_type": control["type"]}
        if label == "menu":
            data["values"] = list(values)
        return self._interact(COMPONENT, message["channel_id"], by or self.moderator, data, message)

    async def submit(self, modal, text, *, by):
        [label] = modal["components"]
        box = {"type": TEXT_INPUT, "custom_id": label["component"]["custom_id"], "value": text}
        data = {"custom_id": modal["custom_id"], "components": [{"type": LABEL, "component": box}]}
        return await self._interact(SUBMISSION, modal["channel_id"], by, data)

    async def _interact(self, kind, channel_id, user, data, message=None):
        if server := self.server_of(channel_id):
            channel = server.channels[channel_id]
            granted = {"permissions": str(server.permissions(user, channel).value)}
            where = {"guild_id": server.id, "member": server.members[user["id"]] | granted}
        else:
            channel = {"id": channel_id, "type": payloads.DM, "recipients": [user]}
            where = {"user": user}
        token = payloads.snowflake()
        exchange = self._exchanges[token] = Exchange(channel)
        self.answers = exchange.answers
        interaction = {
            "id": payloads.snowflake(),
            "application_id": self.bot["id"],
            "type": kind,
            "token": token,
            "version": 1,
            "channel": channel,
            "attachment_size_limit": limits.FILE_BYTES,
            "data": data,
        }
        await self.dispatch(
            "INTERACTION_CREATE", interaction | where | ({"message": message} if message else {})
        )
        return (await eventually(lambda: exchange.answers))[0]
