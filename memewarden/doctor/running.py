"""Ask after the bot and the worker that run on this machine. A container does so often."""

import json
import socket
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from memewarden.config.settings import Settings
from memewarden.errors import MissingSetting

PATIENCE_SECONDS = 10
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def bot_is_live(settings: Settings) -> bool:
    """Whether a bot answers at the console's address, and is not stuck."""
    try:
        return _get(settings, "/health/live")[0] == HTTPStatus.OK
    except (OSError, HTTPException):
        return False


def bot_readiness(settings: Settings) -> dict[str, bool] | None:
    """Return what the running bot says of each part, or None if no bot answers."""
    try:
        parts = json.loads(_get(settings, "/health/ready")[1])
    except (OSError, HTTPException, ValueError):
        return None
    return parts if isinstance(parts, dict) and "workers" in parts else None


def worker_is_live(settings: Settings) -> bool:
    """Whether Redis knows of a live worker on this machine, or raise QueueUnavailable."""
    from memewarden.workers.queue import JobQueue
    from memewarden.workers.wire import connect

    if not settings.redis_url:
        raise MissingSetting("Set MEMEWARDEN_REDIS_URL to the Redis that the worker uses.")
    with connect(settings.redis_url.get_secret_value()) as connection:
        return socket.gethostname() in JobQueue(connection).worker_hosts()


def _get(settings: Settings, path: str) -> tuple[int, bytes]:
    host = _LOOPBACK_OF.get(settings.console_host, settings.console_host)
    with closing(HTTPConnection(host, settings.console_port, PATIENCE_SECONDS)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read(2**16)
