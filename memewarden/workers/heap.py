"""Keep a long-lived process's memory flat."""

import ctypes
import os
import platform
import threading
import time

M_ARENA_MAX, ARENAS = -8, 2
TRIM_SECONDS = 2
# Torch keeps kernels for each length of text, by default a thousand in each of these.
KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32", "LRU_CACHE_CAPACITY": "32"}


def keep_flat() -> None:
    """Bound the libraries' caches, and have glibc hand back the memory of images that are gone."""
    os.environ.update(KERNEL_CACHES)
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_ARENA_MAX, ARENAS)

    def trim() -> None:
        while True:
            time.sleep(TRIM_SECONDS)
            libc.malloc_trim(0)

    threading.Thread(target=trim, name="heap", daemon=True).start()
