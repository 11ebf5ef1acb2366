"""Every check, in the order in which they are shown."""

from asyncio import gather, to_thread

from memewarden.config.settings import Settings
from memewarden.doctor import machine, platforms, services
from memewarden.doctor.findings import Finding
from memewarden.doctor.running import bot_readiness


async def examine(settings: Settings) -> list[Finding]:
    """Make every check. None writes anything, so a bot may be running."""
    readiness = await to_thread(bot_readiness, settings)
    database, communities = await to_thread(services.database, settings)
    signed_in, redis, models = await gather(
        platforms.check(settings, communities),
        to_thread(lambda: list(services.redis(settings))),
        to_thread(lambda: list(machine.models(settings))),
    )
    return [
        *signed_in,
        *redis,
        *database,
        *models,
        machine.disk(settings),
        machine.memory(settings),
        *services.console(settings, is_running=readiness is not None),
        services.bot(readiness),
        services.training(settings),
    ]
