"""The shapes of Reddit's replies, with the fields that the bot or PRAW reads."""

import itertools
from datetime import UTC, datetime

_numbers = itertools.count(36**5)


def new_id():
    number, digits = next(_numbers), ""
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return digits


def listing(children, after=None):
    data = {"after": after, "before": None, "modhash": None, "children": children}
    return {"kind": "Listing", "data": data}


# What only a moderator who may manage posts is shown. Anyone else gets null or nothing.
MODERATORS_VIEW = {
    "approved": False,
    "approved_by": None,
    "approved_at_utc": None,
    "banned_by": None,
    "removed": False,
    "mod_note": None,
    "mod_reason_title": None,
    "mod_reports": [],
}


def thing(kind, subreddit, author, time, **fields):
    id = new_id()
    place = f"{id}/a_title" if kind == "t3" else f"{new_id()}/a_title/{id}"
    common = {
        "id": id,
        "name": f"{kind}_{id}",
        "subreddit": subreddit,
        "author": author,
        "created_utc": float(int(time)),
        "edited": False,
        "locked": False,
        "permalink": f"/r/{subreddit}/comments/{place}/",
    }
    if kind == "t3":
        own = {"title": "A title", "selftext": "", "is_self": True, "link_flair_text": None}
        own |= {"url": f"https://www.reddit.com{common['permalink']}", "removed_by_category": None}
    else:
        own = {"body": "A comment"}
    return common | own | MODERATORS_VIEW | fields


def still(id, url):
    sizes = {"p": [{"y": 108, "x": 108, "u": f"{url}&small"}], "s": {"y": 640, "x": 640, "u": url}}
    return {"status": "valid", "e": "Image", "m": "image/png", "id": id} | sizes


def animation(id, url):
    sizes = {"p": [], "s": {"y": 640, "x": 640, "gif": url, "mp4": f"{url}&format=mp4"}}
    return {"status": "valid", "e": "AnimatedImage", "m": "image/gif", "id": id} | sizes


def preview(url, animated=None):
    def sizes(url):
        return {"source": {"url": url, "width": 640, "height": 640}, "resolutions": []}

    variants = {"gif": sizes(animated)} if animated else {}
    return {"images": [sizes(url) | {"variants": variants, "id": new_id()}], "enabled": False}


def gallery(media):
    return {
        "is_self": False,
        "is_gallery": True,
        "url": f"https://www.reddit.com/gallery/{new_id()}",
        "gallery_data": {"items": [{"media_id": id, "id": n} for n, id in enumerate(media)]},
        # Reddit keeps no order here.
        "media_metadata": dict(reversed(media.items())),
    }


def log_entry(subreddit, mod, action, time, target=None, details=None, description=None):
    return {
        "id": f"ModAction_{new_id()}",
        "subreddit": subreddit,
        "mod": mod,
        "action": action,
        "created_utc": float(int(time)),
        "details": details,
        "description": description,
        "target_fullname": target and target["name"],
        "target_author": target["author"] if target else "",
    }


def wiki_page(text, editor):
    return {
        "content_md": text,
        "may_revise": True,
        "revision_by": {"kind": "t2", "data": {"name": editor}},
        "revision_id": new_id(),
    }


def person(name, is_mod):
    flags = dict.fromkeys(("isAdmin", "isOp", "isParticipant", "isHidden", "isDeleted"), False)
    return {"name": name, "id": 1, "isMod": is_mod} | flags


def message(author, body, time, internal):
    date = datetime.fromtimestamp(time, UTC).isoformat()
    return {
        "id": new_id(),
        "author": author,
        "bodyMarkdown": body,
        "date": date,
        "isInternal": internal,
    }


def conversation(mail, messages):
    return {
        "id": mail.id,
        "subject": mail.subject,
        "owner": {"displayName": mail.subreddit.name, "type": "subreddit", "id": "t5_1"},
        "participant": person(mail.participant, False) if mail.participant else {},
        "authors": [each["author"] for each in mail.messages],
        "isInternal": not mail.participant,
        "state": 0,
        "numMessages": len(mail.messages),
        "lastUpdated": mail.messages[-1]["date"],
        "objIds": [{"id": each["id"], "key": "messages"} for each in messages],
    }
