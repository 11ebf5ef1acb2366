"""What the console asks of a platform: who moderates there, and where its policy is kept."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from yarl import URL

from memewarden.moderation.community import Community
from memewarden.moderation.post import Post
from memewarden.store import Store
from memewarden.store.passes import LINK_MINUTES

LOOPBACK = ("127.0.0.1", "::1", "localhost")


async def _every_post(post: Post) -> bool:
    return True


@dataclass(frozen=True)
class Standing:
    """What a person may do in a community at this moment, and whose posts they may see."""

    reviews: bool = False
    administers: bool = False
    sees: Callable[[Post], Awaitable[bool]] = _every_post

    @property
    def is_staff(self) -> bool:
        """Whether they have any business in the console."""
        return self.reviews or self.administers


class Desk:
    """As it stands, it serves a community that has only the API, and so no moderators.

    A platform's own raises PlatformUnavailable for what it cannot find out.
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    def title(self, external_id: str) -> str:
        """Return what a community's members call it."""
        return external_id

    async def name(self, person: str) -> str:
        """Return what a moderator's colleagues call them."""
        return person

    async def standing(self, community: Community, person: str) -> Standing:
        """Ask the platform about a person."""
        return Standing()

    async def publish(self, community: Community, policy: str | bytes, person: str) -> None:
        """Replace the policy that a community was read with by a preset or a file.

        Raises InvalidPolicy, or Refused if somebody else has replaced it first.
        """
        communities = self.store.communities
        await to_thread(
            communities.set_policy, community, policy, set_by=person, only_if_unchanged=True
        )

    async def invitation(self, community: Community, person: str) -> str:
        """Return a person's link to the console, with its terms, or raise Refused."""
        link = await to_thread(self.store.passes.link, community, person)
        words = (
            f"Here is your link to the console. It works once, within {LINK_MINUTES} minutes, "
            f"and signs in whoever opens it as you.\n\n<{link}>"
        )
        if URL(link).host in LOOPBACK:
            words += (
                "\n\nIt opens only on the machine that runs the bot, until the person who runs "
                "it sets `MEMEWARDEN_CONSOLE_URL`."
            )
        return words
