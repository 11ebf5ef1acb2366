"""The sizes that Discord allows, as its API reference gives them."""

from datetime import UTC, datetime, timedelta

FILE_BYTES = 10 * 2**20
# 28 days, by a clock that is a little behind the bot's.
LONGEST_TIMEOUT = timedelta(days=28, seconds=-5)


def fits(text, limit):
    return len((text or "").encode("utf-16-le")) // 2 <= limit


def message_fits(body):
    embeds, rows = body.get("embeds") or [], body.get("components") or []
    texts = [pair for embed in embeds for pair in _texts(embed)]
    fields = [embed.get("fields", []) for embed in embeds]
    controls = [control for row in rows for control in row["components"]]
    ids = [control["custom_id"] for control in controls]
    return (
        fits(body.get("content"), 2000)
        and fits(body.get("nonce"), 25)
        and len(embeds) <= 10
        and all(fits(text, limit) for text, limit in texts)
        and fits("".join(text for text, _ in texts), 6000)
        and all(len(each) <= 25 and all(field["value"] for field in each) for each in fields)
        and len(rows) <= 5
        and all(1 <= len(row["components"]) <= 5 for row in rows)
        and len(set(ids)) == len(ids)
        and all(map(_control_fits, controls))
    )


def timeout_fits(end):
    return not end or datetime.fromisoformat(end) <= datetime.now(UTC) + LONGEST_TIMEOUT


def modal_fits(modal):
    boxes = [label["component"] for label in modal["components"]]
    return (
        fits(modal["title"], 45)
        and fits(modal["custom_id"], 100)
        and all(fits(label["label"], 45) for label in modal["components"])
        and all(fits(box.get("value"), min(box.get("max_length", 4000), 4000)) for box in boxes)
    )


def command_fits(command):
    options = command.get("options", [])
    required = [option.get("required", False) for option in options]
    return (
        fits(command["name"], 32)
        and fits(command.get("description"), 100)
        and required == sorted(required, reverse=True)
        and all(map(command_fits, options))
    )


def _texts(embed):
    yield embed.get("title", ""), 256
    yield embed.get("description", ""), 4096
    yield embed.get("footer", {}).get("text", ""), 2048
    for field in embed.get("fields", []):
        yield from [(field["name"], 256), (field["value"], 1024)]


def _control_fits(control):
    return (
        fits(control["custom_id"], 100)
        and fits(control.get("label"), 80)
        and len(control.get("options", [])) <= 25
        and control.get("max_values", 1) <= 25
    )
