"""Open cases, decide them, and look them up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from memewarden.moderation.case import Case
from memewarden.moderation.community import Community
from memewarden.moderation.post import Post
from memewarden.moderation.review import Resolution
from memewarden.moderation.trial import PastPost
from memewarden.store.cipher import Cipher
from memewarden.store.communities import find_community, load_community
from memewarden.store.database import Sessions
from memewarden.store.opening import Key, NewImage, NewPost, Opened, Opening, saved_cases
from memewarden.store.records import read_case, read_outcome, read_post
from memewarden.store.reposts import Reposts
from memewarden.store.schema import CaseRow, ImageRow
from memewarden.store.settling import settle_ready

_UNDECIDED = select(CaseRow.id).filter_by(state="open")
_EDITED = select(ImageRow.case_id).filter_by(settled=False)
_JUDGED = (
    select(CaseRow)
    .where(CaseRow.id.in_(_UNDECIDED.union(_EDITED)))
    .where(~CaseRow.images.any(ImageRow.outcome.is_(None)))
    .order_by(CaseRow.created_at)
)


@dataclass(frozen=True)
class Cases:
    """Every case that has not expired."""

    sessions: Sessions
    cipher: Cipher
    # The workers' models and their encoders. Until those are known, a repost waits its turn.
    judges: set[tuple[str, str]] = field(default_factory=set)

    def known_images(self, community: Community, post_id: str) -> set[str]:
        """Return the platform's ids of the images that a post's case has already."""
        with self.sessions.begin() as session:
            [known] = _known_images(session, [(community.id, post_id)])
            return known

    def look_up(self, posts: Sequence[Post]) -> list[tuple[Community | None, set[str]]]:
        """Return each post's community, if that is set up, and the images that are known."""
        with self.sessions.begin() as session:
            find = cache(partial(find_community, session))
            homes = [find(post.platform, post.community) for post in posts]
            keys = [
                (home.id, post.id) if home else None
                for home, post in zip(homes, posts, strict=True)
            ]
            return list(zip(homes, _known_images(session, keys), strict=True))

    def open(
        self,
        community: Community,
        post: Post,
        images: Sequence[NewImage],
        *,
        reported_by: str | None = None,
    ) -> str:
        """Save one post, and return its case's id."""
        return self.open_all([NewPost(community, post, images, reported_by)])[0].case_id

    def open_all(self, posts: Sequence[NewPost]) -> list[Opened]:
        """Save each post as one case. New files go in the backlog, and the rest is decided now.

        A reported post is judged afresh if it had passed.
        """
        with self.sessions.begin() as session:
            in_force = cache(partial(load_community, session))
            reposts = Reposts(session, self.cipher, in_force, self.judges)
            return Opening(session, self.cipher, reposts).save(posts)

    def settle(self) -> None:
        """Decide the cases that became ready with no image's help, as after a withdrawal."""
        with self.sessions.begin() as session:
            cases = session.scalars(_JUDGED).all()
            settle_ready(session, self.cipher, cases, partial(load_community, session))

    def get(self, case_id: str) -> Case | None:
        """Return a case, unless it is undecided or gone."""
        with self.sessions.begin() as session:
            case = session.get(CaseRow, case_id)
            return read_case(session, self.cipher, case) if case and case.decided_at else None

    def find(self, community: Community, **key: str | int) -> str | None:
        """Return the id of a community's case, decided or not, by `post_id`, `number` or `id`."""
        with self.sessions.begin() as session:
            return session.scalar(select(CaseRow.id).filter_by(community_id=community.id, **key))

    def recent(self, community: Community, limit: int) -> list[PastPost]:
        """Return a community's newest decided cases."""
        decided = select(CaseRow.id, CaseRow.post, CaseRow.resolution, CaseRow.created_at).where(
            CaseRow.community_id == community.id, CaseRow.state != "open"
        )
        newest = decided.order_by(CaseRow.created_at.desc()).limit(limit).subquery()
        images = (
            select(newest, ImageRow.outcome)
            .join(ImageRow, ImageRow.case_id == newest.c.id)
            .order_by(newest.c.created_at.desc(), ImageRow.position)
        )
        with self.sessions.begin() as session:
            rows = session.execute(images).all()
        # Unsealing takes the time, and needs no transaction that the bot would wait for.
        posts: dict[str, PastPost] = {}
        for row in rows:
            if row.id not in posts:
                resolution = Resolution(row.resolution) if row.resolution else None
                posts[row.id] = PastPost(read_post(self.cipher, row), [], resolution)
            posts[row.id].outcomes.append(read_outcome(self.cipher, row))
        return list(posts.values())


def _known_images(session: Session, keys: Sequence[Key | None]) -> list[set[str]]:
    cases = saved_cases(session.connection(), filter(None, keys))
    return [set(cases[key].images) if key in cases else set() for key in keys]
