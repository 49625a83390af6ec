import base64
import subprocess
import sys

import dagster as dg
import duckdb
import pytest

from pipeline.orchestration import assets
from pipeline.orchestration.graph import asset_key, shown_tables
from pipeline.orchestration.wiring import build_definitions
from pipeline.store.models.files import load_checks, load_models

LEADERBOARD = dg.AssetKey("leaderboard")
INGESTED = dg.AssetKey(["ingested", "points"])


@pytest.fixture
def definitions(lab, train):
    train("a", 0.9, 0.4, 0.7)
    train("<b>|", 0.8, 0.6, 0.5)
    return build_definitions(lab.config_file, warehouse=lab.warehouse, roots=[lab.root])


@pytest.fixture(scope="module")
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def run(definitions, instance):
    def run(*selection, **options):
        return definitions.resolve_job_def("ingest").execute_in_process(
            {"ops": {"refresh": {"config": options}}},
            instance=instance,
            asset_selection=selection or None,
            raise_on_error=False,
        )

    return run


def pages(result):
    events = result.get_asset_materialization_events()
    return {
        event.asset_key.to_user_string(): {k: v.value for k, v in event.materialization.metadata.items()}
        for event in events
    }


def cells(table, *columns):
    return [tuple(record.data[column] for column in columns) for record in table.records]


def checks(result):
    return {check.check_name: check for check in result.get_asset_check_evaluations()}


def failure(result):
    return result.get_step_failure_events()[0].step_failure_data.user_failure_data.description


def test_the_graph_follows_the_sql(definitions):
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key: spec for spec in definitions.resolve_all_asset_specs()}
    assert {asset_key(model.name) for model in load_models()} < specs.keys()
    assert all(spec.description for spec in specs.values())
    assert {dep.asset_key.to_user_string() for dep in specs[dg.AssetKey("metrics")].deps} == {
        "staged/points",
        "ingested/runs",
    }
    assert specs[LEADERBOARD].freshness_policy


def test_lineage_between_groups_runs_one_way(definitions):
    order = ["logs", "ingested", "staging", "intermediate", "records", "results", "findings"]
    order += ["rankings", "report"]
    specs = definitions.resolve_all_asset_specs()
    place = {spec.key: order.index(spec.group_name) for spec in specs}
    assert all(place[dep.asset_key] <= place[spec.key] for spec in specs for dep in spec.deps)


def test_the_job_shows_what_it_published_and_what_it_could_not_use(lab, run):
    lab.append("a/metrics.jsonl", '{"step": 4, "train_lo\n{"step": 5, "train_loss": 0.3}\n')
    result = run()
    assert result.success
    shown, checked = pages(result), checks(result)
    assert len(shown) == len(shown_tables()) + 1
    assert shown["metrics"]["dagster/row_count"] == 13
    assert all(column.description for column in shown["runs"]["dagster/column_schema"].columns)
    assert cells(shown["leaderboard"]["preview"], "run_id", "value") == [("a", "0.4"), ("<b>|", "0.5")]
    assert cells(shown["leaderboard"]["caveats"], "runs") == [("a, <b>|",)]
    for name in ("leaderboard", "metrics"):
        chart = base64.b64decode(shown[name]["chart"].partition("base64,")[2].rstrip(")")).decode()
        assert chart.count("<polyline") == 2
    assert shown["ingestions"]["n_points_loaded"] == 13
    assert (lab.warehouse.parent / "experiments-report.html").stat().st_size == shown["report"]["size_bytes"]
    rejected = checked.pop("no_rejected_records")
    assert (rejected.passed, rejected.severity) == (False, dg.AssetCheckSeverity.WARN)
    log = str(lab.root / "a" / "metrics.jsonl")
    assert cells(rejected.metadata["first_rows"], "source_path", "source_line") == [(log, "4")]
    assert len(checked) == len(load_checks()) + 1
    assert all(check.passed for check in checked.values())


def test_an_idle_run_still_reports_and_a_full_refresh_reads_again(lab, run):
    lab.refresh()
    selection = INGESTED, dg.AssetKey("ingestions"), LEADERBOARD
    idle = run(*selection)
    assert pages(idle)["ingestions"]["is_published"] is False
    assert checks(idle)["leaderboard_is_unique"].passed
    assert pages(run(*selection, full_refresh=True))["ingestions"]["n_files_parsed"] == 2


def test_selecting_one_model_rebuilds_just_that(lab, train, run):
    lab.refresh()
    train("c", 0.1)
    with duckdb.connect(lab.warehouse) as client:
        client.execute("delete from leaderboard")
    assert list(pages(run(LEADERBOARD))) == ["leaderboard"]
    assert lab.column("select run_id from leaderboard order by rank") == ["a", "<b>|"]


def test_the_report_can_be_written_alone(lab, definitions, instance):
    lab.refresh()
    job = definitions.resolve_job_def("ingest")
    result = job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey("report")])
    assert list(pages(result)) == ["report"]


def test_a_failed_check_is_shown_and_nothing_is_materialized(lab, run):
    lab.refresh()
    with duckdb.connect(lab.warehouse) as client:
        client.execute("insert into ingested.params values ('a', 'lr', '1'), ('a', 'lr', '2')")
    result = run(dg.AssetKey("params"))
    assert "Nothing was published" in failure(result)
    assert not pages(result)
    assert not checks(result)["params_are_unique"].passed


def test_strict_fails_after_publishing(lab, run):
    pointer = lab.write(
        "c/events.out.tfevents.1.host", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    )
    result = run(INGESTED, dg.AssetKey("source_files"), strict=True)
    assert "strict" in failure(result)
    assert cells(checks(result)["no_failed_files"].metadata["first_rows"], "source_path") == [(str(pointer),)]
    assert lab.scalar("select count(*) from runs") == 2


def test_a_held_lock_is_retried_and_a_missing_root_is_not(lab, run, monkeypatch):
    def n_retries(result):
        return sum(event.is_step_up_for_retry for event in result.all_events)

    monkeypatch.setattr(assets, "FIRST_RETRY_WAIT_S", 0)
    lab.configure("[warehouse]\nlock_timeout = 0")
    lab.refresh()
    code = "import duckdb, sys; client = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, lab.warehouse], **pipes) as writer:
        writer.stdout.readline()
        result = run(INGESTED, retries=2)
    assert n_retries(result) == 2
    assert f"PID {writer.pid}" in failure(result)

    lab.root.rename(lab.directory / "unmounted")
    result = run(INGESTED)
    assert n_retries(result) == 0
    assert str(lab.root) in failure(result)
