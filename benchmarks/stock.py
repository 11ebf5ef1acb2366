"""Fill a store with a month of closed cases, far faster than the bot would.

Every case can be read, ruled on and expired like a real one. To spare the disk, allowed images
have no features, and the evidence is a thumbnail.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import insert
from sqlalchemy.orm import Session

from memewarden import samples
from memewarden.moderation.assessment import Assessment
from memewarden.moderation.case import StepState
from memewarden.moderation.community import Community
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.fingerprint import SIDE, TEXTURE_BYTES, Fingerprint, Mark
from memewarden.moderation.learning import base_of
from memewarden.moderation.policy import Action
from memewarden.moderation.post import Post
from memewarden.moderation.review import Resolution, Source
from memewarden.store import Store, open_store
from memewarden.store.cipher import Cipher
from memewarden.store.precedents import seal_fingerprint
from memewarden.store.schema import (
    ActionRow,
    CaseRow,
    CommunityRow,
    ImageRow,
    RulingKeyRow,
    RulingRow,
    now,
)

PLATFORM = "discord"
MODEL = "stand-in"
# Each community's share of the posts.
SHARES = (50, 25, 12, 8, 5)
MEMBERS = 5000
SPAN = timedelta(days=29, hours=20)
FLAGGED, RULED, CONFIRMED = 0.02, 0.6, 0.7
CHUNK = 50_000

Tables = defaultdict[str, list[dict[str, Any]]]
_ORDER = {
    "allowed cases": CaseRow,
    "allowed images": ImageRow,
    "cases": CaseRow,
    "images": ImageRow,
    "actions": ActionRow,
}


def assessment(hate: float) -> Assessment:
    """Return an outcome with this score."""
    return Assessment(
        text=samples.HARMLESS,
        hate=hate,
        humor=0.6,
        target={"undirected": 0.1, "individual": 0.1, "community": 0.7, "organization": 0.1},
        stance={"neutral": 0.8, "support": 0.1, "oppose": 0.1},
    )


def random_fingerprint(chance: random.Random) -> Fingerprint:
    """Return a fingerprint that is like no other."""
    sketch, texture = chance.randbytes(SIDE**2), chance.randbytes(TEXTURE_BYTES)
    return Fingerprint(marks=(Mark.of([sketch], [texture], samples.HARMLESS),))


def external_id(place: int) -> str:
    """Return the platform's id of the community at this place in SHARES."""
    return str(1000 + place)


def stock(data_dir: Path, key_file: Path, cases: int, **options: Any) -> list[Community]:
    """Make a store with this many cases, and return its communities, the busiest first."""
    with open_store(data_dir, key_file, **options) as store:
        return fill(store, cases)


def fill(store: Store, cases: int) -> list[Community]:
    """Set up the communities in an empty store, share the cases among them, and return them."""
    communities = [
        store.communities.set_up(PLATFORM, external_id(place), review_channel="1", set_by="2")
        for place in range(len(SHARES))
    ]
    with store.cases.sessions.begin() as session:
        connection = session.connection()
        is_sqlite = connection.dialect.name == "sqlite"
        if is_sqlite:
            usual = connection.exec_driver_sql("PRAGMA cache_size").scalar()
            connection.exec_driver_sql("PRAGMA cache_size=-600000")
        month = _Month(session, store.cases.cipher, communities)
        for tables in month.chunks(cases):
            for name, table in _ORDER.items():
                if tables[name]:
                    connection.execute(insert(table), tables[name])
            month.rule(tables["rulings"])
        if is_sqlite:
            connection.exec_driver_sql(f"PRAGMA cache_size={usual}")
    return communities


class _Month:
    """Makes up the rows."""

    def __init__(self, session: Session, cipher: Cipher, communities: list[Community]) -> None:
        self.session, self.cipher, self.communities = session, cipher, communities
        self.rows = [session.get_one(CommunityRow, each.id) for each in communities]
        self.chance = random.Random(0)
        self.name = cipher.seal(b"meme.png")
        self.outcomes = [cipher.seal(_json(assessment(score / 100))) for score in range(100)]
        self.picture = cipher.seal(samples.encode(samples.backdrop().reduce(4), "JPEG"))
        self.explanation = cipher.seal(_json(Explanation(keywords=("contempt", "outsiders"))))
        blank = dict.fromkeys(("community", "id", "author"), "%s")
        post = Post(platform=PLATFORM, url="", channel="3", author_name="member", **blank)
        self.post = post.model_dump_json()

    def chunks(self, cases: int) -> Iterator[Tables]:
        start, gap = now() - SPAN, (SPAN - timedelta(hours=2)) / max(cases, 1)
        places = self.chance.choices(range(len(SHARES)), SHARES, k=cases)
        scanned = [0] * len(SHARES)
        for first in range(0, cases, CHUNK):
            tables: Tables = defaultdict(list)
            for serial in range(first, min(first + CHUNK, cases)):
                scanned[places[serial]] += 1
                self._add(tables, places[serial], str(10**17 + serial), start + serial * gap)
            yield tables
        for row, count in zip(self.rows, scanned, strict=True):
            row.posts_scanned = count

    def rule(self, rulings: list[dict[str, Any]]) -> None:
        if not rulings:
            return
        marks = [random_fingerprint(self.chance) for _ in rulings]
        for ruling, mark in zip(rulings, marks, strict=True):
            ruling["fingerprint"] = seal_fingerprint(self.cipher, mark)
        numbered = insert(RulingRow).returning(RulingRow.id, sort_by_parameter_order=True)
        ids = self.session.scalars(numbered, rulings).all()
        keys = [
            {"community_id": ruling["community_id"], "key": key, "ruling_id": ruling_id}
            for ruling, mark, ruling_id in zip(rulings, marks, ids, strict=True)
            for key in mark.keys
        ]
        self.session.connection().execute(insert(RulingKeyRow), keys)

    def _add(self, tables: Tables, place: int, post_id: str, at: datetime) -> None:
        chance, community = self.chance, self.communities[place]
        author = str(10**6 + int(chance.random() * MEMBERS))
        is_flagged = chance.random() < FLAGGED
        score = chance.randrange(76, 100) if is_flagged else int(chance.random() ** 4 * 76)
        case = {
            "id": chance.randbytes(10).hex(),
            "community_id": community.id,
            "post_id": post_id,
            "author_id": author,
            "post": self.cipher.seal((self.post % (external_id(place), post_id, author)).encode()),
            "state": "closed",
            "created_at": at,
            "decided_at": at,
            "policy_id": community.policy_id,
            "deciding_position": 0,
            "shadow": False,
            "flagged": is_flagged,
        }
        image = {
            "case_id": case["id"],
            "position": 0,
            "external_id": post_id,
            "name": self.name,
            "model_version": MODEL,
            "outcome": self.outcomes[score],
            "digest": chance.randbytes(32).hex(),
            "judged_at": at,
            "settled": True,
        }
        if is_flagged:
            self._flag(tables, self.rows[place], case, image)
        else:
            tables["allowed cases"].append(case)
            tables["allowed images"].append(image)

    def _flag(
        self, tables: Tables, row: CommunityRow, case: dict[str, Any], image: dict[str, Any]
    ) -> None:
        row.posts_flagged += 1
        at, tasks, resolution = case["created_at"], [Action.FLAG], None
        if self.chance.random() < RULED:
            hate = self.chance.random() < CONFIRMED
            resolution = Resolution.CONFIRMED if hate else Resolution.CLEARED
            tasks += [Action.REMOVE, Action.NOTIFY] * hate
            row.learnt_at = at + timedelta(minutes=20)
            tables["rulings"].append(
                {key: case[key] for key in ("community_id", "post_id", "author_id")}
                | {"case_id": case["id"], "case_number": row.posts_flagged, "position": 0}
                | {"digest": image["digest"], "found": image["outcome"], "base": base_of(MODEL)}
                | {"moderator_id": "2", "source": Source.REVIEW, "hate": hate}
                | {"ruled_at": row.learnt_at}
            )
        review = {"resolution": resolution, "resolved_by": resolution and "2", "folded": False}
        tables["cases"].append(case | review | {"number": row.posts_flagged, "rule": "hate"})
        shown = {"evidence": self.picture, "boxed": self.picture, "explanation": self.explanation}
        tables["images"].append(image | shown)
        tables["actions"] += [
            {"case_id": case["id"], "action": task, "state": StepState.DONE}
            | {"first_tried_at": at, "finished_at": at, "automatic": task == Action.FLAG}
            for task in tasks
        ]


def _json(value: Assessment | Explanation) -> bytes:
    return value.model_dump_json().encode()
