"""The report, in a real browser with no network."""

import math
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.cli import HOSTILE, Epochal, write_lab, write_run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")]
expect.set_options(timeout=30_000)
SCRIPT = "</script><script>alert(2)</script>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    logs = directory / "logs"
    write_lab(logs)
    losses = [{7_777: 75.0, 12_345: math.inf}.get(step, 1.0) for step in range(1, 20_001)]
    write_run(logs / "spiky", [90, 80], losses=losses, note=SCRIPT)
    (logs / "broken").mkdir()
    (logs / "broken/log.jsonl").write_text(
        f'{{"step": 1, "loss": 2}}\n{{"step": 2, {SCRIPT}\n{{"step": 3, "loss": 1}}\n'
    )
    epochal = Epochal(directory / "experiments.duckdb")
    epochal("ingest", logs)
    epochal("report", "--output", directory / "report.html")
    return (directory / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, report):
    faults = []
    with browser.new_context(offline=True, viewport={"width": 1400, "height": 1000}) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url),
        )
        page.goto(report)
        yield page
        assert page.locator("img").count() == 0
    assert faults == []


def traces(chart):
    expect(chart.locator(".scatterlayer .trace").first).to_be_attached()
    return chart.evaluate(
        "chart => chart.data.map(({x, y, text, marker}) => ({x, y, text, symbol: marker.symbol}))"
    )


def test_the_leaderboard_sorts_filters_and_plots(page):
    names = page.get_by_role("table", name="Ranking").get_by_role("link")
    expect(names.first).to_have_text("asr/long")
    expect(page.locator(".caveat")).to_contain_text("not known to be the same")
    expect(page.get_by_role("table", name="Groups of seeds")).to_contain_text("56.968")
    for first in ("asr/long", "spiky"):
        page.get_by_role("button", name="Best").click()
        expect(names.first).to_have_text(first)
    page.get_by_role("searchbox", name="Search").first.fill("ASR sho")
    expect(names).to_have_text(["asr/short"])

    chart = page.locator(".chart")
    assert (traces(chart)[0]["x"], traces(chart)[0]["y"]) == ([100, 200, 300, 400], [40, 30, 20, 25])
    page.get_by_label("Plot asr/short").uncheck()
    expect(page.locator(".legendtext")).to_have_count(5)
    page.get_by_label("Log scale").check()
    page.locator(".switch").get_by_text("Epoch").click()
    expect(page.locator(".xtitle")).to_contain_text("Epoch")
    assert traces(chart)[0]["x"] == [1, 2, 3, 4]
    assert chart.evaluate("chart => chart.layout.yaxis.type") == "log"


def test_users_text_stays_text(page):
    name = f"odd/{HOSTILE}"
    expect(page.locator(".legendtext").nth(2)).to_have_text(name)
    point = page.locator(".scatterlayer .trace").filter(has=page.locator(".point:only-child")).nth(2)
    point.locator(".point").hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(name)
    page.get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_contain_text(name)
    page.get_by_role("link", name="Rejected").click()
    expect(page.get_by_role("table", name="Rejected records")).to_contain_text(SCRIPT)


def test_a_run_shows_its_checkpoint_and_a_thinned_curve_keeps_its_spike(page):
    page.get_by_role("link", name="asr/long").click()
    expect(page.locator(".selected")).to_contain_text("checkpoint-400")
    expect(page.get_by_role("table", name="Findings")).to_contain_text("best_not_saved")
    expect(page.get_by_role("table", name="Epochs").locator("tbody tr")).to_have_count(4)
    _, star = traces(page.locator(".chart").first)
    assert (star["symbol"], star["x"], star["y"]) == ("star", [400], [25])

    page.locator("header").get_by_role("link", name="Runs").click()
    page.get_by_role("link", name="spiky").click()
    expect(page.get_by_role("table", name="Parameters")).to_contain_text(SCRIPT)
    line, crosses, *_ = traces(page.locator(".chart").nth(1))
    assert len(line["x"]) < 1_100
    assert (line["x"][0], line["x"][-1], line["y"][line["x"].index(7_777)]) == (1, 20_000, 75)
    assert (crosses["x"], crosses["text"]) == ([12_345], ["Infinity"])


def test_a_warehouse_with_no_runs_gives_an_empty_report(page, tmp_path):
    (tmp_path / "logs").mkdir()
    epochal = Epochal(tmp_path / "experiments.duckdb")
    epochal("ingest", tmp_path / "logs")
    epochal("report", "--output", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("main")).to_contain_text("None.")
    page.get_by_role("link", name="Leaderboards").click()
    expect(page.locator("main")).to_contain_text("No run has a validation or test score")
