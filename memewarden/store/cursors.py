"""How far each adapter has read, so that it can catch up after downtime."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import select

from memewarden.store.database import Sessions
from memewarden.store.schema import CursorRow


@dataclass(frozen=True)
class Cursors:
    """Named strings that only their adapter reads. The community "" is the whole platform.

    A community's cursors go when the bot leaves it.
    """

    sessions: Sessions

    def get(self, platform: str, community: str, name: str) -> str | None:
        """Return one cursor, if it was ever set."""
        with self.sessions.begin() as session:
            row = session.get(CursorRow, (platform, community, name))
            return row.value if row else None

    def get_all(self, platform: str, name: str) -> dict[str, str]:
        """Return the cursor of this name in every community that has one."""
        with self.sessions.begin() as session:
            rows = session.scalars(select(CursorRow).filter_by(platform=platform, name=name))
            return {row.community: row.value for row in rows}

    def set(self, platform: str, community: str, name: str, value: str) -> None:
        """Move one cursor."""
        self.set_all(platform, name, {community: value})

    def set_all(self, platform: str, name: str, values: Mapping[str, str]) -> None:
        """Move the cursor of this name in several communities."""
        with self.sessions.begin() as session:
            for community, value in values.items():
                row = CursorRow(platform=platform, community=community, name=name, value=value)
                session.merge(row)
