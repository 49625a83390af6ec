"""Hands files to workers in batches, and spools what comes back."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

import msgspec

from pipeline import limits
from pipeline.config import Config
from pipeline.parsing.executors import cost_in_bytes, executor_for
from pipeline.parsing.read_file import Job, Reading, read_files
from pipeline.state.parcel import Parcel
from pipeline.state.spool import Chunk, HeldTable, Spool
from pipeline.state.tally import Progress

BATCH_BYTES = 12 * limits.MIB
IN_FLIGHT_PER_WORKER = 2
HEALTH_CHECK_S = 2.0


class Parsed(msgspec.Struct):
    """All the passes over one file."""

    reading: Reading
    chunks: dict[str, dict[int, list[Chunk]]] = {}
    """By track key and series index."""
    utterances: dict[tuple[str, int], HeldTable] = {}


def _batches(jobs: Sequence[Job], n_in_flight: int) -> deque[list[Job]]:
    """They shrink as fewer bytes are left for each worker, so that all get some and they end together."""
    batches: deque[list[Job]] = deque()
    room, n_bytes_left = 0, sum(map(cost_in_bytes, jobs))
    for job in sorted(jobs, key=cost_in_bytes, reverse=True):
        if room <= 0:
            batches.append([])
            room = min(BATCH_BYTES, max(n_bytes_left // (2 * n_in_flight), BATCH_BYTES // 6))
        batches[-1].append(job)
        room -= cost_in_bytes(job)
        n_bytes_left -= cost_in_bytes(job)
    return batches


def _continued(before: Parsed | None, reading: Reading) -> Parsed:
    if before is None or reading.status == "failed":
        return Parsed(reading)
    reading.has_grown, reading.is_resumed = before.reading.has_grown, before.reading.is_resumed
    reading.n_bytes += before.reading.n_bytes
    reading.rejections = before.reading.rejections + reading.rejections
    return Parsed(reading, before.chunks)


def parse(jobs: Sequence[Job], config: Config, spool: Spool, progress: Progress) -> dict[str, Parsed]:
    """Reads the files; results are by path. Only a few batches are in flight, which bounds memory."""
    results: dict[str, Parsed] = {}
    if not jobs:
        return results
    n_done, n_total = 0, sum(job.size for job in jobs)
    running: dict[Future[tuple[list[Reading], Parcel]], list[Job]] = {}
    with executor_for(jobs, config) as (executor, n_workers, check_health):
        n_in_flight = IN_FLIGHT_PER_WORKER * n_workers
        waiting = _batches(jobs, n_in_flight)
        while waiting or running:
            progress("parse", min(n_done, n_total), n_total)
            while waiting and len(running) < n_in_flight:
                batch = waiting.popleft()
                running[executor.submit(read_files, batch, config.formats)] = batch
            finished = wait(running, HEALTH_CHECK_S, FIRST_COMPLETED).done
            if not finished:
                check_health()
            for future in finished:
                readings, parcel = future.result()
                chunks = iter(spool.hold(parcel))
                for job, reading in zip(running.pop(future), readings, strict=True):
                    n_done += reading.n_bytes if job.paused or not reading.is_done else job.size
                    parsed = results[job.path] = _continued(results.get(job.path), reading)
                    for key, index in reading.series:
                        parsed.chunks.setdefault(key, {}).setdefault(index, []).append(next(chunks))
                    parsed.utterances = {k: spool.hold_table(t) for k, t in reading.utterances.items()}
                    reading.utterances = {}
                    if not reading.is_done:
                        paused = Reading(
                            "loaded", format=reading.format, seal=reading.seal, cursor=reading.cursor
                        )
                        waiting.appendleft([replace(job, earlier=None, paused=paused)])
    progress("parse", n_total, n_total)
    return results
