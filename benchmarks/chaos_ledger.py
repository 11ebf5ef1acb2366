"""Hold what each post was owed against what its platform saw."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from tests.fakes.discord import FakeDiscord
from tests.fakes.reddit import FakeReddit
from tests.fakes.reddit_site import BOT

FLAG, REMOVE, NOTIFY, TIMEOUT = "flag", "remove", "notify", "timeout"
NOT_SCANNED, LATE = "not scanned", "late"


@dataclass
class Entry:
    """One post, by an author of its own. `may_be_late` if the bot was down when it was new."""

    id: str
    author: str
    owed: frozenset[str]
    may_be_late: bool = False


@dataclass
class Findings:
    """A line for each fault, and the figures of what went right."""

    lost: list[str] = field(default_factory=list)
    duplicated: list[str] = field(default_factory=list)
    uncalled_for: list[str] = field(default_factory=list)
    actions: Counter[str] = field(default_factory=Counter)
    late: int = 0


def audit(
    entries: Iterable[Entry], decided: Collection[str], discord: FakeDiscord, reddit: FakeReddit
) -> Findings:
    """Only `decided` comes from the bot, since an allowed post leaves no trace on a platform."""
    seen, found = Counter([*_on_discord(discord), *_on_reddit(reddit)]), Findings()
    for entry in entries:
        done = {
            action: seen[action, entry.id] + seen[action, entry.author]
            for action in (FLAG, REMOVE, NOTIFY, TIMEOUT)
        }
        excused = entry.may_be_late and seen[LATE, entry.id]
        owed = entry.owed & {FLAG} if excused else entry.owed
        found.late += bool(excused)
        found.actions.update(done)
        if entry.id not in decided:
            found.lost.append(f"{entry.id} has no verdict")
        elif seen[NOT_SCANNED, entry.id]:
            found.lost.append(f"{entry.id} was not scanned")
        elif missing := sorted(action for action in owed if not done[action]):
            found.lost.append(f"{entry.id} lacks: {', '.join(missing)}")
        found.uncalled_for += [f"{a} {entry.id}" for a in done if done[a] and a not in owed]
    found.duplicated = [
        f"{what} {subject}"
        for (what, subject), times in seen.items()
        for _ in range(times - 1)
        if what not in (NOT_SCANNED, LATE)
    ]
    return found


def _on_discord(discord: FakeDiscord) -> Iterator[tuple[str, str]]:
    yield from ((REMOVE, message_id) for message_id in discord.deleted)
    yield from ((TIMEOUT, user_id) for user_id in discord.timeouts)
    for channel_id in list(discord.messages):
        for message in discord.sent({"id": channel_id}):
            if not discord.server_of(channel_id):
                yield NOTIFY, channel_id
            elif "[Jump to it](" in message.text:
                link = message.text.partition("[Jump to it](")[2].partition(")")[0]
                post_id = link.rpartition("/")[2]
                yield FLAG, post_id
                if "not scanned" in message.text:
                    yield NOT_SCANNED, post_id
                if "posted while the bot was offline" in message.text:
                    yield LATE, post_id
            else:
                # A greeting, a bulletin, or the summary of a raid.
                footers = [embed["footer"]["text"] for embed in message["embeds"]]
                yield "message", f"{channel_id} {footers or message.text}"


def _on_reddit(reddit: FakeReddit) -> Iterator[tuple[str, str]]:
    for name, reason in reddit.reports:
        yield FLAG, name
        if "Not scanned" in reason:
            yield NOT_SCANNED, name
    for entry in reddit.log:
        if entry["mod"] == BOT and entry["action"] in ("removelink", "removecomment"):
            yield REMOVE, entry["target_fullname"]
    for mail in reddit.mail.values():
        if mail.participant:
            yield NOTIFY, mail.participant
        else:
            yield "modmail", f"{mail.subreddit.name} {mail.subject}"
