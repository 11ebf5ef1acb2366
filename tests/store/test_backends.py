import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr
from sqlalchemy import text

from memewarden.errors import StoreUnavailable
from memewarden.store import open_configured
from memewarden.store import postgres as backend
from memewarden.store.database import backend_of
from tests.fakes.postgres import PASSWORD, postgres_only, sqlite_only
from tests.fakes.posts import FLAGS, decided, open_case, set_up, sql


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(backend, "CLAIM_PATIENCE", "500ms")


def test_the_transactions_of_separate_processes_take_turns(store, settings):
    set_up(store)

    def count(_):
        with backend_of(settings).connect() as engine:
            for _ in range(20):
                with engine.begin() as connection:
                    seen = connection.scalar(text("SELECT posts_scanned FROM communities"))
                    connection.execute(text(f"UPDATE communities SET posts_scanned = {seen + 1}"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    assert sql(settings.data_dir, "SELECT posts_scanned FROM communities") == [(60,)]


def test_a_nul_in_a_rules_name_stalls_nothing(store):
    set_up(store, policy=FLAGS.replace(b"name: hate", rb'name: "ha\0te"'))
    assert decided(store, 0.7).verdict.decision.rule[::3] == "ht"


def test_a_second_bot_is_refused_but_a_command_is_not(settings):
    with open_configured(settings, sole=True) as first:
        with (
            pytest.raises(StoreUnavailable, match="already running"),
            open_configured(settings, sole=True),
        ):
            pass
        with open_configured(settings) as command:
            set_up(command)
        assert first.communities.get("test", "home")


@postgres_only
def test_a_bot_that_was_replaced_in_an_outage_can_do_nothing(settings, postgres, monkeypatch):
    with open_configured(settings, sole=True) as first:
        with postgres.down(), pytest.raises(StoreUnavailable, match="Cannot use the database"):
            set_up(first)
        with (
            open_configured(settings, sole=True),
            pytest.raises(StoreUnavailable, match="already running"),
        ):
            set_up(first)
        monkeypatch.setattr(backend, "CLAIM_PATIENCE", "60s")
        assert set_up(first)


@postgres_only
def test_a_transaction_that_is_cut_off_leaves_nothing(store, settings):
    set_up(store)
    with pytest.raises(StoreUnavailable), store.cases.sessions.begin() as session:
        session.execute(text("UPDATE communities SET posts_scanned = 1"))
        pid = session.scalar(text("SELECT pg_backend_pid()"))
        sql(settings.data_dir, f"SELECT pg_terminate_backend({pid}, 60000)")
    assert sql(settings.data_dir, "SELECT posts_scanned FROM communities") == [(0,)]
    assert store.communities.get("test", "home")


@postgres_only
@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        (PASSWORD, "wrong-sesame", "password authentication failed"),
        (PASSWORD, "open@sesame", "percent-encoded"),
        (f"{PASSWORD}@", "sesame", "must look like"),
        ("/test_", "/absent_", "does not exist"),
        ("postgresql://", "mysql://", "must look like"),
        ("?host", "?sesame=1&host", "must look like"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(settings, old, new, advice):
    url = SecretStr(settings.database_url.get_secret_value().replace(old, new))
    with (
        pytest.raises(StoreUnavailable, match=advice) as caught,
        open_configured(settings.model_copy(update={"database_url": url})),
    ):
        pass
    shown = "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in shown and "sesame" not in shown


@sqlite_only
def test_a_full_disk_is_an_outage_that_passes(store):
    def allow(pages):
        with store.cases.sessions.begin() as session:
            session.execute(text(f"PRAGMA max_page_count = {pages}"))

    set_up(store)
    allow(1)
    with pytest.raises(StoreUnavailable, match="disk is full"):
        open_case(store, bytes(10**6))
    allow(10**6)
    assert open_case(store, bytes(10**6)) and store.backlog.depth()[0] == 1
