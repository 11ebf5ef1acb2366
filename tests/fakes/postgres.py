"""A real PostgreSQL on a socket of its own, from which each test gets a new database."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from memewarden.store import migrations
from memewarden.store.postgres import Postgres
from memewarden.workers.supervisor import TETHER

PASSWORD = "the-databases-password"
# So that a test can move a row back in time in the same words on both databases.
SQLITES_DATETIME = """
CREATE FUNCTION datetime(moment text, shift text) RETURNS timestamp
RETURN (now() AT TIME ZONE 'UTC') + shift::interval
"""

sqlite_only = pytest.mark.parametrize("database", ["sqlite"])
postgres_only = pytest.mark.parametrize("database", ["postgres"])

# Which database `sql` looks into for a data folder.
URLS = {}


class Server:
    """It dies with the tests, however they end."""

    def __init__(self, programs, folder):
        self._programs, self._folder, self._numbers = programs, folder, itertools.count()
        # PostgreSQL refuses to run as root.
        self._as_user = {"cwd": folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password"):
            shutil.chown(path, self._as_user.get("user", os.geteuid()))
        options = "-D data -U tests -A password --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs / "initdb", *options.split()],
            check=True,
            capture_output=True,
            **self._as_user,
        )
        self.start()
        self._execute("CREATE DATABASE migrated")
        with Postgres(self.url("migrated")).connect() as engine, engine.begin() as connection:
            migrations.upgrade(connection)
            connection.exec_driver_sql(SQLITES_DATETIME)

    def url(self, name):
        return f"postgresql://tests:{PASSWORD}@/{name}?host={self._folder}"

    def start(self):
        options = f"-D data -k {self._folder} -F -c listen_addresses= -c shared_buffers=16MB"
        self._process = subprocess.Popen(
            [*TETHER, self._programs / "postgres", *options.split()],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            **self._as_user,
        )
        while not Postgres(self.url("postgres")).is_up():
            assert self._process.poll() is None, "PostgreSQL did not start"
            time.sleep(0.02)

    def stop(self):
        """Cut off every client, and roll back what they have not committed."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        self._process.stdin.close()

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def database(self, template="migrated"):
        name = f"test_{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        yield self.url(name)
        self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def running_server():
    debians = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not (initdb := shutil.which("initdb") or debians):
        pytest.skip("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(initdb).parent, Path(folder))
        try:
            yield server
        finally:
            server.stop()


def execute(url, statement, values):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(statement.replace("?", "%s"), values or None)
        return cursor.fetchall() if cursor.description else []
