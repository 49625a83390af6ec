"""Process-wide settings that speed up a refresh."""

import atexit
import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pipeline import limits

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_RARELY = (1_000_000, 50)
_compile = re.compile


class _NoPandas:
    """None in `sys.modules` would not do: PyArrow's compiled import takes it for the module."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


class _Deferred:
    """Passes for a regular expression, which is compiled when it is first used."""

    __class__ = re.Pattern  # type: ignore[assignment]

    def __init__(self, pattern: Any, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(_compile(self.pattern, self._flags), name))
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return re.compile, (self.pattern, self._flags)


def _compile_constants_late(pattern: Any, flags: int = 0) -> Any:
    """Only Epochal's own constants wait, so a faulty expression of a user's is still reported at once."""
    caller = sys._getframe(1)
    is_own = caller.f_globals.get("__name__", "").startswith("pipeline.")
    is_constant = is_own and caller.f_code.co_name == "<module>"
    return _Deferred(pattern, flags) if is_constant else _compile(pattern, flags)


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
    # Nothing here multiplies matrices, and numpy's idle threads spin for a tenth of a second each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The formats declare hundreds of regular expressions, of which one refresh uses few.
    re.compile = _compile_constants_late
    if sys.platform == "linux":
        _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc hands large arrays back to the system, and faulting them in again slows parsing by 5%."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_TRIM_THRESHOLD, 128 * limits.MIB)
        mallopt(_MMAP_THRESHOLD, 32 * limits.MIB)
