import pytest
from pydantic import ValidationError

from memewarden.config.settings import Settings


@pytest.mark.parametrize("written", ["12,34", " 12, 34, ", "12 34"])
def test_allowed_servers_are_ids_between_commas_or_spaces(monkeypatch, written):
    monkeypatch.setenv("MEMEWARDEN_DISCORD_SERVERS", written)
    assert Settings().discord_servers == {12, 34}


def test_a_servers_name_is_refused(monkeypatch):
    monkeypatch.setenv("MEMEWARDEN_DISCORD_SERVERS", "12, My Server")
    with pytest.raises(ValidationError, match='"My" is not a server\'s id'):
        Settings()
