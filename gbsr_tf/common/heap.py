"""How a process that trains gets and frees its memory.

glibc unmaps each large array, which costs a page fault for every row of the next. TensorFlow can
avoid that with a pool, but never gives it back. In one heap, each reuses what the other has freed.
"""

import atexit
import ctypes
import gc
import os
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# The options of mallopt(3), by number.
_OPTIONS = {
    -8: 1,  # M_ARENA_MAX: one heap for all threads.
    -4: 0,  # M_MMAP_MAX: large arrays come from it too.
    -1: -1,  # M_TRIM_THRESHOLD: only `trim_heap` gives memory back.
    1: 0,  # M_MXFAST: the scraps around an aligned tensor merge with it again once it is freed.
}


def own_the_heap() -> None:
    """It cannot be undone, so it is only for our own processes, before their threads start."""
    # Importing TensorFlow makes a million objects. Searching them for cycles, then and at exit,
    # would take a twentieth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if _GLIBC:
        for option, value in _OPTIONS.items():
            _GLIBC.mallopt(option, value)
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "false")


def trim_heap() -> None:
    """Returns the free pages to the system. Call it where the next arrays will have other sizes."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
