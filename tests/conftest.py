import os

import pytest
from hypothesis import settings

from memewarden.config.settings import PREFIX, Settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_operator_settings(tmp_path_factory):
    """Keep a developer's token, Redis and data, in variables or a .env file, out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith(PREFIX)]:
            patch.delenv(name)
        patch.setenv(f"{PREFIX}CONSOLE_PORT", "0")
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session")
def real_judge():
    from memewarden.models.judge import Judge

    return Judge.load(Settings())


@pytest.fixture(scope="session")
def postgres():
    from tests.fakes.postgres import running_server

    with running_server() as server:
        yield server
