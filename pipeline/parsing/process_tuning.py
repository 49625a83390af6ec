"""Process-wide settings that speed up a refresh."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline import limits

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _FAST_BIN_LIMIT = -1, -3, 1
_RARELY = (1_000_000, 50)


class _NoPandas:
    """None in `sys.modules` would not do: PyArrow's compiled import takes it for the module."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def is_tuned() -> bool:
    return any(isinstance(finder, _NoPandas) for finder in sys.meta_path)


@contextmanager
def collecting_garbage_rarely() -> Iterator[None]:
    """A large lab's listing and catalog are many objects and no garbage. Searching them doubles the walk."""
    usual = gc.get_threshold()
    gc.set_threshold(*_RARELY)
    try:
        yield
    finally:
        if usual[:2] != _RARELY:
            gc.set_threshold(*usual)


def tune_for_ingestion() -> None:
    """For a process that does nothing else."""
    # PyArrow imports pandas whenever it can, which costs 0.4 s.
    sys.meta_path.insert(0, _NoPandas())
    # Collecting garbage on the way out costs up to a tenth of an ingest.
    atexit.register(gc.freeze)
    gc.set_threshold(*_RARELY)
    # The threads that insert points need the interpreter often and briefly, and would wait 5 ms each time.
    sys.setswitchinterval(0.0001)
    # Nothing here multiplies matrices, and numpy's idle threads spin for a tenth of a second each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator would hold a second heap, and clear huge pages for it in every worker.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux":
        _tune_glibc()


def _tune_glibc() -> None:
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # It hands large arrays back to the system, and faulting them in again slows parsing by 5%.
        mallopt(_TRIM_THRESHOLD, 128 * limits.MIB)
        mallopt(_MMAP_THRESHOLD, 32 * limits.MIB)
        # Emptying these bins again and again slows the planning of queries by as much.
        mallopt(_FAST_BIN_LIMIT, 0)
