"""Check the database, Redis, the console's address and the running bot."""

import socket
from collections.abc import Iterator
from ipaddress import ip_address

from redis import RedisError
from sqlalchemy import Connection, select
from sqlalchemy.orm import Session

from memewarden.bot.monitor import PERSISTENT
from memewarden.config.settings import Settings
from memewarden.doctor.findings import Finding, fault, note, ok
from memewarden.errors import QueueUnavailable, StoreUnavailable
from memewarden.moderation.community import Community
from memewarden.moderation.learning import NOT_PERMITTED
from memewarden.store import migrations
from memewarden.store.communities import load_community
from memewarden.store.database import backend_of, check_key
from memewarden.store.schema import CommunityRow
from memewarden.workers.private_redis import find_server
from memewarden.workers.queue import JobQueue
from memewarden.workers.wire import connect

# Those that are set up, by platform and id. None if the database cannot say.
Communities = dict[tuple[str, str], Community] | None


def database(settings: Settings) -> tuple[list[Finding], Communities]:
    """Check the database and its key, and read what the platforms' checks need of it."""
    try:
        backend = backend_of(settings)
    except StoreUnavailable as error:
        return [fault("Database", error)], None
    try:
        with backend.naming_faults("open"), backend.read() as connection:
            revision = migrations.revision_of(connection)
            if not revision:
                return [ok("Database", f"{backend.name} will be set up at the first start.")], {}
            key = _key(connection, settings)
            if revision != migrations.revisions()[0]:
                words = f"{backend.name} will be backed up and upgraded at the next start."
                return [note("Database", words), key], None
            return [ok("Database", f"{backend.name} is up to date."), key], _set_up(connection)
    except StoreUnavailable as error:
        advice = (
            "Check that the server is running, and MEMEWARDEN_DATABASE_URL."
            if settings.database_url
            else "Check who owns the file, or use `memewarden restore`."
        )
        return [fault("Database", f"{str(error).rstrip('.')}. {advice}")], None


def _key(connection: Connection, settings: Settings) -> Finding:
    path = settings.key_file
    try:
        check_key(connection, path)
    except StoreUnavailable as error:
        return fault("Key", error)
    if path.stat().st_mode & 0o007:
        return fault("Key", f"Every user may read the key. Run: chmod 600 {path}")
    if path.resolve().is_relative_to(settings.data_dir.resolve()):
        return note("Key", f"{path} is beside the data. Move it, and set MEMEWARDEN_KEY_FILE.")
    return ok("Key", f"{path} opens the database.")


def _set_up(connection: Connection) -> Communities:
    rows = select(CommunityRow).where(CommunityRow.review_channel.is_not(None))
    with Session(connection) as session:
        return {
            (row.platform, row.external_id): load_community(session, row.id)
            for row in session.scalars(rows).all()
        }


def redis(settings: Settings) -> Iterator[Finding]:
    """Check the Redis that the operator names, or else that a private one can be started."""
    try:
        if not settings.redis_url:
            yield ok("Redis", f"`memewarden run` starts a private one with {find_server()}.")
            return
        with connect(settings.redis_url.get_secret_value()) as connection:
            queue = JobQueue(connection)
            is_persistent, workers = queue.is_persistent(), len(queue.worker_hosts())
    except (QueueUnavailable, RedisError) as error:
        advice = "Start it, or correct the URL." if settings.redis_url else ""
        yield fault("Redis", f"{str(error).rstrip('.')}. {advice}")
        return
    if is_persistent is None:
        yield note(
            "Redis", "It answers, but will not say if it writes to disk. See that it does not."
        )
    elif is_persistent:
        yield fault("Redis", PERSISTENT)
    else:
        yield ok("Redis", "It answers, and keeps nothing on disk.")
    if workers:
        yield ok("Workers", f"{workers} ready.")
    else:
        yield fault("Workers", "None is ready. Start `memewarden worker`, and let it load.")


def console(settings: Settings, *, is_running: bool) -> Iterator[Finding]:
    """Check that the console can listen, and that sign-in links do not travel in the clear."""
    host, port = settings.console_host, settings.console_port
    try:
        [(family, *_, address), *_] = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        if not is_running:
            socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        advice = "Choose another MEMEWARDEN_CONSOLE_HOST or MEMEWARDEN_CONSOLE_PORT."
        yield fault("Console", f"It cannot listen on {host}, port {port}: {error}. {advice}")
        return
    yield ok("Console", f"It {'listens' if is_running else 'can listen'} on {host}, port {port}.")
    is_encrypted = settings.console_url and settings.console_url.scheme == "https"
    if not (ip_address(address[0]).is_loopback or is_encrypted):
        yield note(
            "Console",
            "Other machines may reach it unencrypted. Unless its port is published on loopback "
            "alone, put it behind HTTPS and set MEMEWARDEN_CONSOLE_URL.",
        )


def bot(readiness: dict[str, bool] | None) -> Finding:
    """Pass on what the running bot says of itself."""
    if readiness is None:
        return note("Bot", "None is running on this machine. `memewarden run` starts one.")
    if down := [part for part, works in readiness.items() if not works]:
        return fault("Bot", f"It is running, but waits for: {', '.join(down)}. Its log says why.")
    return ok("Bot", "It is running, and ready.")


def training(settings: Settings) -> Finding:
    """Say whether the operator has confirmed the platforms' permission."""
    if settings.training_permitted:
        return ok("Training", "You have confirmed that the platforms permit it.")
    return note("Training", NOT_PERMITTED)
