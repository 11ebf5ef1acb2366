"""Answer a moderator who sends `explain` and a link, or `console`, by modmail."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import prawcore
from praw.endpoints import API_PATH

from memewarden.bot.explainer import Explainer, Finding
from memewarden.bot.media import Downloader
from memewarden.bot.reddit import posts
from memewarden.bot.reddit.client import Client, Declined
from memewarden.bot.reddit.console import RedditDesk
from memewarden.bot.reddit.memory import Memory
from memewarden.bot.reddit.payloads import Conversation, Message, Thing
from memewarden.bot.reddit.roster import Roster
from memewarden.bot.reddit.text import code
from memewarden.errors import QueueUnavailable, Refused
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.decision import decide, gravest

log = logging.getLogger(__name__)

STALE_SECONDS = 86_400
USAGE = "Send `explain` and a link to a post or a comment in this subreddit."

# The word alone, or with a link: a sentence that starts with it is moderators' own talk.
_REQUEST = re.compile(r"\W*explain\W*$|\W*explain\b.*(reddit\.com|redd\.it)/", re.I | re.DOTALL)
_CONSOLE = re.compile(r"\W*console\W*$", re.I)
_PERMALINK = re.compile(
    r"(?:/comments/|/gallery/|(?<![\w.-])redd\.it/)([a-z0-9]+)(?:/[^/\s()?#\]]*/([a-z0-9]+))?", re.I
)
_SHARE_LINK = re.compile(r"reddit\.com/(r/\w+/s/\w+)", re.ASCII)


def fullname(link: str) -> str | None:
    """Return the name of the post or the comment that a link leads to."""
    found = _PERMALINK.search(link)
    if not found:
        return None
    return f"t1_{found[2]}".lower() if found[2] else f"t3_{found[1]}".lower()


def describe(finding: Finding, image_name: str) -> str:
    """Return the whole explanation as Markdown."""
    outcome, explanation = finding.outcome, finding.explanation
    facts = {"Actions": ", ".join(finding.decision.actions) or "none", "About": image_name}
    if isinstance(outcome, Assessment):
        target, stance = outcome.likeliest_target, outcome.likeliest_stance
        facts["Target, if it is hate"] = f"{target} ({outcome.target[target]:.0%})"
        facts["Stance on the LGBTQ+ movement"] = f"{stance} ({outcome.stance[stance]:.0%})"
        if explanation and explanation.words:
            facts["Words that drove the score"] = code(" ".join(explanation.words))
        if outcome.text:
            facts["Text in the image"] = code(outcome.text, 1000)
    lines = (f"* **{name}:** {value}" for name, value in facts.items() if value)
    return f"{code(finding.sentence, 600)}\n\n" + "\n".join(lines)


@dataclass(frozen=True)
class ExplainRequests:
    """Answers in a private note, and only about the subreddit that the modmail is in."""

    client: Client
    memory: Memory
    roster: Roster
    downloader: Downloader
    explainer: Explainer
    desk: RedditDesk
    # For each recent conversation: how many messages have been read, and the time of the last.
    _read: dict[str, tuple[int, float]] = field(default_factory=dict)

    async def follow(self, conversations: Iterable[Conversation]) -> None:
        """Answer the requests in these conversations."""
        for mail in conversations:
            # A listing shows only the latest message, and others may have come with it.
            read, _ = self._read.get(mail.id, (0, 0))
            if self._requests(mail) or mail.length > read + 1:
                try:
                    await self._answer_all(mail.id)
                except Declined as refusal:
                    log.warning("Cannot answer modmail in r/%s: %s.", mail.subreddit, refusal)
            self._read[mail.id] = (mail.length, mail.time)
        stale = self.client.now() - STALE_SECONDS
        for id in [id for id, (_, time) in self._read.items() if time < stale]:
            del self._read[id]

    def _requests(self, mail: Conversation) -> list[tuple[Message, str]]:
        """Return each request with its text, which for a first message includes the subject."""
        found = []
        for n, message in enumerate(mail.messages):
            texts, titles = [message.body], [message.body]
            if n == 0 and len(mail.messages) >= mail.length:
                texts.insert(0, f"{mail.subject} {message.body}")
                titles.append(mail.subject)
            text = next(chain(filter(_REQUEST.match, texts), filter(_CONSOLE.match, titles)), None)
            is_recent = message.date.timestamp() > self.client.now() - STALE_SECONDS
            if (
                text
                and is_recent
                and message.by_moderator
                and self.roster.is_person(message.author)
            ):
                found.append((message, text))
        return found

    async def _answer_all(self, conversation_id: str) -> None:
        path = API_PATH["modmail_conversation"].format(id=conversation_id)
        mail = Conversation.whole(await self.client.get(path))
        answers = [each.body for each in mail.messages if each.author == self.roster.me]
        for message, text in self._requests(mail):
            # The answer names its request, so that a retry can tell that it was sent.
            footer = f"In reply to message {message.id}."
            if not any(answer.rstrip().endswith(footer) for answer in answers):
                answer = await self._answer(mail.subreddit, message.author, text)
                await self._reply(mail, f"{answer}\n\n{footer}")

    async def _reply(self, mail: Conversation, body: str) -> None:
        await self.client.call(
            lambda reddit: (
                reddit.subreddit(mail.subreddit).modmail(mail.id).reply(body=body, internal=True)
            )
        )

    async def _answer(self, subreddit: str, moderator: str, request: str) -> str:
        try:
            if _CONSOLE.match(request):
                return await self.desk.invite(subreddit, moderator)
            return describe(*await self._explain(await self._find(subreddit, request)))
        except (Refused, QueueUnavailable) as error:
            return str(error)

    async def _find(self, subreddit: str, request: str) -> Thing:
        # Reddit's editor escapes the underscores in a link.
        request = request.replace("\\", "")
        if share := _SHARE_LINK.search(request):
            request = await self._unshorten(share[1])
        if not (name := fullname(request)):
            raise Refused(USAGE)
        thing = (await self.client.things([name])).get(name)
        if thing is None or thing.subreddit != subreddit or thing.is_deleted:
            raise Refused("That was deleted, or is not in this subreddit.")
        return thing

    async def _unshorten(self, path: str) -> str:
        try:
            await self.client.get(path)
        except Declined as refusal:
            if isinstance(refusal.__cause__, prawcore.Redirect):
                return refusal.__cause__.path
        raise Refused("That share link leads nowhere. Send the post's full address instead.")

    async def _explain(self, thing: Thing) -> tuple[Finding, str]:
        """Explain the image that the bot acted on, or else the gravest one that is there now."""
        community = await self.memory.community(thing.subreddit)
        if (case := await self.memory.case(community, thing.name)) and case.number:
            return await self.explainer.case(case), case.deciding_image.name
        policy, post = community.policy, posts.to_post(thing, self.client.now())
        images, findings = posts.images(thing), []
        for image in images.ready + images.awaited:
            content = await self.downloader.image(image)
            if isinstance(content, bytes):
                findings.append((await self.explainer.image(content, community, post), image.name))
            elif content:
                findings.append((Finding(content, decide(policy, content, post)), image.name))
        if not findings:
            raise Refused("There is no image there.")
        return findings[gravest(policy, [finding.outcome for finding, _ in findings], post)]
