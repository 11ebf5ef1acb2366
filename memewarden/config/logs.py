"""Where the log goes, and in what form. No secret reaches it, and no text can forge a line."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

from memewarden.config.settings import Settings

# To hide a shorter one, which may be an ordinary word, would give it away.
SHORTEST_SECRET = 12
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class TextFormatter(logging.Formatter):
    """A record's first line starts at the margin, and no other line does."""

    def __init__(self, secrets: list[str], template: str = "%(message)s") -> None:
        super().__init__(template, "%Y-%m-%d %H:%M:%S")
        long_enough = (secret for secret in secrets if len(secret) >= SHORTEST_SECRET)
        self._secrets = sorted(long_enough, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        text = self._hide(super().format(record))
        return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text).replace("\n", "\n  ")

    def _hide(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


class JsonFormatter(TextFormatter):
    """One object on one line, in ASCII."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": self._hide(record.getMessage()),
        }
        if record.exc_info:
            entry["exception"] = self._hide(self.formatException(record.exc_info))
        return json.dumps(entry)


def configure(settings: Settings) -> None:
    """Send this process's log, its libraries' and their warnings to standard error."""
    handler: logging.Handler = logging.StreamHandler()
    secrets = settings.secret_values()
    if settings.log_format == "json":
        handler.setFormatter(JsonFormatter(secrets))
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.logging import RichHandler

        handler = RichHandler(console=Console(stderr=True), show_path=False, log_time_format="%X")
        handler.setFormatter(TextFormatter(secrets))
    else:
        handler.setFormatter(TextFormatter(secrets, "%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("memewarden").setLevel(logging.INFO)
    logging.captureWarnings(True)
