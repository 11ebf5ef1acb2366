import shutil
import socket

from pydantic import SecretStr

from memewarden.doctor import machine, services
from memewarden.doctor.running import worker_is_live
from tests.doctor.conftest import faults
from tests.fakes.fixtures import fake_worker
from tests.fakes.posts import sql


def changed(settings, **changes):
    return settings.model_copy(update=changes)


def test_a_new_installation_is_sound_and_is_left_as_it_was(settings, tmp_path):
    settings = changed(settings, cache_dir=tmp_path / "cache")
    found = [*services.database(settings)[0], *services.redis(settings), *machine.models(settings)]
    assert [each.level for each in found[:3]] == ["ok"] * 3 and list(tmp_path.iterdir()) == []


def test_the_key_is_checked_and_a_pending_upgrade_is_not_made(store, settings):
    assert faults(services.database(settings)[0]) == []
    sql(settings.data_dir, "UPDATE alembic_version SET version_num = '0003'")
    settings.key_file.chmod(0o644)
    pending, exposed = services.database(settings)[0]
    assert "upgraded at the next start" in pending.words and "chmod 600" in exposed.words
    assert sql(settings.data_dir, "SELECT * FROM alembic_version") == [("0003",)]
    settings.key_file.write_text("ab" * 32)
    [wrong] = faults(services.database(settings)[0])
    assert "Restore the key" in wrong


async def test_redis_must_answer_keep_nothing_and_have_a_worker(settings, queue, redis_url):
    [absent] = faults(services.redis(changed(settings, redis_url=SecretStr(redis_url + "-not"))))
    assert "Start it" in absent

    settings = changed(settings, redis_url=SecretStr(redis_url))
    queue.connection.config_set("save", "3600 1")
    persistent, idle = faults(services.redis(settings))
    assert "--appendonly no" in persistent and "memewarden worker" in idle
    assert not worker_is_live(settings)

    queue.connection.config_set("save", "")
    async with fake_worker(redis_url):
        assert faults(services.redis(settings)) == [] and worker_is_live(settings)


def test_a_port_that_another_program_holds_is_a_fault(settings):
    with socket.create_server(("127.0.0.1", 0)) as other:
        settings = changed(settings, console_port=other.getsockname()[1])
        [taken] = faults(services.console(settings, is_running=False))
        assert "MEMEWARDEN_CONSOLE_PORT" in taken
        assert faults(services.console(settings, is_running=True)) == []


def test_a_machine_that_is_too_small_is_a_fault(settings, tmp_path, monkeypatch):
    [no_model] = faults(machine.models(changed(settings, model_dir=tmp_path)))
    assert "MEMEWARDEN_MODEL_DIR" in no_model

    usage = shutil.disk_usage(tmp_path)
    for free, level in ((10**8, "FAULT"), (10**9, "note"), (10**10, "ok")):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        assert machine.disk(settings).level == level

    monkeypatch.setattr(machine, "CONTAINERS_LIMIT", limit := tmp_path / "memory.max")
    limit.write_text("1000000000\n")
    assert machine.memory(settings).level == "FAULT"
    assert machine.memory(changed(settings, redis_url=SecretStr("elsewhere"))).level == "note"
