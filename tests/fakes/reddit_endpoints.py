"""The fake Reddit's endpoints, each with the scope, permission and limits of the real one."""

import json
from http import HTTPStatus
from itertools import islice

from aiohttp import web

from tests.fakes import reddit_payloads as payloads
from tests.fakes.reddit_site import BOT

# A listing goes back no further, however it is paged.
DEEPEST = 1000


def failure(status, **details):
    body = {"message": HTTPStatus(status).phrase} | (details or {"error": status})
    return web.json_response(body, status=status)


def errors(*codes):
    listed = [[code, "an explanation", None] for code in codes]
    return web.json_response({"json": {"errors": listed}})


def too_long(field):
    return failure(400, fields=[field], explanation="this is too long", reason="TOO_LONG")


def page(request, items, key, most=100):
    """Return the part that was asked for, and the name that leads on."""
    items, start = list(islice(items, DEEPEST)), 0
    if after := request.query.get("after"):
        start = next((n + 1 for n, item in enumerate(items) if key(item) == after), len(items))
    end = start + min(int(request.query.get("limit", 25)), most)
    return items[start:end], key(items[end - 1]) if end < len(items) else None


class Endpoints:
    def __init__(self, site):
        self.site = site

    def register(self, router):
        """Add the routes, and return the scope that each handler needs."""
        removal_message = "/api/v1/modactions/removal_{kind:link|comment}_message"
        routes = [
            ("GET", "/api/v1/me", "identity", self.me),
            ("GET", "/subreddits/mine/moderator/", "mysubreddits", self.moderated),
            ("POST", "/r/{names}/api/accept_moderator_invite", "modself", self.accept),
            ("GET", "/r/{names}/about/moderators/", "read", self.moderators),
            ("GET", "/r/{names}/{listing:new|comments/}", "read", self.public),
            ("GET", "/r/{names}/about/{listing:modqueue|edited}/", "read", self.queue),
            ("GET", "/r/{names}/about/log/", "modlog", self.log),
            ("GET", "/r/{names}/s/{share}", "read", self.share),
            ("GET", "/api/info/", "read", self.info),
            ("POST", "/api/report/", "report", self.report),
            ("POST", "/api/remove/", "modposts", self.remove),
            ("POST", "/api/approve/", "modposts", self.approve),
            ("POST", "/api/lock/", "modposts", self.lock),
            ("POST", "/r/{names}/api/flair/", "modflair", self.flair),
            ("POST", "/api/v1/modactions/removal_reasons", "modposts", self.removal_reason),
            ("POST", removal_message, "modposts", self.removal_message),
            ("GET", "/r/{names}/wiki/{page}", "wikiread", self.wiki),
            ("POST", "/r/{names}/api/wiki/edit", "wikiedit", self.edit_wiki),
            ("POST", "/r/{names}/wiki/settings/{page}", "modwiki", self.wiki_settings),
            ("GET", "/api/mod/conversations/", "modmail", self.conversations),
            ("POST", "/api/mod/conversations/", "modmail", self.start_conversation),
            ("GET", "/api/mod/conversations/{id}", "modmail", self.conversation),
            ("POST", "/api/mod/conversations/{id}", "modmail", self.reply),
            ("POST", "/api/compose/", "privatemessages", self.compose),
        ]
        for method, path, _, handler in routes:
            router.add_route(method, path, handler)
        return {handler: scope for *_, scope, handler in routes}

    def named(self, request):
        return [self.site.subreddit(name) for name in request.match_info["names"].split("+")]

    def need(self, permission, *subreddits):
        """One subreddit that refuses spoils a combined request."""
        if not all(subreddit.lets_bot(permission) for subreddit in subreddits):
            raise web.HTTPForbidden
        return subreddits[0]

    def home(self, thing):
        return self.site.subreddit(thing["subreddit"])

    def managed(self, name, permission="posts"):
        self.need(permission, self.home(self.site.things[name]))
        return self.site.things[name]

    def things(self, things, after=None):
        def shown(thing):
            hidden = {} if self.home(thing).lets_bot("posts") else payloads.MODERATORS_VIEW
            return {"kind": thing["name"][:2], "data": thing | hidden}

        return web.json_response(payloads.listing(list(map(shown, things)), after))

    def newest(self, request, things, wanted):
        names = {subreddit.name for subreddit in self.named(request)}
        found = (
            thing
            for thing in reversed(things)
            if thing["subreddit"] in names and thing["author"] != "[deleted]" and wanted(thing)
        )
        return self.things(*page(request, found, lambda thing: thing["name"]))

    def by_age(self):
        return sorted(self.site.things.values(), key=lambda thing: thing["created_utc"])

    async def me(self, request):
        return web.json_response({"name": BOT, "id": "b07"})

    async def moderated(self, request):
        seats = (
            {"display_name": each.name, "mod_permissions": each.moderators[BOT]}
            for each in self.site.subreddits.values()
            if BOT in each.moderators
        )
        seats, after = page(request, seats, lambda seat: seat["display_name"])
        children = [{"kind": "t5", "data": seat} for seat in seats]
        return web.json_response(payloads.listing(children, after))

    async def accept(self, request):
        [subreddit] = self.named(request)
        if subreddit.invitation is None:
            return errors("NO_INVITE_FOUND")
        subreddit.moderators[BOT], subreddit.invitation = subreddit.invitation, None
        self.site.record(subreddit.name, BOT, "acceptmoderatorinvite")
        return errors()

    async def moderators(self, request):
        children = [
            {"name": name, "mod_permissions": permissions, "id": "t2_1", "date": 0.0}
            for name, permissions in self.named(request)[0].moderators.items()
            if request.query.get("user", name).lower() == name.lower()
        ]
        return web.json_response({"kind": "UserList", "data": {"children": children}})

    async def public(self, request):
        if not all(subreddit.visible for subreddit in self.named(request)):
            return failure(403, reason="private", error=403)
        kind = "t3" if request.match_info["listing"] == "new" else "t1"
        return self.newest(
            request,
            self.by_age(),
            lambda thing: thing["name"][:2] == kind and not thing["banned_by"],
        )

    async def queue(self, request):
        self.need("posts", *self.named(request))
        if request.match_info["listing"] == "edited":
            return self.newest(request, self.site.edited.values(), bool)
        return self.newest(
            request,
            self.by_age(),
            lambda thing: (thing["banned_by"] or thing["mod_reports"]) and not thing["removed"],
        )

    async def log(self, request):
        if not all(subreddit.lets_bot() for subreddit in self.named(request)):
            return failure(404)
        names = {subreddit.name for subreddit in self.named(request)}
        entries = (entry for entry in reversed(self.site.log) if entry["subreddit"] in names)
        entries, after = page(request, entries, lambda entry: entry["id"], most=500)
        children = [{"kind": "modaction", "data": entry} for entry in entries]
        return web.json_response(payloads.listing(children, after))

    async def share(self, request):
        if thing := self.site.shares.get(request.match_info["share"]):
            location = f"https://www.reddit.com{thing['permalink']}?share_id=1"
            return web.Response(status=301, headers={"Location": location})
        return failure(404)

    async def info(self, request):
        names = request.query["id"].split(",")
        assert len(names) <= 100
        found = (self.site.things[name] for name in names if name in self.site.things)
        return self.things(thing for thing in found if self.home(thing).visible)

    async def report(self, request):
        form = await request.post()
        if len(form["reason"]) > 100:
            return errors("TOO_LONG")
        thing = self.site.things[form["id"]]
        # An account's second report is dropped, and one on a removed post is dealt with at once.
        if all(
            by != BOT for _, by in thing["mod_reports"] + thing.get("mod_reports_dismissed", [])
        ):
            kept = "mod_reports_dismissed" if thing["removed"] else "mod_reports"
            thing[kept] = [*thing.get(kept, []), [form["reason"], BOT]]
        self.site.reports.append((thing["name"], form["reason"]))
        return errors()

    async def remove(self, request):
        form = await request.post()
        verb = "remove" if form.get("spam") == "False" else "spam"
        self.site.remove(self.managed(form["id"]), BOT, verb=verb)
        return web.json_response({})

    async def approve(self, request):
        self.site.approve(self.managed((await request.post())["id"]), BOT)
        return web.json_response({})

    async def lock(self, request):
        self.managed((await request.post())["id"])["locked"] = True
        return web.json_response({})

    async def flair(self, request):
        form = await request.post()
        if not form["link"].startswith("t3_"):
            return errors("BAD_FLAIR_TARGET")
        self.managed(form["link"], "flair")["link_flair_text"] = form["text"][:64]
        return errors()

    async def removal_reason(self, request):
        form = json.loads((await request.post())["json"])
        if len(form["mod_note"]) > 100:
            return too_long("mod_note")
        self.site.give_reason(self.managed(form["item_ids"][0]), BOT, note=form["mod_note"])
        return web.Response()

    async def removal_message(self, request):
        form = json.loads((await request.post())["json"])
        thing = self.managed(form["item_id"][0])
        kind = "t3" if request.match_info["kind"] == "link" else "t1"
        if len(form["title"]) > 50:
            return too_long("title")
        if not (thing["removed"] and thing["name"].startswith(kind)):
            return failure(400, fields=["item_id"], explanation="invalid", reason="INVALID_ID")
        assert form["type"] == "private"
        name = thing["subreddit"]
        self.site.send_mail(name, form["title"], form["message"], BOT, to=thing["author"])
        return web.json_response({})

    async def wiki(self, request):
        subreddit = self.need("wiki", *self.named(request))
        if subreddit.wiki_disabled:
            return failure(403, reason="WIKI_DISABLED")
        if found := subreddit.wiki.get(request.match_info["page"]):
            return web.json_response({"kind": "wikipage", "data": found})
        return failure(404, reason="PAGE_NOT_FOUND")

    async def edit_wiki(self, request):
        subreddit, form = self.need("wiki", *self.named(request)), await request.post()
        self.site.edit_wiki(subreddit.name, form["content"], BOT, page=form["page"])
        return web.json_response({})

    async def wiki_settings(self, request):
        subreddit, form = self.need("wiki", *self.named(request)), await request.post()
        level = subreddit.wiki_levels[request.match_info["page"]] = int(form["permlevel"])
        data = {"permlevel": level, "editors": [], "listed": form["listed"] == "True"}
        return web.json_response({"kind": "wikipagesettings", "data": data})

    async def conversations(self, request):
        subreddits = [self.site.subreddit(name) for name in request.query["entity"].split(",")]
        self.need("mail", *subreddits)
        # "all" leaves out mod discussions, and nothing here is ever archived.
        internal = {"mod": True, "all": False, "archived": None}[request.query.get("state", "all")]
        found = (
            mail
            for mail in reversed(self.site.mail.values())
            if mail.subreddit in subreddits and (not mail.participant) == internal
        )
        found, _ = page(request, found, lambda mail: mail.id)
        latest = {mail.id: payloads.conversation(mail, mail.messages[-1:]) for mail in found}
        messages = {mail.messages[-1]["id"]: mail.messages[-1] for mail in found}
        reply = {"conversations": latest, "messages": messages, "conversationIds": list(latest)}
        return web.json_response(reply)

    def whole(self, mail, status=200):
        reply = {
            "conversation": payloads.conversation(mail, mail.messages),
            "messages": {message["id"]: message for message in mail.messages},
            "modActions": {},
        }
        return web.json_response(reply, status=status)

    def opened(self, request):
        mail = self.site.mail[request.match_info["id"]]
        self.need("mail", mail.subreddit)
        return mail

    async def conversation(self, request):
        return self.whole(self.opened(request))

    async def start_conversation(self, request):
        form = await request.post()
        name = self.need("mail", self.site.subreddit(form["srName"])).name
        if len(form["subject"]) > 100:
            return too_long("subject")
        mail = self.site.send_mail(name, form["subject"], form["body"], BOT, to=form.get("to"))
        return self.whole(mail, 201)

    async def reply(self, request):
        mail, form = self.opened(request), await request.post()
        if len(form["body"]) > 10_000:
            return too_long("body")
        self.site.reply(mail, form["body"], BOT, internal=form["isInternal"] == "True")
        return self.whole(mail, 201)

    async def compose(self, request):
        form = await request.post()
        if form["to"].startswith("#"):
            self.site.send_mail(form["to"][1:], form["subject"], form["text"], BOT)
        else:
            self.site.direct_messages.append((form["to"], form["text"]))
        return errors()
