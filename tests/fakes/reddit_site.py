"""What the fake Reddit holds, and what its users and moderators do to it."""

from dataclasses import dataclass, field

from tests.fakes import reddit_payloads as payloads

BOT, MODERATOR, AUTHOR, AUTOMODERATOR = "Warden_Bot", "A_Moderator", "An_Author", "AutoModerator"


@dataclass
class Subreddit:
    name: str
    moderators: dict = field(default_factory=lambda: {MODERATOR: ["all"]})
    invitation: list | None = None
    private: bool = False
    banned: bool = False
    wiki_disabled: bool = False
    wiki: dict = field(default_factory=dict)
    wiki_levels: dict = field(default_factory=dict)

    @property
    def visible(self):
        return not self.banned and (not self.private or BOT in self.moderators)

    def lets_bot(self, permission=None):
        held = self.moderators.get(BOT)
        if held is None or self.banned:
            return False
        return permission is None or not {"all", permission}.isdisjoint(held)


@dataclass
class Mail:
    subreddit: Subreddit
    subject: str
    participant: str | None
    id: str = field(default_factory=payloads.new_id)
    messages: list = field(default_factory=list)

    @property
    def body(self):
        return self.messages[-1]["bodyMarkdown"]


class Site:
    """Each list and dict is oldest first."""

    url = None

    def __init__(self, clock):
        self.clock = clock
        self.subreddits, self.things, self.edited, self.files, self.mail = {}, {}, {}, {}, {}
        self.log, self.reports, self.shares = [], [], {}
        self.direct_messages = []

    def subreddit(self, name):
        return self.subreddits.setdefault(name.lower(), Subreddit(name))

    def invite(self, name, permissions=("all",)):
        self.subreddit(name).invitation = list(permissions)

    def host(self, content):
        """Return the signed address of a new file."""
        name = f"{payloads.new_id()}.png"
        self.files[name] = content
        return f"{self.url}/media/{name}?width=640&s=signature"

    def uploads(self, *contents):
        """Return media_metadata. None stands for an upload that is still being processed."""
        ids = [payloads.new_id() for _ in contents]
        return {
            id: payloads.still(id, self.host(content)) if content else {"status": "unprocessed"}
            for id, content in zip(ids, contents, strict=True)
        }

    def submit(self, subreddit, *, kind="t3", author=AUTHOR, age=0, **fields):
        name = self.subreddit(subreddit).name
        thing = payloads.thing(kind, name, author, self.clock.time() - age, **fields)
        self.things[thing["name"]] = thing
        return thing

    def post_image(self, subreddit, content, **fields):
        return self.submit(subreddit, is_self=False, url=self.host(content), **fields)

    def post_gallery(self, subreddit, *contents, **fields):
        return self.submit(subreddit, **payloads.gallery(self.uploads(*contents)), **fields)

    def comment(self, subreddit, *contents, **fields):
        media = {"media_metadata": self.uploads(*contents)} if contents else {}
        return self.submit(subreddit, kind="t1", **media, **fields)

    def edit(self, thing, *contents):
        """Edit a text post or a comment, adding these images. An early edit is not marked."""
        if contents:
            thing["media_metadata"] = thing.get("media_metadata", {}) | self.uploads(*contents)
        if self.clock.time() - thing["created_utc"] <= 180:
            return
        thing["edited"] = float(int(self.clock.time()))
        self.edited.pop(thing["name"], None)
        self.edited[thing["name"]] = thing

    def delete(self, thing):
        thing |= {"author": "[deleted]", "media_metadata": None}
        if thing["name"].startswith("t3"):
            thing |= {"selftext": "[deleted]", "removed_by_category": "deleted"}
        else:
            thing["body"] = "[deleted]"

    def record(self, subreddit, mod, action, target=None, **notes):
        entry = payloads.log_entry(subreddit, mod, action, self.clock.time(), target, **notes)
        self.log.append(entry)

    def _moderate(self, thing, by, verb):
        kind = "link" if thing["name"].startswith("t3") else "comment"
        self.record(thing["subreddit"], by, f"{verb}{kind}", thing)

    def approve(self, thing, by=MODERATOR):
        dismissed = thing.get("mod_reports_dismissed", []) + thing["mod_reports"]
        thing |= {"approved": True, "approved_by": by, "approved_at_utc": int(self.clock.time())}
        thing |= {"banned_by": None, "removed": False}
        thing |= {"mod_reports": [], "mod_reports_dismissed": dismissed}
        self._moderate(thing, by, "approve")

    def remove(self, thing, by=MODERATOR, *, reason=None, verb="remove"):
        thing |= {"approved": False, "approved_by": None, "approved_at_utc": None}
        thing |= {"banned_by": by, "removed": True}
        self._moderate(thing, by, verb)
        if reason:
            self.give_reason(thing, by, reason)

    def give_reason(self, thing, by, title=None, note=None):
        thing |= {"mod_reason_title": title, "mod_note": note}
        self.record(thing["subreddit"], by, "addremovalreason", thing, description=title)

    def hold(self, thing):
        """Filter it, as AutoModerator does: it is in the mod queue and nowhere else."""
        thing["banned_by"] = AUTOMODERATOR
        self._moderate(thing, AUTOMODERATOR, "remove")
        return thing

    def reports_on(self, thing):
        """Every report that the bot sent, repeats included."""
        return [reason for name, reason in self.reports if name == thing["name"]]

    def edit_wiki(self, name, text, by=MODERATOR, *, page="memewarden", logged=True):
        subreddit = self.subreddit(name)
        subreddit.wiki[page] = payloads.wiki_page(text, by)
        if logged and by in subreddit.moderators:
            self.record(subreddit.name, by, "wikirevise", details=f"Page {page} edited")

    def send_mail(self, name, subject, body, by=MODERATOR, *, to=None):
        """Start a conversation. One that a moderator sends to nobody is a mod discussion."""
        subreddit = self.subreddit(name)
        mail = Mail(subreddit, subject, to if by in subreddit.moderators else by)
        self.reply(mail, body, by)
        return mail

    def reply(self, mail, body, by=MODERATOR, *, internal=False):
        author = payloads.person(by, by in mail.subreddit.moderators)
        internal = internal or not mail.participant
        mail.messages.append(payloads.message(author, body, self.clock.time(), internal))
        self.mail.pop(mail.id, None)
        self.mail[mail.id] = mail

    def mail_from_bot(self, about="", *, to=None):
        """The conversations that the bot began, with the moderators or with this user."""
        return [
            mail
            for mail in self.mail.values()
            if mail.messages[0]["author"]["name"] == BOT
            and mail.participant == to
            and about in mail.subject
        ]
