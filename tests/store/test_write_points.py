import math

from tests.samples.trackers import EVENT_FILE, event_file
from tests.support.logs import train


def test_each_value_comes_back_exactly_from_the_narrowest_table_that_holds_it(lab):
    single = [0.5, 3.25, math.inf]
    lab.write(f"events/{EVENT_FILE}", event_file(*((n, {"train/loss": v}) for n, v in enumerate(single, 1))))
    lab.write("double/log.jsonl", [train(1, 0.5), train(2, 0.1), train(3, 1e300)])
    lab.write("epochs/log.jsonl", [train(1, 0.25, epoch=1), train(2, 0.125, epoch=2)])
    expected = [
        ("double", [0.5, 0.1, 1e300], [None] * 3),
        ("epochs", [0.25, 0.125], [1, 2]),
        ("events", single, [None] * 3),
    ]
    curves = (
        "select run_id, list(value order by seq), list(epoch order by seq) from metrics group by 1 order by 1"
    )
    lab.refresh()
    assert (lab.query(curves), lab.scalar("select count(*) from ingested.slim_points")) == (expected, 3)

    lab.configure('[[runs]]\nmatch = "*"\ntask = "asr"\n')
    tally = lab.refresh()
    assert (tally.n_files_parsed, tally.n_points_loaded, lab.query(curves)) == (0, 8, expected)
