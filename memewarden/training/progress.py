"""The progress bar that every slow loop shows."""

from collections.abc import Iterable
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Yield the items, with a bar on standard error unless there are none."""
    total = length_hint(items) if total is None else total
    return track(items, description, total, console=Console(stderr=True), disable=not total)
