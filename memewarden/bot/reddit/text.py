"""Put other people's words in Markdown so that they cannot link, mention or format."""

import unicodedata


def plain(text: str) -> str:
    """Return the text on one line, without the characters that hide or reorder others."""
    visible = (c for c in text if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    return " ".join("".join(visible).split())


def shorten(text: str, limit: int) -> str:
    """Return at most `limit` characters, on one line."""
    text = plain(text)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def code(text: str, limit: int = 300) -> str:
    """Return the text as a code span, in which Reddit interprets nothing."""
    return f"`{shorten(text.replace('`', chr(39)), limit) or ' '}`"
