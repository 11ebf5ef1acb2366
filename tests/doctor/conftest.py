from tests.fakes.fixtures import discord, queue, redis_url, settings, store

__all__ = ["discord", "queue", "redis_url", "settings", "store"]


def faults(findings):
    return [finding.words for finding in findings if finding.level == "FAULT"]
