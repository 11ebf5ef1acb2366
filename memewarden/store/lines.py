"""A table of images that wait for a worker, and whose turn it is."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, or_, select, update

from memewarden.store.cipher import Cipher
from memewarden.store.database import Sessions
from memewarden.store.schema import BacklogRow, CommunityRow, ImageRow, UnexplainedRow

# So that the end of a great raid holds up neither the database nor other images.
COPIES_AT_ONCE = 100


@dataclass(frozen=True)
class Ticket:
    """An image that has been admitted to the queue, and how often it has failed there.

    It stands for every copy of its file that waits in its community.
    """

    image_id: int
    case_id: str
    failures: int
    community_id: int
    digest: str | None
    size: int

    @property
    def file(self) -> tuple[int, str | int]:
        """What it has in common with its copies."""
        return self.community_id, self.digest or self.image_id


@dataclass(frozen=True)
class Left:
    """The images that have left a line.

    A file with copies still waiting has an heir, which is admitted and is owed the same answer.
    """

    tickets: list[Ticket]
    heirs: list[Ticket]


class Statements:
    """A line's statements, built once, since building one takes longer than running it."""

    def __init__(self, table: type[BacklogRow | UnexplainedRow], size: ColumnElement[int]) -> None:
        some = table.image_id.in_(bindparam("ids", expanding=True))
        files: Any = bindparam("digests", expanding=True)
        self.tickets = select(
            table.image_id, ImageRow.case_id, table.failures, table.community_id, table.digest, size
        ).join(ImageRow)
        self.admitted = self.tickets.where(table.admitted).order_by(table.image_id)
        self.these = self.tickets.where(some)
        waiting = ~table.admitted
        has_waiting = select(table.image_id).where(waiting, table.community_id == CommunityRow.id)
        self.in_turn = (
            select(CommunityRow.id)
            .where(has_waiting.exists())
            .order_by(CommunityRow.last_turn, CommunityRow.id)
        )
        here = table.community_id == bindparam("community")
        self.oldest = (
            self.tickets.where(waiting, here, table.image_id > bindparam("after"))
            .where(or_(table.digest.is_(None), table.digest.not_in(files)))
            .order_by(table.image_id)
            .limit(bindparam("most"))
        )
        self.copies = self.tickets.where(table.digest.in_(files))
        self.admit = update(table).where(some).values(admitted=True)
        self.fail = update(table).where(some).values(failures=table.failures + 1)
        self.leave = delete(table).where(some)


_LAST_TURN = select(func.max(CommunityRow.last_turn))
_TAKE_TURN = (
    update(CommunityRow)
    .where(CommunityRow.id == bindparam("community"))
    .values(last_turn=bindparam("turn"))
)


@dataclass(frozen=True)
class Line:
    """Waiting images. Any of them can be erased while a worker has it."""

    sql: ClassVar[Statements]

    sessions: Sessions
    cipher: Cipher

    def count_failure(self, ticket: Ticket) -> None:
        """Note that one more job for this image has failed."""
        with self.sessions.begin() as session:
            if self._standing(session.connection(), [ticket]):
                session.connection().execute(self.sql.fail, {"ids": [ticket.image_id]})

    def _admit(
        self, database: Connection, limit: int, most_bytes: float, but: Sequence[int] = ()
    ) -> tuple[list[Ticket], list[Ticket]]:
        """Admit images, and return those that were in and those that are new."""
        old = [Ticket(*row) for row in database.execute(self.sql.admitted)]
        new: list[Ticket] = []
        if (room := limit - len(old)) <= 0:
            return old, []
        size = sum(ticket.size for ticket in old)
        for ticket in self._in_turn(database, old, room, but):
            # One that does not fit keeps its turn, or small images would starve it.
            if (size := size + ticket.size) > most_bytes and (old or new):
                break
            new.append(ticket)
            if len(new) == room:
                break
        if new:
            database.execute(self.sql.admit, {"ids": [ticket.image_id for ticket in new]})
        return old, new

    def _in_turn(
        self, database: Connection, admitted: list[Ticket], room: int, but: Sequence[int]
    ) -> Iterator[Ticket]:
        """Yield each community's oldest image, the one whose last turn was longest ago first."""

        def oldest(community: int) -> Iterator[Ticket]:
            seen = {each.digest for each in admitted if each.community_id == community}
            after = 0
            while True:
                known = [digest for digest in seen if digest]
                asked = {"community": community, "digests": known, "after": after, "most": room}
                rows = database.execute(self.sql.oldest, asked).all()
                for ticket in (Ticket(*row) for row in rows):
                    after = ticket.image_id
                    if not (ticket.digest and ticket.digest in seen):
                        seen.add(ticket.digest)
                        yield ticket
                if len(rows) < room:
                    return

        communities = database.scalars(self.sql.in_turn).all()
        lines = deque(oldest(each) for each in communities if each not in but)
        while lines:
            line = lines.popleft()
            if ticket := next(line, None):
                yield ticket
                lines.append(line)

    def _note_turns(self, database: Connection, tickets: list[Ticket]) -> None:
        if tickets:
            first = database.scalars(_LAST_TURN).one() + 1
            last = {ticket.community_id: turn for turn, ticket in enumerate(tickets, first)}
            turns = [{"community": community, "turn": turn} for community, turn in last.items()]
            database.execute(_TAKE_TURN, turns)

    def _standing(self, database: Connection, tickets: Sequence[Ticket]) -> list[Ticket]:
        """Return the tickets whose images still wait. SQLite reuses a deleted image's id."""
        rows = database.execute(self.sql.these, {"ids": [each.image_id for each in tickets]})
        waiting = {(row.image_id, row.case_id) for row in rows}
        return [each for each in tickets if (each.image_id, each.case_id) in waiting]

    def _leave(self, database: Connection, tickets: Sequence[Ticket]) -> Left:
        """Take these images out of the line, with the oldest of their copies."""
        standing = self._standing(database, tickets)
        copies = self._copies(database, standing)
        leaving, staying = standing + copies[:COPIES_AT_ONCE], copies[COPIES_AT_ONCE:]
        database.execute(self.sql.leave, {"ids": [each.image_id for each in leaving]})
        if heirs := list({each.file: each for each in reversed(staying)}.values()):
            database.execute(self.sql.admit, {"ids": [each.image_id for each in heirs]})
        return Left(leaving, heirs)

    def _copies(self, database: Connection, tickets: list[Ticket]) -> list[Ticket]:
        files, ids = {each.file for each in tickets}, {each.image_id for each in tickets}
        digests = [each.digest for each in tickets if each.digest]
        alike = (Ticket(*row) for row in database.execute(self.sql.copies, {"digests": digests}))
        copies = [each for each in alike if each.file in files and each.image_id not in ids]
        return sorted(copies, key=lambda each: each.image_id)
