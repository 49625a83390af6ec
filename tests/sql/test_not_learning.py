from tests.sql.test_findings import said, verdicts
from tests.support.sql import NAN


def test_not_learning(store):
    store.valid("stuck", "wer", [100.0, 97.0, 99.0, 95.0, 98.0, 96.0])
    store.valid("fewer insertions", "wer", [240.0, 130.0, 99.0, 97.0, 96.0, 95.0])
    store.valid("chance", "accuracy", [0.10, 0.09, 0.11, 0.098, 0.107, 0.103])
    store.valid("flat", "loss", [0.6931] * 5)
    store.valid("collapsed", "accuracy", [0.1, 0.6, 0.8, 0.1, 0.11, 0.12])
    store.valid("late start", "wer", [100.0, 100.0, 99.0, 60.0, 40.0])
    store.valid("near the top", "accuracy", [0.980, 0.982, 0.984, 0.985, 0.985])
    store.valid("one bad end", "accuracy", [0.1, 0.6, 0.8, 0.85, 0.1])
    store.valid("zigzag", "wer", [30.0, 20.0, 25.0, 18.0, 19.0])
    store.valid("overfitted", "loss", [0.9, 0.5, 0.4, 0.5, 0.6, 0.7])
    store.valid("tail of a long run", "loss", [1.0] * 5, steps=range(9000, 9500, 100))
    for run_id, length in [("stopped early", 5), ("memorising", 8)]:
        store.train(run_id, "loss", [0.5, 0.3, 0.2, 0.1])
        store.valid(run_id, "loss", [0.3 + n / 1000 for n in range(length)])
    store.valid("short", "wer", [100.0, 100.0, 100.0, NAN])
    assert verdicts(store, "not_learning") == {
        **dict.fromkeys(
            ["stuck", "fewer insertions", "chance", "flat", "collapsed", "memorising"], "warning"
        ),
        **dict.fromkeys(["tail of a long run", "stopped early", "short"], "not_checked"),
    }
    assert "began at 100 and is at 96 after 6 evaluations" in said(store, "not_learning", "stuck")[1]
    assert "while the training loss falls" in said(store, "not_learning", "memorising")[1]
    step, message = said(store, "not_learning", "collapsed")
    assert step == 300
    assert "reached 0.8 at step 300, and has fallen back to 0.11" in message
