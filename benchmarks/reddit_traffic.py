"""What users and moderators do in the Reddit benchmark, and what the bot should have made of it."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from tests.fakes import reddit_payloads as payloads
from tests.fakes.judge import picture
from tests.fakes.reddit import FakeReddit
from tests.fakes.reddit_bot import SteppedBot
from tests.fakes.reddit_site import BOT, MODERATOR

Thing = dict[str, Any]

POLICY = "hate_reasons: [Hate]\nrules: [{{name: hate, when: {{hate: {threshold}}}, do: [flag]}}]"
POSTS_A_SECOND, COMMENTS_A_SECOND, FLAG_ONE_POST_IN = 5, 10, 50
WITH_IMAGES = {"image": 45, "gallery": 10, "slow gallery": 2, "link": 10, "held": 3}
WITHOUT_IMAGES = {"text": 25, "link with no preview": 5}
COMMENTS_WITH_AN_IMAGE = 0.02
PROCESSING_SECONDS, REVIEW_SECONDS = 40, 60
HARMLESS = picture(0.1)


class Traffic:
    """Acts once for each second on the clock."""

    def __init__(self, reddit: FakeReddit, subreddits: list[str], chance: random.Random) -> None:
        self.reddit, self.subreddits, self.chance = reddit, subreddits, chance
        self.sent: Counter[str] = Counter()
        self.report_delays: dict[str, float] = {}
        self._second = int(reddit.clock.time())
        self._later: defaultdict[int, list[Callable[[], None]]] = defaultdict(list)
        self._comments: list[Thing] = []
        self._images: Counter[str] = Counter()
        self._hateful: list[Thing] = []
        self._labels: dict[str, bool] = {}
        self._thresholds: dict[str, float] = {}
        self._questions: list[Any] = []

    def catch_up(self, *, busy: bool) -> None:
        """Play each second that has passed. When not busy, only finish what was begun."""
        while self._second < int(self.reddit.clock.time()):
            self._second += 1
            for event in self._later.pop(self._second, ()):
                event()
            if busy:
                self._play()
        for name in [name for name, _ in self.reddit.reports if name not in self.report_delays]:
            thing = self.reddit.things[name]
            self.report_delays[name] = self._second - thing["created_utc"]
            self._after(REVIEW_SECONDS, partial(self._rule, thing))

    def missed(self, bot: SteppedBot) -> dict[str, int]:
        """Count what the bot left undone, did more than once, or should not have done."""
        judged = Counter(
            name
            for (name,) in bot.sql(
                "SELECT post_id FROM cases JOIN images ON case_id = cases.id"
                " WHERE model_version IS NOT NULL"
            )
        )
        labels = dict(bot.sql("SELECT post_id, hate FROM rulings"))
        hateful = {post["name"] for post in self._hateful}
        return {
            "images": (self._images - judged).total(),
            "reports": sum(len(self.reddit.reports_on(post)) != 1 for post in self._hateful),
            "needless reports": len(self.report_delays.keys() - hateful),
            "rulings": sum(labels.get(name) != hate for name, hate in self._labels.items()),
            "wiki edits": sum(
                bot.community(name).policy.rules[0].when.hate.threshold != threshold
                for name, threshold in self._thresholds.items()
            ),
            "explain requests": sum(
                [each["author"]["name"] for each in mail.messages] != [MODERATOR, BOT]
                for mail in self._questions
            ),
        }

    def _play(self) -> None:
        for _ in range(POSTS_A_SECOND):
            self._post()
        for _ in range(COMMENTS_A_SECOND):
            self._comment()
        self.reddit.record(self._somewhere(), MODERATOR, "editflair")
        self.sent["other mod log entries"] += 1
        for period, event in ((2, self._edit), (120, self._edit_wiki), (300, self._ask)):
            if self._second % period == 0:
                event()

    def _somewhere(self) -> str:
        """A few subreddits are far busier than the rest."""
        weights = [1 / rank for rank in range(1, len(self.subreddits) + 1)]
        return self.chance.choices(self.subreddits, weights)[0]

    def _after(self, seconds: int, event: Callable[[], None]) -> None:
        self._later[self._second + seconds].append(event)

    def _post(self) -> None:
        self.sent["posts"] += 1
        is_hateful = self.sent["posts"] % FLAG_ONE_POST_IN == 0
        kinds = WITH_IMAGES if is_hateful else WITH_IMAGES | WITHOUT_IMAGES
        [kind] = self.chance.choices(list(kinds), list(kinds.values()))
        image = picture(0.9, text=str(self.sent["posts"])) if is_hateful else HARMLESS
        post = self._make(kind, image)
        post["created_utc"] = float(self._second)
        if kind in WITH_IMAGES:
            self._images[post["name"]] = 3 if "gallery" in kind else 1
        if is_hateful:
            self.sent["posts to flag"] += 1
            self._hateful.append(post)

    def _make(self, kind: str, image: bytes) -> Thing:
        reddit, subreddit = self.reddit, self._somewhere()
        if kind == "text":
            return reddit.submit(subreddit)
        if kind in ("image", "held"):
            post = reddit.post_image(subreddit, image)
            return reddit.hold(post) if kind == "held" else post
        if "gallery" in kind:
            post = reddit.post_gallery(subreddit, HARMLESS, HARMLESS, image)
            ready = {"media_metadata": post["media_metadata"]}
            if kind == "slow gallery":
                post["media_metadata"] = {
                    id: {"status": "unprocessed"} for id in ready["media_metadata"]
                }
        else:
            post = reddit.submit(subreddit, is_self=False, url="https://news.example/story")
            ready = {"preview": payloads.preview(reddit.host(image))} if kind == "link" else {}
        self._after(PROCESSING_SECONDS, partial(post.update, ready))
        return post

    def _comment(self) -> None:
        images = [HARMLESS] if self.chance.random() < COMMENTS_WITH_AN_IMAGE else []
        comment = self.reddit.comment(self._somewhere(), *images)
        comment["created_utc"] = float(self._second)
        self._images[comment["name"]] = len(images)
        self._comments.append(comment)
        self.sent["comments"] += 1

    def _edit(self) -> None:
        """Over half of the edits come within three minutes, and Reddit does not mark those."""
        latest = self._comments[-180 * COMMENTS_A_SECOND :]
        comment = self.chance.choice(self.chance.choice([latest, self._comments]))
        images = [HARMLESS] if self.chance.random() < 0.2 else []
        self.reddit.edit(comment, *images)
        self._images[comment["name"]] += len(images)
        self.sent["edits"] += 1
        self.sent["images in unmarked edits"] += 0 if comment["edited"] else len(images)

    def _edit_wiki(self) -> None:
        name, threshold = self._somewhere(), round(self.chance.uniform(0.3, 0.8), 4)
        self.reddit.edit_wiki(name, POLICY.format(threshold=threshold))
        self._thresholds[name] = threshold
        self.sent["wiki edits"] += 1

    def _ask(self) -> None:
        post = self.chance.choice(self._hateful or self._comments)
        link = f"https://www.reddit.com{post['permalink']}"
        self._questions.append(self.reddit.send_mail(post["subreddit"], "explain", link))
        self.sent["explain requests"] += 1

    def _rule(self, post: Thing) -> None:
        is_hate = self._labels[post["name"]] = self.chance.random() < 0.5
        if is_hate:
            self.reddit.remove(post, reason="Hate")
        else:
            self.reddit.approve(post)
        self.sent["rulings"] += 1
