"""A cache of slow results that survives an interrupted run."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path


class FeatureCache:
    """Results filed by what computed them and by the content that they were computed from."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(
            folder / "features.sqlite", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._turn = threading.Lock()
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)")

    def get(self, maker: str, content: bytes, compute: Callable[[], bytes]) -> bytes:
        """Return what `maker` made of `content`, computing and keeping it if that is new."""
        key = hashlib.sha256(maker.encode() + b"\0" + content).digest()
        with self._turn:
            row = self._db.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        if row:
            return bytes(row[0])
        value = compute()
        with self._turn:
            self._db.execute("REPLACE INTO results VALUES (?, ?)", (key, value))
        return value
