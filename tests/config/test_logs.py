import json
import logging

from hypothesis import given
from hypothesis import strategies as st

from memewarden.config.logs import JsonFormatter, TextFormatter
from memewarden.config.settings import Settings


def record(words, error=None):
    fields = {"msg": "Case 1: %s", "args": (words,), "levelname": "INFO"}
    return logging.makeLogRecord(fields | {"exc_info": error and (type(error), error, None)})


@given(st.text())
def test_any_text_is_one_line_of_json_that_reads_back(words):
    [line] = JsonFormatter([]).format(record(words)).splitlines()
    assert line.isascii() and json.loads(line)["message"] == f"Case 1: {words}"


@given(st.text(st.sampled_from("a \n\r\x0b\x1b\x85\u2028\u202e")))
def test_no_text_forges_a_line_or_commands_a_terminal(words):
    first, *rest = TextFormatter([]).format(record(words)).splitlines()
    assert all(line.startswith("  ") for line in rest) and "".join([first, *rest]).isprintable()


def test_no_secret_is_logged_even_by_a_library_or_a_traceback():
    settings = Settings(
        _env_file=None,
        discord_token="a-long-bot-token",
        database_url="postgresql://me:correct%20horse%20battery@db/memewarden",
    )
    words = "a-long-bot-token, correct horse battery, correct%20horse%20battery"
    for kind in (TextFormatter, JsonFormatter):
        line = kind(settings.secret_values()).format(record(words, ValueError(words)))
        assert line.count("[secret]") == 6 and "horse" not in line and "token" not in line
