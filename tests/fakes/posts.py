"""Policies and posts for tests, and a direct look into the database."""

import itertools
import sqlite3
from contextlib import closing

from memewarden.moderation.case import Step, StepState
from memewarden.moderation.post import Post
from memewarden.store.database import FILE_NAME
from memewarden.store.opening import NewImage
from tests.fakes import postgres
from tests.fakes.judge import assessment

FLAGS = b"""
rules:
  - {name: hate, when: {hate: ">= 0.5"}, do: [flag]}
"""
REMOVES = b"""
rules:
  - {name: certain, when: {hate: ">= 0.9"}, do: [remove, notify]}
  - {name: hate, when: {hate: ">= 0.5"}, do: [flag]}
"""

# Clear of the ids in the first release's database.
_numbers = itertools.count(1001)


def set_up(store, community="home", policy=FLAGS):
    return store.communities.set_up(
        "test", community, review_channel="review", set_by="admin", policy=policy
    )


def post(community="home", **fields):
    usual = {"url": "link", "channel": "general", "author": "7", "author_name": "Marguerite"}
    return Post(platform="test", community=community, id=str(next(_numbers)), **usual | fields)


def open_case(store, *contents, community="home"):
    """Open a case in a community that is set up, and return its id."""
    images = [NewImage(str(n), f"holiday-{n}.png", content) for n, content in enumerate(contents)]
    return store.cases.open(store.communities.get("test", community), post(community), images)


def add_images(store, to, *scores, **options):
    """Put new images in a post's case, have them judged with these scores, and return the case."""
    images = [NewImage(str(n := next(_numbers)), "a.png", b"%d" % n) for _ in scores]
    case_id = store.cases.open(store.communities.get("test", to.community), to, images, **options)
    for ticket, score in zip(store.backlog.admit(8), scores, strict=True):
        store.backlog.finish(ticket, assessment(score, "words"), evidence=b"copy", features=b"seen")
    store.cases.settle()
    return store.cases.get(case_id)


def decided(store, *scores, **fields):
    """Return a new case whose images have these scores."""
    return add_images(store, post(**fields), *scores)


def carry_out(store, case):
    """Do a case's tasks as a dispatcher would, and return those that were done."""
    done = []
    while task := (case := store.cases.get(case.id)).next_task:
        if store.actions.begin(case.id, task):
            store.actions.finish(case, task, Step(StepState.DONE, reference=f"{task}-{case.id}"))
            done.append(task)
    store.actions.shown(case)
    return done


def sql(data_dir, statement, *values):
    if url := postgres.URLS.get(data_dir):
        return postgres.execute(url, statement, values)
    with closing(sqlite3.connect(data_dir / FILE_NAME, timeout=60)) as database, database:
        return database.execute(statement, values).fetchall()
