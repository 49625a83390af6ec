import shutil
import subprocess
import sys
from unittest.mock import patch

import dagster as dg
import duckdb
import pytest

from pipeline.orchestration import steps
from pipeline.orchestration.names import Names
from pipeline.orchestration.wiring import build_definitions
from pipeline.store.models.files import load_checks, load_models
from tests.orchestration.pages import cells, svg

LEADERBOARD = dg.AssetKey("leaderboard")
INGESTED = dg.AssetKey(["ingested", "points"])
STEPS = [f"refresh.{name}" for name in ("discover", "parse", "validate_and_load", "build_and_publish")]


@pytest.fixture
def definitions(lab, train):
    train("a", 0.9, 0.4, 0.7)
    train("<b>|", 0.8, 0.6, 0.5)
    return build_definitions(lab.config_file, warehouse=lab.warehouse, roots=[lab.root])


@pytest.fixture(scope="module")
def shared_instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def instance(shared_instance):
    shared_instance.wipe_assets(shared_instance.get_asset_keys())
    return shared_instance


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


def versions(result):
    events = result.get_asset_materialization_events()
    return {e.asset_key.to_user_string(): e.materialization.tags["dagster/data_version"] for e in events}


def checks(result):
    return {check.check_name: check for check in result.get_asset_check_evaluations()}


def failure(result):
    return result.get_step_failure_events()[0].step_failure_data.user_failure_data.description


def test_the_graph_follows_the_sql(lab, definitions):
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key: spec for spec in definitions.resolve_all_asset_specs()}
    assert {Names().key(model.name) for model in load_models()} < specs.keys()
    assert all(spec.description for spec in specs.values())
    assert {dep.asset_key.to_user_string() for dep in specs[dg.AssetKey("metrics")].deps} == {
        "staged/points",
        "ingested/runs",
    }
    assert specs[LEADERBOARD].code_version != specs[INGESTED].code_version
    assert specs[dg.AssetKey("last_refresh")].freshness_policy
    assert str(lab.root) in specs[dg.AssetKey("training_logs")].description
    resource = definitions.resources["refresher"]
    assert (resource.warehouse, resource.roots) == (str(lab.warehouse), [str(lab.root)])


def test_lineage_between_groups_runs_one_way(definitions):
    order = ["logs", "ingested", "staging", "intermediate", "records", "results", "leaderboards"]
    order += ["findings", "report"]
    specs = definitions.resolve_all_asset_specs()
    place = {spec.key: order.index(spec.group_name.removeprefix("internal/")) for spec in specs}
    assert order[place[LEADERBOARD]] == "leaderboards"
    assert all(place[dep.asset_key] <= place[spec.key] for spec in specs for dep in spec.deps)


def assert_it_shows_what_was_published_and_what_was_unusable(lab, result):
    assert result.success
    shown, checked = pages(result), checks(result)
    assert {model.name.removeprefix("main.").replace(".", "/") for model in load_models()} < shown.keys()
    assert [event.step_key for event in result.get_step_success_events()] == [*STEPS, "report"]
    assert {event.step_key for event in result.get_asset_materialization_events()} == {STEPS[-1], "report"}
    assert shown["metrics"]["dagster/row_count"] == 13
    assert all(column.description for column in shown["runs"]["dagster/column_schema"].columns)
    assert cells(shown["leaderboard"]["preview"], "run_id", "value") == [("a", "0.4"), ("<b>|", "0.5")]
    assert cells(shown["leaderboard"]["caveats"], "runs") == [("a, <b>|",)]
    for name in ("leaderboard", "metrics"):
        assert svg(shown[name]["chart"]).count("<polyline") == 2
    head = shown["ingestions"]
    assert (head["n_points_loaded"], head["n_rejected"]) == (13, 1)
    assert (head["duration_s"], head["n_rejected"]) == lab.query(
        "select duration_s, n_rejected from ingestions"
    )[0]
    assert (lab.warehouse.parent / "experiments-report.html").stat().st_size == shown["report"]["size_bytes"]
    rejected = checked.pop("no_rejected_records")
    assert (rejected.passed, rejected.severity) == (False, dg.AssetCheckSeverity.WARN)
    log = str(lab.root / "a" / "metrics.jsonl")
    assert cells(rejected.metadata["first_rows"], "reason")[0][0].startswith(f"{log}:4 | the line is not")
    assert {check.name for check in load_checks()} | {"no_failed_files", "roots_have_logs"} < checked.keys()
    assert all(check.passed for check in checked.values())


def assert_idle_runs_report_nothing(lab, run):
    report = lab.warehouse.with_name("experiments-report.html")
    written_at = report.stat().st_mtime_ns
    with patch("pipeline.orchestration.events.data_versions", side_effect=AssertionError("read all")):
        idle = run()
    assert pages(idle) == {"last_refresh": {"is_published": False}}
    assert idle.success and checks(idle)["leaderboard_is_unique"].passed
    assert report.stat().st_mtime_ns == written_at


def assert_one_asset_is_rebuilt_and_no_log_read(lab, train, run):
    train("c", 0.1)
    with duckdb.connect(lab.warehouse) as client:
        client.execute("delete from leaderboard")
    assert pages(run(LEADERBOARD))["leaderboard"]["dagster/row_count"] == 2
    assert lab.column("select run_id from leaderboard order by rank") == ["a", "<b>|"]
    assert list(pages(run(dg.AssetKey("report")))) == ["report"]
    shutil.rmtree(lab.root / "c")


def assert_strict_fails_after_publishing_and_reporting_all(lab, run, before):
    lab.append("a/metrics.jsonl", [{"step": 6, "train_loss": 0.3}])
    pointer = lab.write(
        "c/events.out.tfevents.1.host", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    )
    result = run(INGESTED, dg.AssetKey("source_files"), strict=True)
    assert "strict" in failure(result)
    ((reason,),) = cells(checks(result)["no_failed_files"].metadata["first_rows"], "reason")
    assert reason.startswith(f"{pointer} | ")
    assert lab.query("select count(distinct run_id), max(step) from metrics") == [(2, 6)]
    unasked = versions(result)
    assert unasked["metrics"] != before["metrics"] and unasked["leaderboard"] == before["leaderboard"]


def test_each_run_reports_what_happened_and_nothing_else(lab, train, run):
    """One story, since a run that tells Dagster of every table takes seconds."""
    lab.append("a/metrics.jsonl", '{"step": 4, "train_lo\n{"step": 5, "train_loss": 0.3}\n')
    lab.refresh()
    first = run()
    assert {"leaderboard", "report"} < versions(first).keys(), "Dagster had not seen the command line's work"
    assert_it_shows_what_was_published_and_what_was_unusable(lab, first)
    assert_idle_runs_report_nothing(lab, run)
    assert_one_asset_is_rebuilt_and_no_log_read(lab, train, run)
    assert_strict_fails_after_publishing_and_reporting_all(lab, run, versions(first))
    assert "report" in pages(run()), "the report had fallen behind the tables"

    # A failed check is shown, and nothing is materialized.
    with duckdb.connect(lab.warehouse) as client:
        client.execute("insert into ingested.params values ('a', 'lr', '1'), ('a', 'lr', '2')")
    result = run(dg.AssetKey("params"))
    assert "Nothing was published" in failure(result)
    assert not pages(result)
    assert not checks(result)["params_are_unique"].passed


def test_a_teams_models_are_assets_with_checks(lab, train, instance):
    train("a", 0.5)
    lab.configure('[models]\npaths = ["sql"]')
    files = {
        "best": "-- The best runs.\nselect run_id, value, -- Its score.\n"
        "from leaderboard join runs using (run_id)",
        "wide": "pivot custom.best on run_id using first(value)",
        "loop": "from custom.loop",
        "not a name": "select 1",
        "checks/runs_are_unique": "select run_id from runs",
    }
    for name, sql in files.items():
        lab.write(f"../sql/{name}.sql", sql)
    definitions = build_definitions(lab.config_file, roots=[lab.root])
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    inputs = {name: {dep.asset_key.to_user_string() for dep in specs[name].deps} for name in specs}
    assert (inputs["custom/best"], inputs["custom/wide"]) == ({"leaderboard", "runs"}, {"custom/best"})
    assert specs["custom/best"].description == "The best runs."

    result = definitions.resolve_job_def("ingest").execute_in_process(instance=instance)
    shown = pages(result)
    assert cells(shown["custom/wide"]["preview"], "a") == [("0.5",)] and "custom/loop" not in shown
    assert shown["custom/best"]["dagster/column_schema"].columns[1].description == "Its score."
    failed = {
        c.asset_check_key.to_user_string(): c for c in result.get_asset_check_evaluations() if not c.passed
    }
    assert set(failed) == {"custom/loop:is_built", "runs:custom_runs_are_unique", "last_refresh:no_warnings"}
    assert "loop.sql: custom.loop was not built" in failed["custom/loop:is_built"].metadata["problem"].value

    lab.write("../sql/best.sql", "select run_id, 2 * value as value from leaderboard")
    job = build_definitions(lab.config_file, roots=[lab.root]).resolve_job_def("ingest")
    assert set(pages(job.execute_in_process(instance=instance))) == {
        "custom/best",
        "custom/wide",
        "last_refresh",
    }


def test_mistakes_fail_the_run_with_a_sentence(lab, run):
    assert failure(run(INGESTED, workers=0)) == "`workers: 0` is too few; give 1 or more, or leave it out."
    lab.configure('rootz = ["exp"]')
    assert "change it to 'roots'" in failure(run(INGESTED))
    dg.Definitions.validate_loadable(build_definitions(lab.config_file))


def test_a_held_lock_is_retried_and_a_missing_root_is_not(lab, run, monkeypatch):
    def n_retries(result):
        return sum(event.is_step_up_for_retry for event in result.all_events)

    monkeypatch.setattr(steps, "FIRST_RETRY_WAIT_S", 0)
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
