"""Open cases, decide them, and look them up."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session, selectinload

from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import Case
from memewarden.moderation.community import Community
from memewarden.moderation.post import Post
from memewarden.moderation.review import Resolution
from memewarden.moderation.trial import PastPost
from memewarden.store.cipher import Cipher
from memewarden.store.communities import find_community, load_community
from memewarden.store.database import Sessions
from memewarden.store.records import OUTCOME, read_case, read_outcome, read_post
from memewarden.store.reposts import reuse
from memewarden.store.schema import BacklogRow, CaseRow, CommunityRow, ImageRow, now
from memewarden.store.settling import is_ready, settle
from memewarden.store.watching import IMAGE_WAITS

# Built once, since every post runs them.
_OF_POST = select(CaseRow.id).where(
    CaseRow.community_id == bindparam("community"), CaseRow.post_id == bindparam("post")
)
_KNOWN = select(ImageRow.external_id).where(ImageRow.case_id == _OF_POST.scalar_subquery())
_COUNT_POSTS = (
    update(CommunityRow)
    .where(CommunityRow.id == bindparam("community"))
    .values(posts_scanned=CommunityRow.posts_scanned + bindparam("posts"))
)
_UNDECIDED = select(CaseRow.id).filter_by(state="open")
_EDITED = select(ImageRow.case_id).filter_by(settled=False)
_JUDGED = (
    select(CaseRow)
    .where(CaseRow.id.in_(_UNDECIDED.union(_EDITED)))
    .where(~CaseRow.images.any(ImageRow.outcome.is_(None)))
    .order_by(CaseRow.created_at)
)


@dataclass(frozen=True)
class NewImage:
    """An image as it was downloaded, or the reason why it was not."""

    external_id: str
    name: str
    content: bytes | NotScanned


@dataclass(frozen=True)
class NewPost:
    """A post to be saved. One that is reported is flagged whatever its score."""

    community: Community
    post: Post
    images: Sequence[NewImage]
    reported_by: str | None = None


@dataclass(frozen=True)
class Opened:
    """A post's case, and how many of its new images needed no worker."""

    case_id: str
    reposts: int
    unscanned: int


@dataclass(frozen=True)
class Cases:
    """Every case that has not expired."""

    sessions: Sessions
    cipher: Cipher
    # The models that the workers hold, once known. A repost takes over no other's outcome.
    models: set[str] = field(default_factory=set)

    def known_images(self, community: Community, post_id: str) -> set[str]:
        """Return the platform's ids of the images that a post's case has already."""
        with self.sessions.begin() as session:
            return _known_images(session, community, post_id)

    def look_up(self, posts: Sequence[Post]) -> list[tuple[Community | None, set[str]]]:
        """Return each post's community, if that is set up, and the images that are known."""
        with self.sessions.begin() as session:
            find = cache(partial(find_community, session))
            homes = [find(post.platform, post.community) for post in posts]
            return [
                (home, _known_images(session, home, post.id) if home else set())
                for home, post in zip(homes, posts, strict=True)
            ]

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
        opened, seen, counts = [], set(), Counter[int]()
        with self.sessions.begin() as session, session.no_autoflush:
            in_force = cache(partial(load_community, session))
            for new in posts:
                if (key := (new.community.id, new.post.id)) in seen:
                    session.flush()
                seen.add(key)
                case = self._existing_case(session, new)
                if case is None:
                    session.add(case := self._new_case(new))
                    counts[new.community.id] += 1
                opened.append(self._add_images(session, case, new, in_force))
            if counts:
                rows = [{"community": each, "posts": count} for each, count in counts.items()]
                session.connection().execute(_COUNT_POSTS, rows)
        return opened

    def settle(self) -> None:
        """Decide the cases that became ready with no image's help, as after a withdrawal."""
        with self.sessions.begin() as session:
            for case in filter(is_ready, session.scalars(_JUDGED).all()):
                settle(session, self.cipher, case, load_community(session, case.community_id))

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
        decided = (
            select(CaseRow).filter_by(community_id=community.id).where(CaseRow.state != "open")
        )
        newest = decided.order_by(CaseRow.created_at.desc()).limit(limit)
        with self.sessions.begin() as session:
            return [
                PastPost(
                    read_post(self.cipher, case),
                    [read_outcome(self.cipher, image) for image in case.images],
                    Resolution(case.resolution) if case.resolution else None,
                )
                for case in session.scalars(newest.options(selectinload(CaseRow.images)))
            ]

    def _existing_case(self, session: Session, new: NewPost) -> CaseRow | None:
        if new.reported_by:
            keys = {"community_id": new.community.id, "post_id": new.post.id}
            session.execute(delete(CaseRow).filter_by(**keys, number=None))
        asked = {"community": new.community.id, "post": new.post.id}
        case_id = session.connection().scalar(_OF_POST, asked)
        return session.get_one(CaseRow, case_id) if case_id else None

    def _new_case(self, new: NewPost) -> CaseRow:
        return CaseRow(
            # A random id is never reused as a job id or a nonce, even by a new database.
            id=secrets.token_hex(10),
            community_id=new.community.id,
            post_id=new.post.id,
            author_id=new.post.author,
            post=self.cipher.seal(new.post.model_dump_json().encode()),
            state="open",
            created_at=now(),
            late=False,
            reported_by=new.reported_by,
        )

    def _add_images(
        self, session: Session, case: CaseRow, new: NewPost, in_force: Callable[[int], Community]
    ) -> Opened:
        reposts = unscanned = 0
        for image in new.images:
            if any(row.external_id == image.external_id for row in case.images):
                continue
            name = self.cipher.seal(image.name.encode())
            row = ImageRow(position=len(case.images), external_id=image.external_id, name=name)
            case.images.append(row)
            case.late |= new.post.late
            if isinstance(image.content, NotScanned):
                row.outcome = self.cipher.seal(OUTCOME.dump_json(image.content))
                unscanned += 1
                continue
            row.digest = hashlib.sha256(image.content).hexdigest()
            if reuse(session, self.cipher, row, in_force, self.models):
                reposts += 1
                continue
            waiting = BacklogRow(image=row, community_id=case.community_id, digest=row.digest)
            waiting.original = self.cipher.seal(image.content)
            session.add(waiting)
            IMAGE_WAITS.announce(session)
        if is_ready(case):
            settle(session, self.cipher, case, in_force(case.community_id))
        return Opened(case.id, reposts, unscanned)


def _known_images(session: Session, community: Community, post_id: str) -> set[str]:
    return set(session.connection().scalars(_KNOWN, {"community": community.id, "post": post_id}))
