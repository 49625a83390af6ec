"""Reads files on an existing Dask cluster."""

import logging
import os
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pipeline import filesystem
from pipeline.config import Config
from pipeline.errors import EpochalError, PassingError, UsageError
from pipeline.state.digests import Digests

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 30


@contextmanager
def cluster_executor(address: str, config: Config) -> Iterator[tuple[Executor, int, Callable[[], object]]]:
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask; install `epochal[dask]`.") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"'{address}' is not a scheduler address like tcp://host:8786 ({error}).") from None
    except OSError:
        raise PassingError(
            f"Cannot reach the Dask scheduler at {address}; check that it is running."
        ) from None
    with client:
        watch = _Watch(client, address)
        try:
            while not watch.n_threads():
                time.sleep(0.2)
            _check_workers(client, config)
            yield _Pickling(client.get_executor()), watch.n_threads() or 1, watch.n_threads
        except (distributed.KilledWorker, CancelledError, distributed.comm.CommClosedError):
            raise PassingError(f"The Dask cluster at {address} lost its work; see its logs.") from None


class _Pickling(Executor):
    """Sends each call as bytes. The scheduler unpacks its tasks, and would need Epochal for any other."""

    def __init__(self, executor: Any) -> None:
        self._executor = executor

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        call = pickle.dumps(_Call(partial(function, *arguments, **options)))
        # Under a key of its own making, Dask may answer with an earlier result for the same file.
        future: Future[Any] = self._executor.submit(pickle.loads, call, key=f"epochal-{uuid.uuid4().hex}")
        return future


class _Call(NamedTuple):
    """Unpickling it makes the call."""

    function: Callable[[], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, ()


class _Watch:
    """Dask waits for workers for ever, which an unattended refresh must not."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._seen_at = time.monotonic()

    def n_threads(self) -> int:
        try:
            count = sum(self._client.nthreads().values())
        except Exception:
            raise PassingError(
                f"The Dask scheduler at {self._address} stopped answering; restart it."
            ) from None
        if count:
            self._seen_at = time.monotonic()
        elif time.monotonic() - self._seen_at > WORKER_TIMEOUT_S:
            raise PassingError(f"The Dask scheduler at {self._address} has no workers; start some.")
        return int(count)


def _self_report(config: Config) -> tuple[str, list[str]]:
    """Runs on a worker: the digest of its code, and the roots that it cannot see."""
    return Digests.of(config).code, [root for root in config.roots if not _is_visible(root)]


def _is_visible(root: str) -> bool:
    """An empty directory is what an unmounted disk looks like."""
    try:
        if filesystem.is_url(root):
            return bool(filesystem.backend(root.partition("://")[0]).exists(root))
        return os.path.isfile(root) or any(os.scandir(root))
    except Exception:
        return False


def _check_workers(client: Any, config: Config) -> None:
    packages = client.get_versions(check=False)
    own_dask = packages["client"]["packages"]["distributed"]
    for name, found in {"scheduler": packages["scheduler"], **packages["workers"]}.items():
        if (version := found["packages"]["distributed"]) != own_dask:
            raise EpochalError(f"Dask's {name} has distributed {version}, not {own_dask}; install the same.")
    own_code, unseen_here = _self_report(config)
    for worker, report in client.run(_self_report, config, on_error="return").items():
        if isinstance(report, OSError):
            continue
        if isinstance(report, BaseException) or report[0] != own_code:
            raise EpochalError(
                f"The Dask worker {worker} does not have this version of Epochal and its plug-ins; "
                "install the same version there."
            )
        if unseen := [root for root in report[1] if root not in unseen_here]:
            raise EpochalError(
                f"The Dask worker {worker} cannot see {unseen[0]}; mount it at the same path there, "
                "or give the worker credentials for it."
            )
