"""Keep a long-lived process's memory flat."""

import ctypes
import platform
import threading
import time

M_ARENA_MAX, ARENAS = -8, 2
TRIM_SECONDS = 2


def keep_trimmed() -> None:
    """Have glibc hand freed memory back. It otherwise keeps each thread's largest images' worth."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_ARENA_MAX, ARENAS)

    def trim() -> None:
        while True:
            time.sleep(TRIM_SECONDS)
            libc.malloc_trim(0)

    threading.Thread(target=trim, name="heap", daemon=True).start()
