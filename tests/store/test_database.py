import stat
from threading import Thread

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from cryptography.exceptions import InvalidTag
from hypothesis import given
from hypothesis import strategies as st

from memewarden.errors import StoreUnavailable
from memewarden.moderation.assessment import NotScanned
from memewarden.moderation.case import StepState
from memewarden.moderation.explanation import Explanation
from memewarden.moderation.policy import Action, preset
from memewarden.store import open_configured
from memewarden.store.cipher import Cipher
from memewarden.store.database import FILE_NAME, backend_of
from memewarden.store.schema import Row
from memewarden.store.sqlite import Sqlite
from tests.fakes.judge import assessment
from tests.fakes.postgres import sqlite_only
from tests.fakes.posts import REMOVES, carry_out, decided, open_case, set_up, sql


def reopen(settings):
    with open_configured(settings) as store:
        return store.communities.get("test", "home")


def test_the_migrations_build_the_schema(store, settings):
    with backend_of(settings).read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_a_database_from_the_first_release_still_opens(settings, first_release):
    with open_configured(settings) as store:
        [due] = store.actions.due("test").values()
        case = store.cases.get(due)
        [ticket] = store.backlog.admit(8)
        assert store.backlog.read(ticket) == (b"original", preset("balanced"))
        assert store.communities.get("test", "home").policy.rules[0].name == "certain"
        assert store.communities.was_invited("test", "home")
        assert carry_out(store, case) == [Action.NOTIFY, Action.FLAG]
        store.reviews.rule(case.id, "moderator", hate=True)
        store.backlog.finish(ticket, assessment(0.1))
        later = decided(store, 0.6)
        assert (later.number, later.earlier_confirmed) == (2, (1,))

    assert case.number == 1 and case.community.options.all_private_channels
    assert case.post.author_name == "Marguerite"
    assert [image.outcome for image in case.images] == [
        NotScanned(reason="too large"),
        assessment(0.95, "some words"),
    ]
    assert case.deciding_image.evidence == b"evidence"
    assert case.has(Action.REMOVE, StepState.DONE)
    assert case.next_task == Action.NOTIFY


def test_a_card_from_the_first_release_is_redrawn_and_nothing_is_done_again(
    settings, first_release
):
    sql(settings.data_dir, "UPDATE actions SET state = 'done', reference = 'a card'")
    sql(settings.data_dir, "UPDATE cases SET state = 'closed', due_at = NULL WHERE flagged")
    with open_configured(settings) as store:
        store.cases.settle()
        [due] = store.actions.due("test").values()
        case = store.cases.get(due)
        assert (case.card, carry_out(store, case)) == ("a card", [])
        assert store.actions.due("test") == {}


@sqlite_only
def test_pictures_and_text_never_reach_the_disk_in_the_clear(store, settings):
    set_up(store, policy=REMOVES)
    open_case(store, b"first-original", b"second-original")
    ticket = store.backlog.admit(1)[0]
    store.backlog.finish(
        ticket, assessment(0.9, "private words"), evidence=b"reduced-copy", features=b"its-features"
    )
    store.backlog.finish(store.backlog.admit(1)[0], assessment(0.1))
    store.cases.settle()
    explanation = Explanation(keywords=["a-keyword"])
    store.unexplained.finish(store.unexplained.admit(1)[0], explanation, b"boxed-copy")
    carry_out(store, store.cases.get(ticket.case_id))
    store.reviews.appeal(ticket.case_id, "7", "a-plea")

    on_disk = b"".join(file.read_bytes() for file in settings.data_dir.iterdir())
    assert ticket.case_id.encode() in on_disk
    for secret in (
        b"-original",
        b"private words",
        b"reduced-copy",
        b"holiday",
        b"Marguerite",
        b"its-features",
        b"a-keyword",
        b"boxed-copy",
        b"a-plea",
    ):
        assert secret not in on_disk


@sqlite_only
def test_only_this_user_can_read_the_data_and_the_key(store, settings):
    for path in (settings.data_dir, *settings.data_dir.iterdir(), settings.key_file):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_a_lost_key_is_not_replaced(store, settings):
    settings.key_file.unlink()
    with pytest.raises(StoreUnavailable, match="Restore the key"):
        reopen(settings)
    assert not settings.key_file.exists()


@pytest.mark.parametrize("key", ["ab" * 32, "not a key", ""])
def test_a_wrong_key_is_refused(store, settings, key):
    settings.key_file.write_text(key)
    with pytest.raises(StoreUnavailable, match="Restore the key"):
        reopen(settings)


def test_a_database_from_a_later_release_is_refused(store, settings):
    sql(settings.data_dir, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreUnavailable, match="newer memewarden"):
        reopen(settings)


@sqlite_only
def test_a_file_that_is_no_database_is_named(settings):
    settings.data_dir.mkdir()
    (settings.data_dir / FILE_NAME).write_text("shopping list\n" * 100)
    with pytest.raises(StoreUnavailable, match=f"{FILE_NAME}: file is not a database"):
        reopen(settings)


@given(st.binary(), st.integers(min_value=0))
def test_a_sealed_value_opens_unless_it_was_altered(plain, place):
    cipher = Cipher(bytes(32))
    sealed = bytearray(cipher.seal(plain))
    assert cipher.unseal(bytes(sealed)) == plain
    sealed[place % len(sealed)] ^= 1
    with pytest.raises(InvalidTag):
        cipher.unseal(bytes(sealed))


def test_closing_strands_no_thread_that_waits_for_its_turn(tmp_path):
    with Sqlite(tmp_path / "database").connect() as engine, engine.connect():
        threads = [Thread(target=lambda: engine.connect().close(), daemon=True) for _ in range(4)]
        for thread in threads:
            thread.start()
            thread.join(0.02)
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()
