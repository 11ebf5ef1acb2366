"""Time each page of the console at 1,000 stored cases and at 1,000,000.

Both consoles run at once on loopback, and are asked in a random order.
"""

import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import product
from pathlib import Path

import aiohttp
import httpx
from sqlalchemy import select, update

from benchmarks import harness, stock
from memewarden.bot.adapter import Services
from memewarden.bot.explainer import Explainer
from memewarden.config.presets import preset_text
from memewarden.config.settings import Settings
from memewarden.moderation.community import Community
from memewarden.moderation.review import Appeal
from memewarden.store import Store, open_configured
from memewarden.store.console_schema import EventRow
from memewarden.store.docket import View
from memewarden.store.schema import CaseRow, now
from memewarden.web.server import serve_console
from memewarden.workers.private_redis import private_redis
from memewarden.workers.queue import JobQueue
from memewarden.workers.wire import connect

FEW, MANY = 1000, 1_000_000
ROUNDS = 30
# One in this many of the flagged cases.
APPEALED = 10


@dataclass(frozen=True)
class Console:
    """The operator's browser, and the address of each page."""

    client: httpx.AsyncClient
    pages: dict[str, str]

    async def time(self, page: str) -> float:
        """Return the seconds that a page takes, from the request to its last byte."""
        draft = {"policy": preset_text("strict").decode(), "slider": "1-hate", "threshold": "0.5"}
        url, began = self.pages[page], time.perf_counter()
        if url.startswith("/tune/trial"):
            response = await self.client.post(url, data=draft)
        else:
            response = await self.client.get(url)
        response.raise_for_status()
        return time.perf_counter() - began


def fill(store: Store, cases: int) -> Community:
    """Fill a store, its audit log and its counts, and return its busiest community."""
    busiest = stock.fill(store, cases)[0]
    with store.cases.sessions.begin() as session:
        appealed = update(CaseRow).where(CaseRow.number % APPEALED == 1, CaseRow.flagged)
        session.execute(appealed.values(appeal=Appeal.OPEN))
        # As an upgrade does for the cases that it finds.
        import_module("memewarden.store.migrations.versions.0005_console").fill(
            session.connection()
        )
    return busiest


def pages_of(store: Store, community: Community) -> dict[str, str]:
    """Return each page by name. The later pages begin in the middle of the month."""
    [case] = store.docket.cases(View.WAITING, community.id, limit=1)
    middle = f"{now() - stock.SPAN / 2:%Y-%m-%dT%H:%M:%SZ}"
    with store.cases.sessions.begin() as session:
        event = session.scalars(select(EventRow.id).order_by(EventRow.id.desc()).limit(1)).one()
    one = f"community={community.name}"
    of_all = {
        "Review": "/review?",
        "Review, appeals": "/review?view=appealed&",
        "Review, confirmed": "/review?view=confirmed&",
        "Review, a later page": f"/review?before={middle}&",
        "Watch": "/watch?",
        "Audit": "/audit?",
        "Audit, a later page": f"/audit?before={event // 2}&",
    }
    return {
        "Try": "/try",
        **{f"{name}, all communities": url for name, url in of_all.items()},
        **{name: url + one for name, url in of_all.items()},
        "Review, by a rare rule": f"/review?rule=reported&{one}",
        "A case's picture": f"/review/{case.id}/image",
        "Tune": f"/tune?{one}",
        "Tune, a threshold dragged": f"/tune/trial?{one}",
        "Keys": "/keys",
    }


@asynccontextmanager
async def console(cases: int, queue: JobQueue) -> AsyncIterator[Console]:
    """Serve a new store of this many cases, and sign in."""
    with tempfile.TemporaryDirectory(prefix="memewarden-") as folder:
        places = {"data_dir": Path(folder, "store"), "key_file": Path(folder, "key")}
        served = {"console_host": "127.0.0.1", "console_port": 0}
        # Built bare, so that none of the operator's own settings applies.
        settings = Settings.model_construct(**places, **served)
        with open_configured(settings) as store:
            pages = pages_of(store, fill(store, cases))
            async with aiohttp.ClientSession() as session:
                services = Services(settings, store, session, Explainer(store, queue))
                serving = asyncio.create_task(serve_console(services, ready := asyncio.Future()))
                address = await ready
                usual = {"base_url": address, "headers": {"Origin": address}, "timeout": 600}
                async with httpx.AsyncClient(**usual, trust_env=False) as client:
                    secret = store.passes.link().partition("#")[2]
                    await client.post("/sign-in", data={"secret": secret})
                    yield Console(client, pages)
                serving.cancel()
                await asyncio.wait([serving])


async def measure(many: int, rounds: int = ROUNDS) -> dict[str, list[float]]:
    """Return each page's median seconds with few cases and with many."""
    async with private_redis() as url:
        queue = JobQueue(connect(url))
        async with console(many, queue) as large, console(FEW, queue) as small:
            turns = list(product(small.pages, (0, 1))) * rounds
            random.Random(0).shuffle(turns)
            times: dict[str, tuple[list[float], ...]] = {page: ([], []) for page in small.pages}
            for page, size in turns:
                times[page][size].append(await (small, large)[size].time(page))
    return {page: list(map(statistics.median, both)) for page, both in times.items()}


def main() -> None:
    """Measure, and print the table."""
    parser = harness.options(__doc__, needs_data=False)
    parser.add_argument("--cases", type=int, default=MANY, help="the size of the larger store")
    options = parser.parse_args()
    seconds = asyncio.run(measure(options.cases))
    ratios = {page: lots / few for page, (few, lots) in seconds.items()}
    harness.print_table(
        f"Milliseconds, the median of {ROUNDS}",
        ("Page", f"{FEW:,} cases", f"{options.cases:,} cases", "Ratio"),
        (
            (page, f"{1000 * few:.1f}", f"{1000 * lots:.1f}", f"{ratios[page]:.2f}")
            for page, (few, lots) in seconds.items()
        ),
    )
    if options.json:
        worst = {"worst_ratio": max(ratios.values()), "cases": options.cases}
        harness.print_json(worst | {"ratios": ratios, "seconds": seconds})


if __name__ == "__main__":
    main()
