"""Chooses where files are read."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from pipeline import limits
from pipeline.config import Config
from pipeline.errors import PassingError
from pipeline.parsing.jobs import Job

MOST_DEFAULT_WORKERS = 8
# Below this, starting processes costs more than they save. Opening a file costs about as much as 64 KiB.
PROCESSES_FROM_BYTES = 48 * limits.MIB
BYTES_PER_FILE = 64 * 1024


def cost_in_bytes(job: Job) -> int:
    earlier = job.earlier
    known = (
        earlier.size if earlier and earlier.cursor and earlier.is_reusable and earlier.size < job.size else 0
    )
    return job.size - known + BYTES_PER_FILE


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, MOST_DEFAULT_WORKERS)


@contextmanager
def executor_for(jobs: Sequence[Job], config: Config) -> Iterator[tuple[Executor, int, Callable[[], None]]]:
    """Gives an executor, how many tasks it runs at once, and a check that raises if it never will."""
    if config.ingest.scheduler:
        from pipeline.parsing.cluster import cluster_executor

        with cluster_executor(config.ingest.scheduler, config) as cluster:
            yield cluster
        return
    n_workers = min(config.ingest.workers or default_workers(), len(jobs))
    executor: Executor
    if n_workers > 1 and sum(map(cost_in_bytes, jobs)) >= PROCESSES_FROM_BYTES:
        executor = ProcessPoolExecutor(n_workers, multiprocessing.get_context("spawn"), _prepare_worker)
    else:
        executor = ThreadPoolExecutor(n_workers)
    try:
        yield executor, n_workers, lambda: None
    except BrokenProcessPool:
        raise PassingError("A worker process died, perhaps for lack of memory; try --workers 1.") from None
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


class _NoPandas:
    """None in `sys.modules` would not do: PyArrow's compiled import takes it for the module."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def keep_pandas_out() -> None:
    """PyArrow imports pandas whenever it can, which costs 0.4 s. Only for processes that just ingest."""
    sys.meta_path.insert(0, _NoPandas())


def _prepare_worker() -> None:
    keep_pandas_out()
    _keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _keep_freed_memory() -> None:
    """glibc hands large arrays back to the system, and faulting them in again slows parsing by a third."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 128 * limits.MIB)
        mallopt(mmap_threshold, 32 * limits.MIB)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
