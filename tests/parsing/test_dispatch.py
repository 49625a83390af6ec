"""How files are shared out among workers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from pipeline.limits import MIB
from pipeline.parsing import dispatch
from pipeline.parsing.read_file import Job
from pipeline.state.spool import Spool
from pipeline.state.tally import no_progress


@pytest.mark.parametrize("n_workers", [2, 64])
def test_each_worker_gets_files_and_the_last_batches_are_small(lab, monkeypatch, n_workers):
    jobs, batches = [Job(str(lab.directory / f"{n}.log"), 4 * MIB) for n in range(100)], []

    class Recording(ThreadPoolExecutor):
        def submit(self, read, batch, patterns):
            batches.append(batch)
            return super().submit(read, batch, patterns)

    @contextmanager
    def executor_for(jobs, config):
        with Recording(1) as executor:
            yield executor, n_workers, lambda: None

    monkeypatch.setattr(dispatch, "executor_for", executor_for)
    spool = Spool(lab.directory)
    assert dispatch.parse(jobs, lab.config(), spool, no_progress).keys() == {job.path for job in jobs}
    spool.close()
    assert n_workers <= len(batches)
    assert len(batches[0]) == (3 if n_workers == 2 else 1)
    assert [len(batch) for batch in batches[-n_workers:]] == [1] * n_workers
