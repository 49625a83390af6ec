import pytest

from tests.faults import inject_faults, kill_migrations


@pytest.mark.slow
def test_the_warehouse_survives_kills_and_lack_of_room(tmp_path):
    tally = inject_faults(tmp_path, n_kills=4, n_starvations=2, seed=1, reader_pause_s=1)
    assert tally["killed, old snapshot"]
    assert tally["no room, old snapshot"]
    assert tally["whole snapshots read"]


def test_a_kill_during_a_migration_leaves_the_old_file(tmp_path):
    assert kill_migrations(tmp_path, [0]) == {"migration killed, file untouched": 1}
