"""The schema's history, and how a database is taken through it."""

from functools import cache

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from memewarden.errors import StoreUnavailable

VERSION_TABLE = "alembic_version"


@cache
def revisions() -> tuple[str, ...]:
    """Return every revision that this release knows, the newest first."""
    return tuple(each.revision for each in ScriptDirectory.from_config(_config()).walk_revisions())


def revision_of(connection: Connection) -> str | None:
    """Return a database's revision, or None if it is empty. Raise StoreUnavailable if too new."""
    found = MigrationContext.configure(connection).get_current_revision()
    if found and found not in revisions():
        raise StoreUnavailable(
            f"The database was written by a newer memewarden (revision {found}). "
            "Upgrade to open it, or restore a backup from before the upgrade."
        )
    return found


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Migrate a database, inside the connection's transaction."""
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "memewarden.store:migrations")
    return config
