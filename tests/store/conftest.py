"""Every test that takes `settings` or `store` runs on SQLite and on PostgreSQL."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memewarden.config.settings import Settings
from memewarden.store.database import backend_of
from tests.fakes.fixtures import store
from tests.fakes.postgres import URLS

__all__ = ["store"]


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.param


@pytest.fixture
def settings(database, request, tmp_path):
    paths = {"_env_file": None, "data_dir": tmp_path / "data", "key_file": tmp_path / "key"}
    if database == "sqlite":
        yield Settings(**paths)
        return
    with request.getfixturevalue("postgres").database() as url:
        URLS[paths["data_dir"]] = url
        yield Settings(**paths, database_url=url)


@pytest.fixture
def first_release(settings, tmp_path):
    settings.key_file.write_text("01" * 32)
    with closing(sqlite3.connect(file := tmp_path / "first-release.db")) as database:
        database.executescript(Path(__file__).with_name("first_release.sql").read_text())
    backend_of(settings).load(file)
