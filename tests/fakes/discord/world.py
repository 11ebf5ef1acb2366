"""A server's channels, roles and members, and the permissions that follow from them."""

from discord import Permissions

from tests.fakes.discord import payloads

EVERYONE = Permissions(view_channel=True, send_messages=True, read_message_history=True)
VIEW, NOTHING = Permissions(view_channel=True), Permissions.none()
ROLE, MEMBER = 0, 1


class Server:
    """A public channel in a category, a private review channel, and a role of each kind."""

    def __init__(self, people, granted):
        self.id = payloads.snowflake()
        self.has_bot = True
        self.roles, self.channels, self.members, self.thread_members = {}, {}, {}, set()
        self.add_role(EVERYONE, self.id)
        self.role, self.bot_role = self.add_role(NOTHING), self.add_role(granted)
        self.moderators = self.add_role(Permissions(manage_messages=True))
        self.join(people.bot, [self.bot_role])
        self.join(people.admin, [self.add_role(Permissions(manage_guild=True))])
        self.join(people.moderator, [self.moderators])
        self.join(people.colleague, [self.moderators])
        self.join(people.author)
        self.category = self.add_channel(payloads.CATEGORY)
        self.general = self.add_channel(parent_id=self.category["id"])
        self.review = self.add_channel(only=[self.bot_role, self.moderators])

    def add_role(self, permissions, role_id=None):
        role = payloads.role(permissions, role_id)
        self.roles[role["id"]] = role
        return role["id"]

    def join(self, user, roles=(), **fields):
        self.members[user["id"]] = payloads.member(user, roles, **fields)
        return user

    def add_channel(self, kind=payloads.TEXT, *, only=None, **fields):
        """Add a channel, which is private if `only` lists the roles that can see it."""
        channel = payloads.channel(self.id, kind, **fields)
        self.channels[channel["id"]] = channel
        if only is not None:
            self.overwrite(channel, self.id, deny=VIEW)
            for role in only:
                self.overwrite(channel, role, allow=VIEW)
        return channel

    def overwrite(self, channel, target, *, allow=NOTHING, deny=NOTHING):
        kind = ROLE if target in self.roles else MEMBER
        rule = {"id": target, "type": kind, "allow": str(allow.value), "deny": str(deny.value)}
        others = [each for each in channel["permission_overwrites"] if each["id"] != target]
        channel["permission_overwrites"] = [*others, rule]

    def permissions(self, user, channel=None):
        """Apply the roles, then a channel's overwrites: everyone's, the roles', the member's."""
        roles, value = self.members[user["id"]]["roles"], 0
        for role in (self.id, *roles):
            value |= int(self.roles[role]["permissions"])
        if Permissions(value).administrator:
            return Permissions.all()
        if channel and "thread_metadata" in channel:
            channel = self.channels[channel["parent_id"]]
        for targets in ([self.id], roles, [user["id"]]) if channel else ():
            rules = [each for each in channel["permission_overwrites"] if each["id"] in targets]
            for rule in rules:
                value &= ~int(rule["deny"])
            for rule in rules:
                value |= int(rule["allow"])
        return Permissions(value if Permissions(value).view_channel else 0)

    def payload(self, bot):
        threads = [each for each in self.channels.values() if "thread_metadata" in each]
        return {
            "id": self.id,
            "name": "A **server**",
            "owner_id": "1",
            "system_channel_id": self.general["id"],
            "roles": list(self.roles.values()),
            "channels": [each for each in self.channels.values() if each not in threads],
            "threads": [each for each in threads if not each["thread_metadata"]["archived"]],
            "members": [self.members[bot["id"]]],
        }
