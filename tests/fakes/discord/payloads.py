"""The objects of Discord's API, with the fields that Discord always sends."""

import itertools
from datetime import UTC, datetime, timedelta

from discord.utils import snowflake_time, time_snowflake

TEXT, DM, VOICE, CATEGORY, THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 4, 11, 12, 15
LONG_AGO = timedelta(days=1000)

_increments = itertools.count()


def ago(age=timedelta()):
    return (datetime.now(UTC) - age).isoformat()


def snowflake(age=timedelta()):
    return str(time_snowflake(datetime.now(UTC) - age) + next(_increments))


def user(name, age=LONG_AGO, **fields):
    return {"id": snowflake(age), "username": name, "discriminator": "0", "avatar": None, **fields}


def member(user, roles=(), age=LONG_AGO):
    return {"user": user, "roles": list(roles), "joined_at": ago(age), "flags": 0}


def role(permissions, role_id=None):
    fields = {"name": "role", "position": 0, "mentionable": False}
    return {"id": role_id or snowflake(), "permissions": str(permissions.value), **fields}


def application(bot, owner, *, public):
    return {
        "id": bot["id"],
        "name": bot["username"],
        "description": "",
        "icon": None,
        "bot_public": public,
        "bot_require_code_grant": False,
        "owner": owner,
        "verify_key": "",
        "flags": 0,
    }


def channel(guild_id, kind=TEXT, parent_id=None, **fields):
    return {
        "id": snowflake(),
        "guild_id": guild_id,
        "name": "channel",
        "type": kind,
        "parent_id": parent_id,
        "position": 0,
        "permission_overwrites": [],
        "bitrate": 64000,
        "user_limit": 0,
        **fields,
    }


def thread(parent, kind=THREAD):
    return channel(parent["guild_id"], kind, parent["id"]) | {
        "owner_id": snowflake(),
        "message_count": 0,
        "member_count": 1,
        "thread_metadata": {
            "archived": False,
            "auto_archive_duration": 60,
            "archive_timestamp": ago(),
        },
    }


class Message(dict):
    """A message's payload, with the files that the bot uploaded beside it."""

    def __init__(self, channel_id, author, age=timedelta(), **fields):
        message_id = snowflake(age)
        super().__init__(
            id=message_id,
            channel_id=channel_id,
            author=author,
            type=0,
            content="",
            timestamp=snowflake_time(int(message_id)).isoformat(),
            edited_timestamp=None,
            tts=False,
            pinned=False,
            mention_everyone=False,
            mentions=[],
            mention_roles=[],
            attachments=[],
            embeds=[],
            components=[],
        )
        self.update(fields)
        self.files = {}

    @property
    def text(self):
        """Every word that a reader sees."""
        lines = [self["content"] or ""]
        for embed in self["embeds"]:
            lines += [embed.get("title", ""), embed.get("description", "")]
            lines += [f"{field['name']}: {field['value']}" for field in embed.get("fields", [])]
        return "\n".join(filter(None, lines))

    @property
    def controls(self):
        """Each button by its label, and any menu as "menu"."""
        rows = self["components"]
        return {each.get("label", "menu"): each for row in rows for each in row["components"]}

    @property
    def link(self):
        return f"https://discord.com/channels/{self['guild_id']}/{self['channel_id']}/{self['id']}"
