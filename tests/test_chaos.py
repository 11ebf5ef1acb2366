"""The chaos benchmark's count notices what it is there to notice."""

import pytest

from benchmarks.chaos_ledger import FLAG, NOTIFY, REMOVE, TIMEOUT, Entry, audit
from tests.fakes.discord import FakeDiscord, payloads
from tests.fakes.reddit import FakeReddit
from tests.fakes.reddit_site import BOT


class Run:
    """One post on each platform, and each thing that a bot should do about them."""

    def __init__(self, discord, server):
        self.discord, self.server, reddit = discord, server, FakeReddit()
        self.reddit, thing, author = reddit, reddit.submit("Memes", author="one"), discord.author
        reddit.subreddit("Memes").moderators[BOT] = ["all"]
        self.entries = [
            Entry("123", author["id"], frozenset([FLAG, REMOVE, NOTIFY, TIMEOUT])),
            Entry(thing["name"], "one", frozenset([FLAG, REMOVE, NOTIFY])),
        ]
        self.decided = {entry.id for entry in self.entries}
        self.deeds = {
            "card": self.card,
            "deletion": lambda: discord.deleted.update({"123": "a reason"}),
            "direct message": lambda: self.send(author, "Your post was removed"),
            "timeout": lambda: discord.timeouts.append(author["id"]),
            "report": lambda: reddit.reports.append((thing["name"], "Hate 95%")),
            "removal": lambda: reddit.remove(thing, BOT),
            "notice": lambda: reddit.send_mail("Memes", "Your post", "…", BOT, to="one"),
            "modmail": lambda: reddit.send_mail("Memes", "Hello", "…", BOT),
            "greeting": lambda: self.send(server.general, "Hello"),
        }

    def send(self, channel, text):
        message = payloads.Message(channel["id"], self.discord.bot, content=text)
        self.discord.messages[channel["id"]][message["id"]] = message

    def card(self, words=""):
        self.send(self.server.review, f"[Jump to it](https://discord.com/channels/1/2/123) {words}")

    def faults(self, *, but=()):
        for name in self.deeds.keys() - set(but):
            self.deeds[name]()
        found = audit(self.entries, self.decided, self.discord, self.reddit)
        return len(found.lost), len(found.duplicated), len(found.uncalled_for)


@pytest.fixture
async def run():
    discord = FakeDiscord()
    return Run(discord, await discord.add_server())


OWED = ["card", "direct message", "timeout", "report", "removal", "notice"]


def test_a_clean_run_has_no_fault(run):
    assert run.faults() == (0, 0, 0)


@pytest.mark.parametrize("deed", [*OWED, "deletion"])
def test_a_missing_action_is_a_loss(run, deed):
    assert run.faults(but=[deed]) == (1, 0, 0)


@pytest.mark.parametrize("deed", [*OWED, "modmail", "greeting"])
def test_a_repeated_action_is_a_duplicate(run, deed):
    run.deeds[deed]()
    assert run.faults() == (0, 1, 0)


def test_a_post_with_no_verdict_and_an_image_that_was_not_scanned_are_losses(run):
    run.decided = {"123"}
    run.card("Image not scanned")
    assert run.faults(but=["card"]) == (2, 0, 0)


def test_an_action_that_was_not_owed_is_counted(run):
    run.entries[1].owed = frozenset([FLAG, NOTIFY])
    assert run.faults() == (0, 0, 1)


@pytest.mark.parametrize("was_down", [False, True])
def test_a_card_that_says_late_is_an_excuse_only_if_the_bot_was_down(run, was_down):
    run.entries[0].may_be_late = was_down
    run.card("It was posted while the bot was offline")
    assert run.faults(but=["card", "deletion", "direct message", "timeout"]) == (not was_down, 0, 0)
