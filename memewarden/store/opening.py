"""Write new posts into their cases. Every post comes this way, so each table is written once."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.community import Community
from memewarden.moderation.post import Post
from memewarden.store.cipher import Cipher
from memewarden.store.records import OUTCOME
from memewarden.store.reposts import REUSED, Reposts
from memewarden.store.schema import BacklogRow, CaseRow, CommunityRow, ImageRow, now
from memewarden.store.settling import settle_ready, whole_cases
from memewarden.store.watching import IMAGE_WAITS

# A community's id and the platform's id of a post.
Key = tuple[int, str]

_SAVED = (
    select(CaseRow.community_id, CaseRow.post_id, CaseRow.id, CaseRow.post, CaseRow.reported_by)
    .add_columns(ImageRow.external_id)
    .outerjoin(ImageRow)
    .where(CaseRow.community_id.in_(bindparam("communities", expanding=True)))
    .where(CaseRow.post_id.in_(bindparam("posts", expanding=True)))
)
_ITS_IMAGE = select(ImageRow.id).filter_by(case_id=bindparam("case"), position=bindparam("place"))
_ADD_CASES, _ADD_IMAGES = insert(CaseRow), insert(ImageRow)
_ADD_ORIGINALS = insert(BacklogRow).values(image_id=_ITS_IMAGE.scalar_subquery())
_MARK_LATE = update(CaseRow).where(CaseRow.id == bindparam("case")).values(late=True)
_COUNT_POSTS = (
    update(CommunityRow)
    .where(CommunityRow.id == bindparam("community"))
    .values(posts_scanned=CommunityRow.posts_scanned + bindparam("posts"))
)
_UNJUDGED = dict.fromkeys(("digest", *REUSED))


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

    @property
    def key(self) -> Key:
        """What names its one case."""
        return self.community.id, self.post.id


@dataclass(frozen=True)
class Opened:
    """A post's case, and how many of its new images wait for a worker or needed none."""

    case_id: str
    waiting: int
    reposts: int
    unscanned: int


@dataclass(frozen=True)
class Saved:
    """A case, with its sealed post and the platform's ids of its images."""

    id: str
    post: bytes
    reported_by: str | None
    images: list[str] = field(default_factory=list)


def saved_cases(database: Connection, keys: Iterable[Key]) -> dict[Key, Saved]:
    """Return the cases that these posts have already."""
    keys = set(keys)
    asked = {"communities": list({key[0] for key in keys}), "posts": [key[1] for key in keys]}
    cases: dict[Key, Saved] = {}
    for community, post_id, case_id, post, reported_by, image in database.execute(_SAVED, asked):
        case = cases.setdefault((community, post_id), Saved(case_id, post, reported_by))
        if image is not None:
            case.images.append(image)
    return cases


class Opening:
    """Saves some posts, and decides those that wait for no worker."""

    def __init__(self, session: Session, cipher: Cipher, reposts: Reposts) -> None:
        self._session, self._cipher, self._reposts = session, cipher, reposts
        self._cases: list[dict[str, Any]] = []
        self._images: list[dict[str, Any]] = []
        self._originals: list[dict[str, Any]] = []
        self._late: set[str] = set()

    def save(self, posts: Sequence[NewPost]) -> list[Opened]:
        """Add each post's new images to its case. A reported post that had passed starts afresh."""
        database = self._session.connection()
        reporters = {new.key: new.reported_by for new in posts if new.reported_by}
        for community_id, post_id in reporters:
            keys = {"community_id": community_id, "post_id": post_id}
            database.execute(delete(CaseRow).filter_by(**keys, number=None))
        cases, opened = saved_cases(database, (new.key for new in posts)), []
        for new in posts:
            if new.key not in cases:
                cases[new.key] = self._add_case(new, reporters.get(new.key))
            opened.append(self._add_images(cases[new.key], new))
        self._write(database, {each.case_id for each in opened if not each.waiting})
        return opened

    def _add_case(self, new: NewPost, reported_by: str | None) -> Saved:
        # A random id is never reused as a job id or a nonce, even by a new database.
        case_id = secrets.token_hex(10)
        post = self._cipher.seal(new.post.model_dump_json().encode())
        self._cases.append(
            {
                "id": case_id,
                "community_id": new.community.id,
                "post_id": new.post.id,
                "author_id": new.post.author,
                "post": post,
                "created_at": now(),
                "reported_by": reported_by,
            }
        )
        return Saved(case_id, post, reported_by)

    def _add_images(self, case: Saved, new: NewPost) -> Opened:
        waiting = reposts = unscanned = 0
        seal, owner = self._cipher.seal, new.community.id
        for image in new.images:
            if image.external_id in case.images:
                continue
            row: dict[str, Any] = _UNJUDGED | {"case_id": case.id, "position": len(case.images)}
            row |= {"external_id": image.external_id, "name": seal(image.name.encode())}
            self._images.append(row)
            case.images.append(image.external_id)
            if isinstance(image.content, NotScanned):
                row["outcome"] = seal(OUTCOME.dump_json(image.content))
                unscanned += 1
                continue
            row["digest"] = digest = hashlib.sha256(image.content).hexdigest()
            if found := self._reposts.take_over(owner, digest, case.post, bool(case.reported_by)):
                row |= found
                reposts += 1
                continue
            place = {"case": case.id, "place": row["position"], "community_id": owner}
            self._originals.append(place | {"digest": digest, "original": seal(image.content)})
            waiting += 1
        if new.post.late and (waiting or reposts or unscanned):
            self._late.add(case.id)
        return Opened(case.id, waiting, reposts, unscanned)

    def _write(self, database: Connection, judged: set[str]) -> None:
        # A new case that needs no worker is decided first, so that it is written only once.
        whole = {case["id"] for case in self._cases} & judged
        whole -= {original["case"] for original in self._originals}
        counts = Counter(case["community_id"] for case in self._cases)
        for statement, rows in (
            (_ADD_CASES, [case for case in self._cases if case["id"] not in whole]),
            (_ADD_IMAGES, [image for image in self._images if image["case_id"] not in whole]),
            (_ADD_ORIGINALS, self._originals),
            (_MARK_LATE, [{"case": case_id} for case_id in self._late - whole]),
            (_COUNT_POSTS, [{"community": each, "posts": n} for each, n in counts.items()]),
        ):
            if rows:
                database.execute(statement, rows)
        if self._originals:
            IMAGE_WAITS.announce(self._session)
        cases = whole_cases(self._session, list(judged - whole)) if judged - whole else []
        cases += [self._add_whole(case) for case in self._cases if case["id"] in whole]
        settle_ready(self._session, self._cipher, cases, self._reposts.in_force)

    def _add_whole(self, values: dict[str, Any]) -> CaseRow:
        images = [ImageRow(**image) for image in self._images if image["case_id"] == values["id"]]
        case = CaseRow(**values, state="open", late=values["id"] in self._late, images=images)
        self._session.add(case)
        return case
