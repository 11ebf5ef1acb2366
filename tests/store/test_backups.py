import os
import sqlite3
import stat
import time
from contextlib import closing

import pytest
from sqlalchemy import select
from typer.testing import CliRunner

from memewarden.cli import app, operations
from memewarden.errors import Refused, StoreUnavailable
from memewarden.store import backups, open_configured
from memewarden.store.database import FILE_NAME, backend_of, stored_revision
from memewarden.store.schema import Row
from tests.fakes.postgres import postgres_only, sqlite_only
from tests.fakes.posts import REMOVES, carry_out, decided, open_case, set_up, sql

A_VERSION = """
INSERT INTO versions (state, base, digest, created_at, as_of, sources, report, untold)
VALUES ('retired', '', '', '2026-01-01 00:00:00', '2026-01-01 00:00:00', '[]', '{}', false)
RETURNING id
"""


@pytest.fixture
def command(settings, monkeypatch):
    def command(*words, on=settings):
        monkeypatch.setattr(operations, "settings_for", lambda: on)
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    return command


def every_row(settings):
    with backend_of(settings).read() as connection:
        return {
            name: sorted(map(repr, connection.execute(select(table))))
            for name, table in Row.metadata.tables.items()
        }


def fill(store):
    set_up(store, policy=REMOVES)
    carry_out(store, case := decided(store, 0.95, 0.1))
    store.reviews.rule(case.id, "moderator", hate=True)
    open_case(store, b"\x00 waits")
    return case


def test_a_backup_of_a_running_bot_restores_every_row(settings, command, tmp_path):
    file = tmp_path / "elsewhere" / "backup.db"
    with open_configured(settings, sole=True) as store:
        case = fill(store)
        [(deleted,)] = sql(settings.data_dir, A_VERSION)
        sql(settings.data_dir, "DELETE FROM versions")
        before = every_row(settings)
        command("backup", file)
        store.privacy.erase_member(case.community, "7")
    assert list(file.parent.iterdir()) == [file] and stat.S_IMODE(file.stat().st_mode) == 0o600
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA journal_mode").fetchall() == [("delete",)]

    with pytest.raises(Refused, match="add --replace"):
        command("restore", file)
    command("restore", file, "--replace")
    assert every_row(settings) == before
    with open_configured(settings) as store:
        assert store.cases.get(case.id).deciding_image.evidence == b"copy"
        assert open_case(store, b"the numbering goes on")
    assert sql(settings.data_dir, A_VERSION) == [(deleted + 1,)]


@postgres_only
def test_restoring_sqlites_file_moves_a_bot_to_postgresql(settings, command):
    old = settings.model_copy(update={"database_url": None})
    with open_configured(old) as store:
        fill(store)
    command("restore", settings.data_dir / FILE_NAME, "--replace")
    assert every_row(settings) == every_row(old)


def test_an_upgrade_first_makes_a_private_backup_that_does_not_last(settings, first_release):
    with open_configured(settings):
        [backup] = (settings.data_dir / backups.FOLDER).iterdir()
    for path in (settings.data_dir, backup.parent, backup):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    with closing(sqlite3.connect(backup)) as database:
        kept = database.execute("SELECT version_num, count(*) FROM alembic_version, cases")
        assert kept.fetchall() == [("0001", 2)]

    operators_own = backup.with_name("mine.db")
    operators_own.touch()
    backups.expire_backups(settings.data_dir)
    assert backup.exists()
    for path in (backup, operators_own):
        os.utime(path, (0, time.time() - backups.KEEP.total_seconds() - 1))
    backups.expire_backups(settings.data_dir)
    assert list(backup.parent.iterdir()) == [operators_own]


def test_no_backup_means_no_upgrade(settings, first_release):
    settings.data_dir.mkdir(exist_ok=True)
    (settings.data_dir / backups.FOLDER).touch()
    with pytest.raises(StoreUnavailable, match="not upgraded"), open_configured(settings):
        pass
    assert stored_revision(backend_of(settings)) == "0001"


@sqlite_only
def test_nothing_is_upgraded_or_restored_under_a_running_bot(
    settings, first_release, command, tmp_path
):
    command("backup", tmp_path / "backup.db")
    with backend_of(settings).connect(sole=True):
        with pytest.raises(StoreUnavailable, match="already running"), open_configured(settings):
            pass
        with pytest.raises(StoreUnavailable, match="already running"):
            command("restore", tmp_path / "backup.db", "--replace")


@sqlite_only
def test_a_bad_backup_is_refused_and_nothing_is_lost(store, settings, command, tmp_path):
    fill(store)
    command("backup", file := tmp_path / "backup.db")
    before, whole = every_row(settings), file.read_bytes()
    for content in (b"", b"shopping list\n" * 100, whole[: len(whole) // 2]):
        (bad := tmp_path / "bad.db").write_bytes(content)
        with pytest.raises(StoreUnavailable, match=r"bad\.db"):
            command("restore", bad, "--replace")
    settings.key_file.write_text("ab" * 32)
    with pytest.raises(StoreUnavailable, match="not this database's key"):
        command("restore", file, "--replace")
    assert every_row(settings) == before


@sqlite_only
def test_a_ruined_database_can_be_restored(settings, command, tmp_path):
    with open_configured(settings) as store:
        fill(store)
    before = every_row(settings)
    command("backup", tmp_path / "backup.db")
    (settings.data_dir / FILE_NAME).write_text("ruined" * 1000)
    command("restore", tmp_path / "backup.db", "--replace")
    assert every_row(settings) == before


@sqlite_only
def test_a_backup_overwrites_nothing_by_mistake(store, settings, command, tmp_path):
    command("backup", file := tmp_path / "backup.db")
    with pytest.raises(Refused, match="exists"):
        command("backup", file)
    assert command("backup", file, "--replace").exit_code == 0
    (settings.data_dir / "memewarden.lock").touch()
    for own in (settings.key_file, *settings.data_dir.glob("memewarden.*")):
        with pytest.raises(Refused, match="own files"):
            command("backup", own, "--replace")
