"""What the compose file must keep true. No container is started."""

import re

import yaml
from typer.testing import CliRunner

from memewarden.cli import app
from memewarden.config.settings import PREFIX, Settings
from tests.fakes.fixtures import ROOT

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
WORKERS = [SERVICES["worker"], SERVICES["gpu-worker"]]


def test_a_worker_holds_no_token_and_cannot_reach_the_data():
    for worker in WORKERS:
        assert "env_file" not in worker and "container_name" not in worker
        assert not re.search("TOKEN|SECRET|DATABASE|POSTGRES", str(worker["environment"]))
        assert worker["volumes"] == ["models:/models"]
        assert set(worker["networks"]).isdisjoint(SERVICES["postgres"]["networks"])


def test_only_the_console_is_published_and_only_on_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports == ["127.0.0.1:8750:8750"]


def test_redis_has_a_password_and_keeps_nothing():
    _, *words = SERVICES["redis"]["command"]
    options = dict(zip(words[::2], words[1::2], strict=True))
    assert options == {"--save": "", "--appendonly": "no", "--requirepass": "${REDIS_PASSWORD}"}
    assert "volumes" not in SERVICES["redis"]


def test_each_command_and_health_check_is_one_that_exists():
    assert all("healthcheck" in service for service in SERVICES.values())
    for service in (SERVICES["bot"], *WORKERS):
        for words in (service["command"][1:], service["healthcheck"]["test"][2:]):
            assert CliRunner().invoke(app, [*words, "--help"]).exit_code == 0


def test_each_setting_is_documented_and_no_file_names_another():
    names = {name.upper() for name in Settings.model_fields}
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs/settings.md").read_text()))
    for file in ("docker-compose.yml", "Dockerfile", ".env.example", "docs/operations.md"):
        assert set(re.findall(rf"{PREFIX}(\w+)", (ROOT / file).read_text())) <= names
