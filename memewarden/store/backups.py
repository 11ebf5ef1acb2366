"""Copy the database into one file, and back. Whatever the database, the file is SQLite's."""

import os
import shutil
import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from memewarden.errors import StoreUnavailable
from memewarden.store.backend import Backend

FOLDER = "backups"
# Erasure cannot reach into a backup, so those that the bot makes by itself do not last.
KEEP = timedelta(days=2)
_PREFIX = "before-upgrade-"


def back_up(backend: Backend, file: Path) -> None:
    """Write a backup that only this user can read: all of it, or nothing. A bot may be running."""
    with backend.naming_faults("back up"):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f"{file.name}.", dir=file.parent) as folder:
            partial = Path(folder, "partial")
            partial.touch(mode=0o600)
            backend.dump(partial)
            with partial.open() as written:
                os.fsync(written.fileno())
            partial.replace(file)


def back_up_before_upgrade(backend: Backend, data_dir: Path, revision: str) -> Path:
    """Write a backup that `expire_backups` will delete, and return where it is."""
    file = data_dir / FOLDER / f"{_PREFIX}{revision}.db"
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        back_up(backend, file)
    except (OSError, StoreUnavailable) as error:
        raise StoreUnavailable(
            f"The database was not upgraded, because it could not be backed up to {file}. "
            f"Make room there, or make the folder writable, and start again.\n{error}"
        ) from error
    return file


def expire_backups(data_dir: Path) -> None:
    """Delete the backups of past upgrades, and what is left of any that was cut short."""
    for path in (data_dir / FOLDER).glob(f"{_PREFIX}*"):
        if time.time() - path.stat().st_mtime > KEEP.total_seconds():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
