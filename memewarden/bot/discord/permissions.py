"""What the bot needs to be allowed, under the names that Discord shows to admins."""

from discord import Permissions

REVIEW = Permissions(
    view_channel=True,
    send_messages=True,
    embed_links=True,
    attach_files=True,
    read_message_history=True,
)
SCAN = Permissions(view_channel=True, read_message_history=True, manage_messages=True)
INVITE = REVIEW | SCAN


def names(permissions: Permissions) -> str:
    """List permissions as Discord's settings name them."""
    flags = (flag for flag, granted in permissions if granted)
    shown = (flag.replace("read_messages", "view_channel") for flag in flags)
    return ", ".join(flag.replace("_", " ").title() for flag in shown)
