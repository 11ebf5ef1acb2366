"""Show other people's text as text. In code, Discord renders no mention, link or formatting."""

from collections.abc import Sequence

from memewarden.moderation.wording import STAND_INS


def inline(text: str) -> str:
    """Return a name as one short run of code."""
    return f"`{_defuse(' '.join(text.split()), 100)}`"


def block(text: str, limit: int = 900) -> str:
    """Return a passage as a code block that fits any message or embed description."""
    return f"```\n{_defuse(text, limit)}\n```"


def person(user_id: str) -> str:
    """Name a moderator by a mention, which pings nobody."""
    return STAND_INS.get(user_id, f"<@{user_id}>")


def some(items: Sequence[str], limit: int = 12) -> str:
    """List the first few items, and count the rest."""
    shown = ", ".join(items[:limit])
    return f"{shown} and {len(items) - limit} more" if len(items) > limit else shown


def _defuse(text: str, limit: int) -> str:
    """Take out what could end the code or reorder the text around it, and clip the rest."""
    kept = "".join(char for char in text if char.isprintable() or char == "\n")
    kept = kept.replace("`", "'").strip() or "?"
    return kept if len(kept) <= limit else f"{kept[: limit - 1]}…"
