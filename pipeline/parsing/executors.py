"""Chooses where files are read."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from pipeline import limits
from pipeline.config import Ingest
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
def executor_for(jobs: Sequence[Job], settings: Ingest) -> Iterator[tuple[Executor, int]]:
    """Gives an executor and how many tasks it runs at once."""
    if settings.scheduler:
        from pipeline.parsing.cluster import cluster_executor

        with cluster_executor(settings.scheduler, jobs) as cluster:
            yield cluster
        return
    n_workers = min(settings.workers or default_workers(), len(jobs))
    executor: Executor
    if n_workers > 1 and sum(map(cost_in_bytes, jobs)) >= PROCESSES_FROM_BYTES:
        executor = ProcessPoolExecutor(n_workers, multiprocessing.get_context("spawn"), _prepare_worker)
    else:
        n_workers = 1
        executor = ThreadPoolExecutor(1)
    try:
        yield executor, n_workers
    except BrokenProcessPool:
        raise PassingError("A worker process died, perhaps for lack of memory; try --workers 1.") from None
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def keep_pandas_out() -> None:
    """PyArrow imports pandas whenever it can, which costs 0.4 s. Only for processes that just ingest."""
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]


def _prepare_worker() -> None:
    keep_pandas_out()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
