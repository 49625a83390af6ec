import os
import resource
import signal
import stat
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pytest
from msgspec.structs import replace

from pipeline.config import Warehouse
from pipeline.errors import EpochalError, PassingError, UsageError
from pipeline.store import compaction, publishing
from pipeline.store.connection import attached, borrowed, in_memory, rows, scalar
from pipeline.store.publishing import apply_mode, draft, hold_published, scratch_directory, take_turn
from tests.support.servers import wait_until

PRELUDE = """
import os, sys, duckdb
from pipeline.config import Warehouse
from pipeline.store.publishing import *
path = sys.argv[1]
warehouse = Warehouse(path)
def pause():
    print("paused", flush=True)
    sys.stdin.readline()
"""
WRITE_NOTES = "client = duckdb.connect(path); client.execute('create table notes as select 7 as n'); pause()"


@pytest.fixture
def warehouse(tmp_path):
    warehouse = Warehouse(str(tmp_path / "it's new" / "lab.duckdb"), lock_timeout=0)
    publish(warehouse, "create table counter as select 0 as n")
    return warehouse


@pytest.fixture
def start(warehouse, tmp_path):
    """Runs code in another process, up to its first `pause()`. Closing its stdin lets it go on."""
    with ExitStack() as stack:

        def start(code):
            # Under `python -c`, DuckDB draws a progress bar in the output when a statement is slow.
            script = tmp_path / "client.py"
            script.write_text(PRELUDE + textwrap.dedent(code))
            command = [sys.executable, script, warehouse.path]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdout.readline() == "paused\n"
            return process

        yield start


def publish(warehouse, sql="update counter set n = n + 1"):
    with take_turn(warehouse), draft(warehouse) as copy:
        copy.connection.execute(sql)
        copy.publish()


def read(warehouse, sql="select n from counter"):
    with attached(warehouse.path, read_only=True) as connection:
        return scalar(connection, sql)


def kill(process):
    process.kill()
    process.wait()


def beside(warehouse):
    return set(os.listdir(Path(warehouse.path).parent)) - {"lab.duckdb", ".lab.duckdb.lock"}


def mode(warehouse):
    return stat.S_IMODE(os.stat(warehouse.path).st_mode)


@pytest.mark.parametrize("exists", [False, True])
def test_an_absent_or_empty_file_is_no_warehouse_yet(tmp_path, exists):
    warehouse = Warehouse(str(tmp_path / "lab.duckdb"))
    if exists:
        Path(warehouse.path).touch()
    with take_turn(warehouse), hold_published(warehouse) as connection:
        assert connection is None
    publish(warehouse, "create table counter as select 5 as n")
    assert read(warehouse) == 5


def test_the_child_that_frees_a_large_file_ends_with_the_publish(warehouse, monkeypatch):
    children = []

    def remembered(*arguments, **options):
        children.append(subprocess.Popen(*arguments, **options))
        return children[-1]

    monkeypatch.setattr(publishing, "_SLOW_TO_FREE_BYTES", 0)
    monkeypatch.setattr(publishing, "Popen", remembered)
    publish(warehouse, "update counter set n = 1")
    assert [child.wait(60) for child in children] == [0]
    with hold_published(warehouse) as connection:
        assert rows(connection, "from counter") == [(1,)]


def test_an_unpublished_draft_leaves_no_trace(warehouse):
    before = Path(warehouse.path).read_bytes()
    with take_turn(warehouse), scratch_directory(warehouse) as scratch, draft(warehouse) as copy:
        (scratch / "spool").write_text("points")
        copy.connection.execute("drop table counter")
    assert Path(warehouse.path).read_bytes() == before
    assert not beside(warehouse)


def test_an_open_reader_blocks_nothing_and_keeps_its_snapshot(warehouse, start):
    reader = start("""
        client = duckdb.connect(path, read_only=True)
        pause()
        print(client.execute("select n from counter").fetchall())
    """)
    publish(warehouse)
    assert read(warehouse) == 1
    assert reader.communicate()[0] == "[(0,)]\n"


def test_a_writer_is_named_after_the_timeout_and_waited_for_until_then(warehouse, start):
    writer = start(WRITE_NOTES)
    with pytest.raises(PassingError, match=f"PID {writer.pid}"):
        publish(warehouse)
    threading.Timer(0.3, writer.stdin.close).start()
    publish(replace(warehouse, lock_timeout=60))
    assert read(warehouse, "select counter.n + notes.n from counter, notes") == 8


def test_a_killed_clients_committed_changes_are_recovered(warehouse, start):
    kill(start(WRITE_NOTES))
    assert beside(warehouse) == {"lab.duckdb.wal"}
    publish(warehouse)
    assert not beside(warehouse)
    assert read(warehouse, "select counter.n + notes.n from counter, notes") == 8


def test_a_refresh_killed_while_it_holds_a_clients_log_loses_none_of_it(warehouse, start):
    kill(start(WRITE_NOTES))
    refresh = start("""
        sys.addaudithook(lambda event, args: event == "os.rename" and args[1] == path and pause())
        with take_turn(warehouse), draft(warehouse) as copy:
            copy.publish()
    """)
    kill(refresh)
    assert read(warehouse) == 0
    publish(warehouse)
    assert read(warehouse, "select n from notes") == 7


@pytest.mark.parametrize("is_file_deleted", [False, True])
def test_a_log_from_another_file_is_set_aside(warehouse, start, tmp_path, is_file_deleted):
    kill(start(WRITE_NOTES))
    other = Warehouse(str(tmp_path / "other.duckdb"))
    publish(other, "create table counter as select 0 as n")
    os.replace(other.path, warehouse.path)
    if is_file_deleted:
        os.remove(warehouse.path)
    publish(warehouse, "create or replace table counter as select 3 as n")
    assert read(warehouse) == 3
    assert [name.split("-")[0] for name in beside(warehouse)] == ["lab.duckdb.wal.unmatched"]


@pytest.mark.parametrize("end", [kill, subprocess.Popen.communicate])
def test_a_write_during_the_refresh_is_never_lost(warehouse, start, end):
    with take_turn(warehouse), draft(warehouse) as copy:
        end(start(WRITE_NOTES))
        with pytest.raises(PassingError, match="its changes are kept"):
            copy.publish()
    assert read(warehouse, "select n from notes") == 7


def test_a_default_connection_that_only_reads_does_not_spoil_the_refresh(warehouse, start):
    with take_turn(warehouse), draft(warehouse) as copy:
        copy.connection.execute("update counter set n = 4")
        start("duckdb.connect(path).execute('from counter').fetchall(); pause()").communicate()
        copy.publish()
    assert read(warehouse) == 4


@pytest.mark.parametrize("event", ["fcntl.ioctl", "shutil.copyfile", "os.rename"])
def test_no_writer_gets_in_during_the_copy_or_the_swap(warehouse, start, event):
    start(f"""
        def refuse_to_clone(event, args):
            if event == "fcntl.ioctl":
                raise OSError
        sys.addaudithook(lambda event, args: event == {event!r} and pause())
        sys.addaudithook(refuse_to_clone)
        with take_turn(warehouse), draft(warehouse) as copy:
            copy.publish()
    """)
    with pytest.raises(duckdb.IOException, match="lock"):
        duckdb.connect(warehouse.path)


def test_refreshes_take_turns_however_short_the_timeout(warehouse, start, caplog):
    first = start("""
        with take_turn(warehouse), draft(warehouse) as copy:
            copy.connection.execute("update counter set n = n + 1")
            pause()
            copy.publish()
    """)
    with ThreadPoolExecutor(1) as thread, first.stdin:
        second = thread.submit(publish, warehouse)
        wait_until(lambda: "Waiting for another refresh" in caplog.text or second.done())
    second.result()
    assert read(warehouse) == 2
    assert "Waiting for another refresh" in caplog.text


def test_a_killed_refresh_frees_its_turn_although_its_worker_lives(warehouse, start, caplog):
    refresh = start("""
        with take_turn(warehouse), scratch_directory(warehouse), draft(warehouse):
            if os.fork() == 0:
                pause()
                os._exit(0)
            os.wait()
    """)
    kill(refresh)
    assert beside(warehouse)
    with take_turn(warehouse):
        assert not beside(warehouse)
    assert not caplog.text


def test_read_only_mode_is_applied_and_reversed(warehouse):
    os.chmod(warehouse.path, 0o644)
    locked = replace(warehouse, read_only=True)
    for change, settings, expected in [
        (publish, locked, 0o444),
        (publish, locked, 0o444),
        (apply_mode, warehouse, 0o644),
        (apply_mode, locked, 0o444),
        (publish, warehouse, 0o644),
    ]:
        change(settings)
        assert mode(warehouse) == expected


def test_a_mode_that_the_user_chose_is_kept(warehouse):
    os.chmod(warehouse.path, 0o660)
    publish(warehouse)
    assert mode(warehouse) == 0o660


@pytest.mark.parametrize("room_bytes", [1000, 3_000_000], ids=["copying", "writing"])
def test_running_out_of_room_gives_a_sentence_and_changes_nothing(warehouse, room_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    with pytest.raises(EpochalError, match="There is no room in"), ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, limits[1]))
        publish(warehouse, "create or replace table counter as select hash(i) as n from range(600000) t(i)")
    assert read(warehouse) == 0
    assert not beside(warehouse)


def test_a_directory_that_cannot_be_written_gives_a_sentence(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EpochalError, match=r"Cannot write in .*--warehouse"):
        publish(Warehouse(str(tmp_path / "file" / "lab.duckdb")))


@pytest.mark.parametrize("name", ["staged.duckdb", "Ingested.v2.db", ""])
def test_a_schemas_name_or_a_directory_is_refused(tmp_path, name):
    with pytest.raises(UsageError):
        publish(Warehouse(str(tmp_path / name)))


def test_a_file_that_is_no_database_is_left_alone(warehouse):
    Path(warehouse.path).write_text("my notes")
    with pytest.raises(EpochalError, match="restore a backup"):
        publish(warehouse)
    assert Path(warehouse.path).read_text() == "my notes"


def test_a_compacted_warehouse_is_the_same_and_goes_on_refreshing(lab, monkeypatch):
    def contents():
        columns = "select schema_name, table_name, column_name, comment from duckdb_columns() order by all"
        return (
            lab.query(columns),
            lab.query("from leaderboard"),
            lab.query("from staged.live_points order by all"),
        )

    lab.write("a/metrics.jsonl", [{"step": 1, "train_loss": 0.9, "val_loss": 0.8}])
    lab.refresh()
    # Free blocks at the end of a file are given back anyway, so these lie before one that is in use.
    for change in (
        "create table spent as select random() from range(500000)",
        "create table kept as select 1",
    ):
        publish(lab.config().warehouse, change)
    monkeypatch.setattr(compaction, "MAX_WASTED_SHARE", 1)
    publish(lab.config().warehouse, "drop table spent")
    before, size = contents(), lab.warehouse.stat().st_size
    monkeypatch.setattr(compaction, "MIN_BYTES", 0)
    monkeypatch.setattr(compaction, "MAX_WASTED_SHARE", -1)
    publish(lab.config().warehouse, "select 1")
    assert lab.warehouse.stat().st_size < 0.8 * size
    assert contents() == before
    lab.append("a/metrics.jsonl", [{"step": 2, "train_loss": 0.7, "val_loss": 0.6}])
    lab.refresh()
    assert lab.column("select value from leaderboard") == [0.6]


def test_the_row_groups_that_ingests_add_are_merged_now_and_then(warehouse, monkeypatch):
    monkeypatch.setattr(compaction, "INGESTIONS_PER_MERGE", 3)
    n_groups = []
    for _ in range(7):
        publish(warehouse, "insert into ingested.ingestions values (now(), 0, 0, 0, 0, 0, 0)")
        with attached(warehouse.path, read_only=True) as connection:
            query = "select count(distinct row_group_id) from pragma_storage_info('ingested.ingestions')"
            n_groups.append(scalar(connection, query))
    assert n_groups == [1, 2, 3, 1, 2, 3, 1]


@pytest.mark.parametrize("doomed", ["i % 10 > 0", "i >= 60000"], ids=["scattered", "whole blocks"])
def test_compaction_returns_space_and_keeps_users_objects(warehouse, monkeypatch, doomed):
    monkeypatch.setattr(compaction, "MIN_BYTES", 0)
    publish(warehouse, "create table big as select i, hash(i) as a, hash(-i) as b from range(600000) t(i)")
    with duckdb.connect(warehouse.path) as client:
        client.execute("""
            create schema mine;
            create sequence mine.ids start 5;
            create table mine.notes (id integer primary key default nextval('mine.ids'), note text);
            insert into mine.notes (note) values ('ship it');
            comment on column mine.notes.note is 'Why';
            create macro twice(x) as 2 * x;
            create view doubled as select twice(id) as n from mine.notes;
            create table gone (n integer); create view broken as from gone; drop table gone;
        """)
    before = os.path.getsize(warehouse.path)
    publish(warehouse, f"delete from big where {doomed}")
    assert os.path.getsize(warehouse.path) < before / 3
    with duckdb.connect(warehouse.path) as client:
        client.execute("insert into mine.notes (note) values ('again')")
        assert rows(client, "select n from doubled") == [(10,), (12,)]
        assert scalar(client, "select count(*) from big") == 60000
        assert scalar(client, "select max(comment) from duckdb_columns() where table_name = 'notes'") == "Why"
        assert scalar(client, "select count(*) from duckdb_views() where view_name = 'broken'") == 1
        assert "v1.4" in scalar(client, "select tags.storage_version from duckdb_databases() where path > ''")


@pytest.mark.parametrize("has_spilled", [False, True])
def test_a_draft_leaves_nothing_in_the_instance_that_is_used_next(warehouse, has_spilled):
    with take_turn(warehouse), draft(warehouse) as copy:
        if has_spilled:
            copy.connection.execute(
                "set memory_limit = '16MB'; create temp table big as from range(3e6::int)"
            )
            assert scalar(copy.connection, "select count(*) from duckdb_temporary_files()")
            copy.connection.execute("set memory_limit = '768MB'")
        # A rewrite that fails leaves its target attached.
        copy.connection.execute("attach ':memory:' as compact")
        copy.publish()
    state = (
        "select name, value from duckdb_settings() union select database_name, path from duckdb_databases()"
    )
    with borrowed() as used, in_memory() as new:
        assert set(rows(used, state)) == set(rows(new, state))
    publish(warehouse)
    assert read(warehouse) == 1
