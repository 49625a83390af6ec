"""Chooses where files are read."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager

from pipeline import limits
from pipeline.config import Config
from pipeline.errors import PassingError
from pipeline.parsing.process_tuning import is_tuned, tune_for_ingestion
from pipeline.parsing.read_file import Job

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
def executor_for(jobs: Sequence[Job], config: Config) -> Iterator[tuple[Executor, int, Callable[[], object]]]:
    """Gives an executor, how many tasks it runs at once, and a check that raises if it never will."""
    if config.ingest.scheduler:
        from pipeline.parsing.cluster import cluster_executor

        with cluster_executor(config.ingest.scheduler, config) as cluster:
            yield cluster
        return
    n_workers = min(config.ingest.workers or default_workers(), len(jobs))
    executor: Executor
    if n_workers > 1 and sum(map(cost_in_bytes, jobs)) >= PROCESSES_FROM_BYTES:
        executor = _process_pool(n_workers)
    else:
        executor = ThreadPoolExecutor(n_workers)
    try:
        yield executor, n_workers, lambda: None
    except BrokenExecutor:
        raise PassingError("A worker process died, perhaps for lack of memory; try --workers 1.") from None
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _process_pool(n_workers: int) -> Executor:
    """Workers inherit a blocked Ctrl-C, so that only this process reports it."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forking saves half a second of imports. It is kept to our own command, whose only other threads work
    # on the warehouse, which workers never touch.
    method = "fork" if is_tuned() and sys.platform == "linux" else "spawn"
    pool = ProcessPoolExecutor(n_workers, multiprocessing.get_context(method), _prepare_worker)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        for _ in range(n_workers):
            pool.submit(int)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pool


def _prepare_worker() -> None:
    if not is_tuned():
        tune_for_ingestion()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing

    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
