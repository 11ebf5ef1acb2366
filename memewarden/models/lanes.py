"""Work through many images at once."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_lanes(
    work: Callable[[Item], Result], items: Iterable[Item], lanes: int
) -> Generator[Result]:
    """Yield the results in order. If the caller stops early, the rest are not begun."""
    with ThreadPoolExecutor(lanes) as pool:
        yield from pool.map(work, items)
