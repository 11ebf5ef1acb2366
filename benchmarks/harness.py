"""What every benchmark shares: its options and its output."""

import argparse
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table


def options(description: str | None, *, needs_data: bool = True) -> argparse.ArgumentParser:
    """A parser with --data and --json."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, action="append", required=needs_data, help="datasets; may be repeated"
    )
    parser.add_argument("--json", action="store_true", help="end with the figures as one object")
    return parser


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a title."""
    table = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=120).print(table)


def print_json(figures: Mapping[str, object]) -> None:
    """Print the figures on one line."""
    print(json.dumps(figures))
