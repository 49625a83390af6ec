"""`pipeline.query`, with parameters and with the manual's wide table."""

import re
from pathlib import Path

import pipeline

MANUAL = (Path(__file__).parents[2] / "docs/queries.md").read_text(encoding="utf-8")


def test_the_wide_table_has_each_runs_settings_and_scores_and_parameters_stay_text(lab):
    for run_id, lr, loss in (("a", 0.1, 0.5), ("it's b", 0.2, 0.25)):
        lab.write(f"{run_id}/metrics.jsonl", [{"step": 1, "val_loss": loss}])
        lab.write(f"{run_id}/config.json", f'{{"lr": {lr}, "epochs": 3}}')
    lab.refresh()
    sql = re.search(r"## One row per run.*?```sql\n(.*?)```", MANUAL, re.DOTALL)[1]
    wide = pipeline.query(sql, lab.warehouse).set_index("run_id").drop(columns=["experiment", "status"])
    assert wide.to_dict() == {
        "param lr": {"a": "0.1", "it's b": "0.2"},
        "valid loss (jsonl)": {"a": 0.5, "it's b": 0.25},
    }
    for condition, parameters in (("?", ["it's b"]), ("$run", {"run": "it's b"})):
        found = pipeline.query(f"from runs where run_id = {condition}", lab.warehouse, parameters=parameters)
        assert list(found["best_value"]) == [0.25]
