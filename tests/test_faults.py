import pytest

from tests.faults import inject_faults


@pytest.mark.slow
def test_the_warehouse_survives_kills_and_lack_of_room(tmp_path):
    tally = inject_faults(tmp_path, n_kills=4, n_starvations=2, seed=1)
    assert tally["killed, old snapshot"]
    assert tally["no room, old snapshot"]
    assert tally["whole snapshots read"]
