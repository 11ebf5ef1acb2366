"""The person behind a request: what they may do, and which communities they can reach."""

from asyncio import to_thread
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request
from yarl import URL

from memewarden.bot import reddit
from memewarden.bot.adapter import Services
from memewarden.bot.desk import Desk, Standing
from memewarden.errors import PlatformUnavailable
from memewarden.moderation.case import Case
from memewarden.moderation.community import Community
from memewarden.moderation.post import Post
from memewarden.moderation.review import OPERATOR
from memewarden.moderation.wording import STAND_INS
from memewarden.store import Store
from memewarden.store.passes import Pass

T = TypeVar("T")

# However many rows are hidden from a moderator, a page reads no more than this many times its size.
PAGES_SEARCHED = 8
# The same for what is hidden and what does not exist, so that it tells nothing.
NO_SUCH_CASE = "There is no such case. It may have expired, or be hidden from you."


@dataclass(frozen=True)
class Visitor:
    """A moderator, who reaches one community, or the operator, who reaches all.

    `community` is the one that the page is about, and `names` has those within reach, by id.
    """

    services: Services
    person: str
    standing: Standing
    names: dict[int, str]
    community: Community | None

    @property
    def store(self) -> Store:
        """The bot's store."""
        return self.services.store

    @property
    def is_operator(self) -> bool:
        """Whether they run the bot."""
        return self.person == OPERATOR

    @property
    def scope(self) -> int | None:
        """The id of the page's community. Only for the operator can it be None, which is all."""
        return self.community.id if self.community else None

    def url(self, path: str, **query: object) -> str:
        """Return an address in the console that stays with the chosen community."""
        chosen = self.community.name if self.community and self.is_operator else None
        given = {"community": chosen} | query
        return str(URL(path).with_query({key: str(value) for key, value in given.items() if value}))

    def title(self, name: str) -> str:
        """Return what the members of a community, such as discord:123, call it."""
        platform, _, external_id = name.partition(":")
        adapter = self.services.adapters.get(platform)
        return adapter.desk.title(external_id) if adapter else name

    async def name_of(self, person: str, platform: str) -> str:
        """Return what a moderator's colleagues call them."""
        adapter = self.services.adapters.get(platform)
        return STAND_INS.get(person) or (await adapter.desk.name(person) if adapter else person)

    def desk(self, community: Community) -> Desk:
        """Return the way to change a community's policy, or raise PlatformUnavailable."""
        if adapter := self.services.adapters.get(community.platform):
            return adapter.desk
        if community.platform == reddit.PLATFORM:
            raise PlatformUnavailable(
                "The policy is a wiki page, and the bot is not on Reddit now."
            )
        return Desk(self.store)

    async def case(self, case_id: str | None) -> Case:
        """Return a case that drew an action, if they may see it. Every route gets its case here."""
        case = await to_thread(self.store.cases.get, case_id) if case_id else None
        within_reach = case and case.number and case.community.id in self.names
        if not (case and within_reach and await self.standing.sees(case.post)):
            raise HTTPException(404, NO_SUCH_CASE)
        return case

    async def page(
        self,
        read_after: Callable[[T | None], Sequence[T]],
        size: int,
        post_of: Callable[[T], Post | None],
    ) -> tuple[list[T], T | None]:
        """Return a page of rows that they may see, and the row to go on after if there are more."""
        shown: list[T] = []
        last = None
        for _ in range(PAGES_SEARCHED):
            rows = await to_thread(read_after, last)
            for row in rows:
                if len(shown) == size:
                    return shown, last
                if (post := post_of(last := row)) is None or await self.standing.sees(post):
                    shown.append(row)
            if len(rows) <= size:
                return shown, None
        return shown, last


async def identify(services: Services, session: Pass, chosen: str | None) -> Visitor | None:
    """Return whose a session is, unless the platform says that they have lost their role."""
    communities = services.store.communities
    if session.community_id is None:
        names, standing = await to_thread(communities.names), Standing(True, True)
        community = None
    else:
        community = await to_thread(communities.by_id, session.community_id)
        if not (adapter := services.adapters.get(community.platform)):
            raise PlatformUnavailable("The bot cannot ask your platform about your role just now.")
        names = {community.id: community.name}
        standing = await adapter.desk.standing(community, session.holder)
    if not standing.is_staff:
        return None
    if chosen:
        ids = {name: community_id for community_id, name in names.items()}
        if chosen not in ids:
            raise HTTPException(404, "There is no such community.")
        community = await to_thread(communities.by_id, ids[chosen])
    return Visitor(services, session.holder, standing, names, community)


def _holding(role: Callable[[Visitor], bool], refusal: str = "") -> object:
    async def check(request: Request) -> Visitor:
        visitor: Visitor = request.state.visitor
        if not role(visitor):
            raise HTTPException(403, refusal)
        return visitor

    return Depends(check)


_STAFF = _holding(lambda who: who.standing.is_staff)
_REVIEWER = _holding(lambda who: who.standing.reviews, "Only a reviewer can do that.")
_ADMIN = _holding(lambda who: who.standing.administers, "Only an administrator can do that.")
_OPERATOR = _holding(lambda who: who.is_operator, "Only the person who runs the bot can do that.")
Staff = Annotated[Visitor, _STAFF]
Reviewer = Annotated[Visitor, _REVIEWER]
Administrator = Annotated[Visitor, _ADMIN]
Operator = Annotated[Visitor, _OPERATOR]
